"""The vMF paper's experiment: macro-F1 on each set's five most balanced labels.

The search runs as jobs on a real service, once per seed. Beside it stand a `LinearSVC` whose C is
tuned by five-fold F1, as the paper's was, and the paper's own Table 1.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from benchmarks.common import load_mulan, parser, print_table, running_service, upload_mulan
from labelfront.client import Client

# Table 1 of Ajimakin and Devi (GECCO 2021): their SVM, and their search.
PUBLISHED = {
    "yeast": (0.6652, 0.6628),
    "scene": (0.7184, 0.7065),
    "enron": (0.6724, 0.6854),
    "delicious": (0.6278, 0.6481),
    "tmc2007-500": (0.7751, 0.7565),
}


def search(client: Client, name: str, seeds: int) -> tuple[list[str], list[float]]:
    """The five labels, and the test macro-F1 of each seed."""
    spec = {"labels": {"most_balanced": 5}, "params": {"search": "paper"}}
    spec |= upload_mulan(client, name)
    jobs = [client.submit(**spec, seed=seed) for seed in range(seeds)]
    scores = [client.wait(job, progress=False)["metrics"]["test"]["macro_f1"] for job in jobs]
    return [label["name"] for label in client.labels(jobs[0])], scores


def tuned_svm(name: str, labels: list[str]) -> float:
    train, test = load_mulan(name)
    scores = []
    for column in map(train.labels.index, labels):
        grid = GridSearchCV(LinearSVC(random_state=0), {"C": np.logspace(-3, 2, 6)}, scoring="f1")
        said = grid.fit(train.X, train.Y[:, column]).predict(test.X)
        scores.append(f1_score(test.Y[:, column], said))
    return float(np.mean(scores))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=10)
    given = options.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    names, seeds = (["yeast"], 2) if given.quick else (list(PUBLISHED), given.seeds)
    with running_service() as client:
        found = {name: search(client, name, seeds) for name in names}
    rows = [
        [name, np.mean(scores), np.std(scores), tuned_svm(name, labels), *PUBLISHED[name][::-1]]
        for name, (labels, scores) in found.items()
    ]
    means = np.mean([row[1:] for row in rows], axis=0)
    rows.append(["mean", means[0], "", *means[2:]])
    header = ["set", "search", "its SD", "C-tuned `LinearSVC`", "paper: search", "paper: SVM"]
    print_table(f"Test macro-F1, {seeds} seeds", header, rows)


if __name__ == "__main__":
    main()
