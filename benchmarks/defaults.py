"""The default job beside the peers: quality on seven sets, and speed on three.

Our time is a job's, from submission to `succeeded`, on a running service. Every contender has the
same cores. On the large sets the slow peers are timed on a random sample of labels.
"""

import os
from statistics import geometric_mean, median

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import peers
from benchmarks.common import (
    job_seconds,
    load_mulan,
    parser,
    print_table,
    run_job,
    running_service,
    upload_mulan,
)
from labelfront_runtime.arrays import Array

QUALITY_SETS = ("emotions", "yeast", "scene", "enron", "medical", "bibtex", "tmc2007-500")
# The labels that tuned LinearSVC and LibMultiLabel are timed on.
SPEED_SETS = {"bibtex": (24, 159), "tmc2007-500": (22, 22), "delicious": (16, 100)}
QUICK_SPEED_SETS = {"medical": (4, 45)}
REPEATS = 3
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peer_problem(name: str) -> tuple[peers.Problem, Array]:
    """A set as the peers take it, and its test labels."""
    train, test = load_mulan(name)
    X, X_test = peers.scaled(train.X, test.X, standardise=name == "emotions")
    return peers.Problem(X, train.Y, X_test), test.Y


def peer_quality(name: str) -> list[list[float]]:
    problem, truth = peer_problem(name)
    results = [
        peers.linear_svc(problem, CORES, tuned=False),
        peers.linear_svc(problem, CORES, tuned=True),
        peers.libmultilabel(problem, 1),
    ]
    averages = ("macro", "micro")
    return [
        [f1_score(truth, result.predictions, average=a, zero_division=0) for a in averages]
        for result in results
    ]


def quality(names: tuple[str, ...], with_peers: bool) -> None:
    rows = []
    with running_service(CORES) as client:
        for name in names:
            test = run_job(client, **upload_mulan(client, name))["metrics"]["test"]
            rows.append([[test["macro_f1"], test["micro_f1"]]])
    header = ["set", "default"]
    if with_peers:
        header += ["C-tuned `LinearSVC`", "tuned `LinearSVC`", "LibMultiLabel"]
        rows = [ours + peer_quality(name) for ours, name in zip(rows, names, strict=True)]
    table = zip([*names, "**mean**"], [*rows, np.mean(rows, axis=0)], strict=True)
    print_table(
        "Test macro-F1 / micro-F1",
        header,
        [[name, *(f"{macro:.3f} / {micro:.3f}" for macro, micro in row)] for name, row in table],
    )


def peer_seconds(name: str, samples: tuple[int, int]) -> list[tuple[float, str]]:
    """Tuned LinearSVC's and LibMultiLabel's time for all labels, and how it was found."""
    problem, _ = peer_problem(name)
    labels = problem.Y.shape[1]
    order = np.random.default_rng(0).permutation(labels)
    svc, library = (problem._replace(Y=problem.Y[:, order[:count]]) for count in samples)
    results = peers.linear_svc(svc, CORES, tuned=True), peers.libmultilabel(library, CORES)
    return [
        (
            result.seconds * labels / count,
            f" (from {count} of {labels} labels)" if count < labels else "",
        )
        for result, count in zip(results, samples, strict=True)
    ]


def speed(sets: dict[str, tuple[int, int]]) -> None:
    ours = {}
    with running_service(CORES) as client:
        for name in sets:
            datasets = upload_mulan(client, name)
            ours[name] = median(job_seconds(run_job(client, **datasets)) for _ in range(REPEATS))
    rows, ratios = [], []
    for name, samples in sets.items():
        theirs = peer_seconds(name, samples)
        ratios.append([seconds / ours[name] for seconds, _ in theirs])
        times = [f"{seconds:.1f}{note}" for seconds, note in theirs]
        rows.append([name, f"{ours[name]:.1f}", *times, *(f"{r:.1f}×" for r in ratios[-1])])
    means = [f"{geometric_mean(column):.1f}×" for column in zip(*ratios, strict=True)]
    names = ["tuned `LinearSVC`", "LibMultiLabel"]
    print_table(
        f"Seconds on {CORES} cores; ours is the median of {REPEATS} jobs, test set included",
        ["set", "default", *names, *(f"against {name}" for name in names)],
        [*rows, ["**geometric mean**", "", "", "", *means]],
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["quality", "speed"], help="one of the two tables")
    options.add_argument("--no-peers", action="store_true", help="our own quality alone")
    given = options.parse_args()
    if given.only != "speed":
        quality(QUALITY_SETS[:1] if given.quick else QUALITY_SETS, not given.no_peers)
    if given.only != "quality" and not given.no_peers:
        speed(QUICK_SPEED_SETS if given.quick else SPEED_SETS)


if __name__ == "__main__":
    main()
