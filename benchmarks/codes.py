"""The default on generated tables of codes, beside LightGBM on `TargetEncoder`'s label rates."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import TargetEncoder
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table
from benchmarks.views import ours, stored_files
from labelfront.stages.warmup import warm_up
from labelfront_runtime.arrays import Array

VALUES = (6000, 4000, 2000, 450, 350, 300, 180, 130, 70)  # of each column
PAIRS = ((0, 8), (1, 7), (3, 5), (4, 8), (6, 7))  # whose values act together
SHAPES = ("none", "sparse", "dense", "low rank", "nested")
POSITIVES = 0.06


def generated(shape: str, rows: int, seed: int) -> tuple[Array, Array]:
    """Codes whose values follow Zipf's law, and a label. Every value has an effect by itself."""
    rng = np.random.default_rng(seed)

    def draw(values: int, count: int, power: float = 1.2) -> Array:
        shares = np.arange(1, values + 1) ** -power
        return rng.choice(values, count, p=shares / shares.sum())

    X = np.column_stack([draw(values, rows) for values in VALUES])
    if shape == "nested":
        # Rows are requests by staff, so all columns but the first mostly follow from a team.
        teams = np.column_stack([draw(values, rows // 8, 0.9) for values in VALUES])
        staff = teams[draw(len(teams), rows // 4, 0.5)]
        staff = np.where(rng.random(staff.shape) < 0.3, X[: len(staff)], staff)
        X[:, 1:] = staff[draw(len(staff), rows, 0.5), 1:]
    odds = sum(rng.normal(0, 0.5, values)[x] for values, x in zip(VALUES, X.T, strict=True))
    for first, second in PAIRS:
        _, pair = np.unique(X[:, first] * VALUES[second] + X[:, second], return_inverse=True)
        if shape == "sparse":
            odds += 4 * (rng.random(rows) < 0.05)[pair]
        elif shape in ("dense", "nested"):
            odds += rng.normal(0, 1.2, rows)[pair]
        elif shape == "low rank":
            left, right = (rng.normal(size=(VALUES[c], 3))[X[:, c]] for c in (first, second))
            odds += 0.7 * (left * right).sum(axis=1)
    odds += rng.logistic(size=rows)
    codes = [rng.permutation(10 * values)[x] for values, x in zip(VALUES, X.T, strict=True)]
    return np.column_stack(codes), (odds > np.quantile(odds, 1 - POSITIVES)).astype(int)


def peer_scores(X: Array, y: Array, new: Array) -> tuple[Array, float]:
    """The mean score of five folds' models, and the threshold with the best out-of-fold F1."""
    both = np.vstack([X, new])
    pairs = [first * (both.max() + 1) + second for first, second in combinations(both.T, 2)]
    X, new = np.split(np.column_stack([both, *pairs]), [len(X)])
    held_out, scores = np.zeros(len(X)), np.zeros(len(new))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for train, held in folds.split(X, y):
        encoder = TargetEncoder(cv=folds)
        model = LGBMClassifier(n_estimators=200, learning_rate=0.05, n_jobs=1, verbose=-1)
        model.fit(encoder.fit_transform(X[train], y[train]), y[train])
        held_out[held] = model.booster_.predict(encoder.transform(X[held]))
        scores += model.booster_.predict(encoder.transform(new)) / 5
    precision, recall, cuts = precision_recall_curve(y, held_out)
    return scores, cuts[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]


def peer(X: Array, y: Array, new: Array) -> Array:
    scores, threshold = peer_scores(X, y, new)
    return scores >= threshold


def default(X: Array, y: Array, new: Array, views: list[str] | None = None) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows, label in (("train", X, y), ("test", new, 0)):
            table = pd.DataFrame(rows).add_prefix("c").assign(label=label)
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        return ours(*stored_files(Path(folder), "label"), views=views)[:, 0]


CONTENDERS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "without `rates`": partial(default, views=["linear", "additive", "trees", "kernel"]),
    "default": default,
    "LightGBM on `TargetEncoder`": peer,
}


def main() -> None:
    given = parser(__doc__).parse_args()
    rows, table = 3000 if given.quick else 30_000, []
    warm_up()
    for shape in SHAPES[:1] if given.quick else SHAPES:
        X, y = generated(shape, 2 * rows, seed=100)
        cells = []
        for contender in CONTENDERS.values():
            began = time.process_time()
            with threadpool_limits(1):
                f1 = f1_score(y[rows:], contender(X[:rows], y[:rows], X[rows:]))
            cells.append(f"{f1:.3f}, {time.process_time() - began:.0f} s")
        table.append([shape, *cells])
    print_table("Codes: test F1, and CPU seconds", ["pair effects", *CONTENDERS], table)


if __name__ == "__main__":
    main()
