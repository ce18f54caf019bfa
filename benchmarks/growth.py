"""How the default job's time and memory grow with its rows and its labels, on two workers."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import psutil
from scipy import sparse

from benchmarks.common import job_seconds, parser, print_table, running_service
from labelfront import Client

PER_ROW = 50
CUES = 5  # features that hint at each label


class Shape(NamedTuple):
    rows: int
    features: int
    labels: int


# The second job of each pair is ten times the first.
PAIRS = (
    (Shape(100_000, 100_000, 100), Shape(1_000_000, 100_000, 100)),
    (Shape(2000, 1000, 1000), Shape(2000, 1000, 10_000)),
)
QUICK_PAIRS = ((Shape(1000, 1000, 10), Shape(10_000, 1000, 10)),)


def generate(shape: Shape) -> tuple[Any, Any]:
    """Words with Zipf's frequencies. A row with one of a label's cues has it seven times in ten."""
    rng = np.random.default_rng(0)
    # One word from each band of frequency ranks, so that a row's words differ and are in order.
    edges = np.geomspace(1, shape.features - PER_ROW, PER_ROW + 1).astype(int)
    edges += np.arange(PER_ROW + 1)
    words = rng.integers(edges[:-1], edges[1:], (shape.rows, PER_ROW), np.int32).ravel()
    indptr = np.arange(0, len(words) + 1, PER_ROW, np.int32)
    X = sparse.csr_array((np.ones(len(words), np.float32), words, indptr), shape[:2])
    cues = rng.integers(500, 1000, CUES * shape.labels), np.arange(shape.labels).repeat(CUES)
    Y = X @ sparse.csr_array((np.ones(len(cues[0]), np.float32), cues), shape[1:])
    Y.data = (rng.random(Y.nnz) < 0.7).astype(np.int8)
    Y.eliminate_zeros()
    return X, Y


def memory() -> tuple[int, int]:
    """All of the service's proportional set size, which counts a shared page once, and the
    runner's resident size."""
    total = runner = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            usage = process.memory_full_info()
            total += usage.pss
            if any("labelfront_service.runner" in word for word in process.cmdline()):
                runner = max(runner, usage.rss)
    return total, runner


def measure(client: Client, shape: Shape) -> tuple[float, list[object]]:
    job = client.submit(client.upload(*generate(shape))["id"])
    samples = []
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(client.wait, job, progress=False)
        while not samples or wait([work], timeout=1).not_done:
            samples.append(memory())
        job = work.result()
    total, runner = np.array(samples).T
    thirds = [part.max(initial=0) / 2**20 for part in np.array_split(runner, 3)]
    return job_seconds(job), [
        f"{total.max() / 2**30:.2f}",
        ", ".join(f"{peak:.0f}" for peak in thirds),
        job["metrics"]["validation"]["macro_f1"],
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["rows", "labels"], help="one of the two pairs")
    given = options.parse_args()
    chosen = {None: PAIRS, "rows": PAIRS[:1], "labels": PAIRS[1:]}[given.only]
    rows = []
    for pair in QUICK_PAIRS if given.quick else chosen:
        with running_service(workers=2) as client:
            measured = [measure(client, shape) for shape in pair]
        for shape, (seconds, rest) in zip(pair, measured, strict=True):
            sizes = (f"{size:,}" for size in shape)
            rows.append([*sizes, f"{seconds:.1f}", f"{seconds / measured[0][0]:.1f}×", *rest])
    print_table(
        f"Generated sparse data, {PER_ROW} values a row",
        [
            *Shape._fields,
            "job (s)",
            "against the smaller",
            "peak of all processes (GiB)",
            "runner's peak in each third of the job (MiB)",
            "validation macro-F1",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
