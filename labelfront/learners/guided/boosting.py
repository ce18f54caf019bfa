"""A label's boosted trees, grown by LightGBM and kept as plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.guided.batches import values_in
from labelfront.learners.guided.directions import fold_models
from labelfront.views.recipes import Boosting
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.trees import LEAF, Trees

LOGITS = 3.0  # to a unit of score, so that the classes lie near -1 and 1 as a linear model's do
MOST_ROWS, MOST_VALUES = 2**19, 2**24  # that a label's folds learn from
_FEW_ROWS = 5000  # below which coarser bins lose nothing, and are quicker
_OFF_CENTRE = np.pi / 100  # a share of a gap that no round number has
_FIXED = {
    "verbose": -1,
    "feature_pre_filter": False,  # so that recipes with any size of leaf can share the bins
    # LightGBM repeats itself only with these.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
}


class Grower:
    """Grows one label's trees. Its rows are binned once, for all folds and recipes."""

    def __init__(
        self, data: TrainingData, y: Array, features: Array, rng: np.random.Generator
    ) -> None:
        self._data, self._y, self._features = data, y, features
        most = MOST_VALUES * data.rows // max(values_in(data, features), data.rows)
        self._rows = _at_most(min(most, MOST_ROWS), np.flatnonzero(y >= 0), y, rng)
        points = _for_lightgbm(data.take(self._rows, features))
        self._binned = binned(points, y[self._rows], data.split.weights_of(self._rows))
        self._values = distinct_values(points)

    def fit(self, recipe: Boosting, model: int, rng: np.random.Generator) -> tuple[Trees, Array]:
        """One of the `fold_models`: its trees, and its scores of the rows that it holds out."""
        data, features = self._data, self._features
        held = np.flatnonzero(data.split.folds == model)
        chosen = np.flatnonzero(fold_models(data.split)[0][model][data.split.folds[self._rows]])
        rarer = int(np.bincount(self._y[self._rows[chosen]], minlength=2).min())
        if not rarer:
            return Trees.none(), np.zeros(len(held), np.float32)
        subset = self._binned.subset(chosen.tolist())
        booster = boost(subset, recipe.sized(rarer), int(rng.integers(2**31)))
        scores = [np.zeros(0)]
        for part in data.pieces(held, features):
            scores.append(booster.predict(_for_lightgbm(part), raw_score=True, num_threads=1))
        trees = off_centre(trees_of(booster, features), self._values, features)
        return trees, (np.concatenate(scores) / LOGITS).astype(np.float32)


