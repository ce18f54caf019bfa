"""The memory of a whole service while MO-SVM trains on 100,000 rows × 50 features × 10 labels."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.common import job_seconds, parser, print_table, run_job, running_service
from labelfront_runtime.arrays import Array


def generate(rows: int, features: int = 50, labels: int = 10) -> tuple[Array, Array]:
    """Labels on 5% to 50% of the rows, each from a linear term, a product and noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    line, left, right = X @ rng.normal(size=(3, features, labels)) / features**0.5
    scores = line + 0.7 * left * right + rng.normal(0, 0.5, (rows, labels))
    cuts = np.quantile(scores, np.linspace(0.5, 0.95, labels), axis=0).diagonal()
    return X, (scores > cuts).astype(np.int8)


def service_bytes() -> int:
    """The proportional set size of all child processes, which counts a shared page once."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    X, Y = generate(12_000, labels=1) if quick else generate(100_000)
    with running_service(workers=2) as client, ThreadPoolExecutor(1) as pool:
        idle = peak = service_bytes()
        work = pool.submit(
            lambda: run_job(client, dataset=client.upload(X, Y)["id"], method="mo-svm")
        )
        while wait([work], timeout=0.5).not_done:
            peak = max(peak, service_bytes())
        job = work.result()
    print_table(
        "MO-SVM with the RBF kernel, on two workers",
        [
            "rows",
            "labels",
            "idle (GiB)",
            "peak (GiB)",
            "job (s)",
            "validation macro-F1",
            "warnings",
        ],
        [
            [
                *Y.shape,
                idle / 2**30,
                peak / 2**30,
                round(job_seconds(job)),
                job["metrics"]["validation"]["macro_f1"],
                ", ".join(warning["code"] for warning in job["warnings"]),
            ]
        ],
    )


if __name__ == "__main__":
    main()
