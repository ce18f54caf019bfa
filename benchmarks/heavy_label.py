"""One heavy label of the default method, whose views and folds two workers share."""

import numpy as np

from benchmarks.common import job_seconds, parser, print_table, run_job, running_service
from labelfront_runtime.arrays import Array


def table(rows: int) -> tuple[Array, Array]:
    """Twenty numbers, and a label with a trend, a curve, an interaction and noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    signal = X[:, :8].sum(axis=1) / 3 + np.cos(2 * X[:, 8]) + X[:, 9] * X[:, 10]
    return X, (signal + rng.normal(size=rows) > 1)[:, None].astype(np.int8)


def main() -> None:
    rows = 20_000 if parser(__doc__).parse_args().quick else 200_000
    seconds, shares, scores = [], [], []
    for workers in (1, 2):
        with running_service(workers) as client:
            run_job(client, dataset=client.upload(*table(2000))["id"])
            job = run_job(client, dataset=client.upload(*table(rows))["id"])
            scores.append(client.predict(job, table(100)[0].tolist())["scores"])
        seconds.append(job_seconds(job))
        shares.append(", ".join(f"{view} {share:.2f}" for view, share in job["views"].items()))
    print_table(
        f"A whole job on {rows:,} rows and one label",
        ["workers", "seconds", "speed-up", "views", "scores as on one worker"],
        [
            [workers, f"{taken:.1f}", f"{seconds[0] / taken:.2f}×", views, scored == scores[0]]
            for workers, taken, views, scored in zip((1, 2), seconds, shares, scores, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