def mean_of(models: list[Trees], recipe: Boosting) -> Trees:
    """The trees for new rows. Where many rows made the models longer, fewer of them are needed."""
    rounds = max(recipe.rounds, *(len(model.starts) - 1 for model in models))
    count = max(len(models) * recipe.rounds // rounds, 1)
    return Trees.joined(models[:count]).times(1 / count)


def _for_lightgbm(rows: Matrix) -> Matrix:
    """LightGBM takes SciPy's sparse matrices, and not its sparse arrays."""
    return sparse.csr_matrix(rows) if sparse.issparse(rows) else rows


def _at_most(count: int, rows: Array, y: Array, rng: np.random.Generator) -> Array:
    """The commoner class is thinned first. The label's threshold makes up for that."""
    if len(rows) <= count:
        return rows
    rarer, commoner = sorted((rows[y[rows] == kind] for kind in (0, 1)), key=len)
    rarer = rng.permutation(rarer)[: max(count // 2, 1)]
    return np.sort(np.append(rarer, rng.permutation(commoner)[: max(count - len(rarer), 1)]))


def binned(points: Matrix, y: Array, weights: Array | None = None) -> Any:
    """A LightGBM dataset."""
    import lightgbm

    settings = _FIXED | {"max_bin": 63 if len(y) < _FEW_ROWS else 255}
    return lightgbm.Dataset(points, y, weight=weights, params=settings).construct()


def boost(rows: Any, recipe: Boosting, seed: int) -> Any:
    """A LightGBM booster of `binned` rows."""
    import lightgbm

    settings = rows.construct().params | {
        "objective": "binary",
        "seed": seed,
        "learning_rate": recipe.rate,
        "num_leaves": recipe.leaves,
        "min_data_in_leaf": recipe.leaf_rows,
        "lambda_l2": recipe.l2,
        "feature_fraction": min(1.0, recipe.columns / rows.num_feature() ** 0.5),
    }
    booster = lightgbm.Booster(settings, rows)
    for _ in range(recipe.rounds):
        checkpoint()
        booster.update()
    return booster


def trees_of(booster: Any, features: Array) -> Trees:
    """`features` are the model's features that the booster's columns stand for."""
    lines: dict[str, list[str]] = {}
    for line in booster.model_to_string().partition("end of trees")[0].splitlines():
        name, _, cells = line.partition("=")
        lines.setdefault(name, []).append(cells)

    def numbers(name: str, kind: type) -> Array:
        return np.array(" ".join(lines[name]).split(), kind)

    counts, leaves = numbers("num_leaves", np.int64), numbers("leaf_value", float)
    children = np.stack([numbers(f"{side}_child", np.int64) for side in ("left", "right")], axis=1)
    order, right = _preorder(counts, children)
    exact = numbers("threshold", float).clip(-1e30, 1e30)
    cuts = exact.astype(np.float32)
    cuts = np.where(cuts > exact, np.nextafter(cuts, np.float32(-np.inf)), cuts)  # x ≤ cut alike

    def by_node(of_splits: Array, of_leaves: Array | int, kind: type) -> Array:
        return np.append(of_splits, np.broadcast_to(of_leaves, len(leaves)))[order].astype(kind)

    return Trees(
        by_node(features[numbers("split_feature", np.int64)], LEAF, np.int32),
        by_node(cuts, 0, np.float32),
        right,
        by_node(numbers("internal_value", float) / LOGITS, leaves / LOGITS, np.float32),
    )


def distinct_values(points: Matrix) -> list[Array]:
    """Each column's values, ascending. A sparse column always has 0."""
    if not sparse.issparse(points):
        return [np.unique(column) for column in points.T]
    columns = points.tocsc()
    return [
        np.union1d(cells, np.float32(0)) for cells in np.split(columns.data, columns.indptr[1:-1])
    ]


def off_centre(trees: Trees, values: list[Array], features: Array) -> Trees:
    """The trees, with each cut a little nearer to the next of its column's `values` above it.

    LightGBM cuts midway, as at 40.2 between 40.1 and 40.3. The side of a new 40.2 would hang on its
    last bit, and so on whether it came as text or in single precision.
    """
    cuts, above = trees.threshold, trees.threshold.copy()
    for column in np.flatnonzero(np.isin(features, trees.feature)):
        nodes, steps = np.flatnonzero(trees.feature == features[column]), values[column]
        above[nodes] = steps.take(steps.searchsorted(cuts[nodes], "right"), mode="clip")
    return replace(trees, threshold=cuts + np.float32(_OFF_CENTRE) * np.maximum(above - cuts, 0))


@compiled()
def _preorder(leaves: Array, children: Array) -> tuple[Array, Array]:
    """Each node's index among all splits and then all leaves, and how far on its right child is.

    LightGBM numbers each tree's splits from 0, and its leaves from -1 down.
    """
    order = np.empty(2 * len(children) + len(leaves), np.int64)
    right = np.zeros(len(order), np.uint8)
    node, first_split, first_leaf = 0, 0, len(children)
    for count in leaves:
        waiting = [(0 if count > 1 else -1, -1)]  # a child, and the parent whose right one it is
        while waiting:
            child, parent = waiting.pop()
            if parent >= 0:
                right[parent] = node - parent
            if child >= 0:
                order[node] = first_split + child
                waiting.append((children[first_split + child, 1], node))
                waiting.append((children[first_split + child, 0], -1))
            else:
                order[node] = first_leaf - 1 - child
            node += 1
        first_split, first_leaf = first_split + count - 1, first_leaf + count
    return order, right
