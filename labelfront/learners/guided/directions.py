"""A label's cheap linear directions, each fitted on every fold."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.guided import newton
from labelfront.learners.guided.batches import Batch, Batches, Selection, count_values
from labelfront.learners.guided.descent import Problems, descend, score_rows
from labelfront.learners.lanes import FEW_LANES, LANES, aligned_zeros
from labelfront.splits.split import Split
from labelfront.splits.weights import or_ones
from labelfront.views.groups import rescale_groups
from labelfront.views.recipes import Recipe
from labelfront_runtime.arrays import Array, freeze
from labelfront_runtime.views.numbers import select

DIRECTIONS = FEW_LANES
MODELS = LANES // DIRECTIONS  # folds solved in one pass
_LEAST_ROWS = 4
_GROUP_EPOCHS = 4  # These come first, and after each the groups' variances are estimated again.


class Directions(NamedTuple):
    features: Array  # ascending: those that have weights
    weights: Array  # float32 (features + 1, directions), the bias last: for new rows
    scores: Array  # float32 (rows, directions), out of fold; NaN where a row has none


def fit_directions(
    data: TrainingData,
    y: Array,
    recipes: tuple[Recipe, ...],
    rng: np.random.Generator,
    features: Array | None = None,
    groups: Array | None = None,
    row_weights: Array | None = None,
    with_newton: bool = True,
) -> Directions:
    """Fit `DIRECTIONS` recipes on every fold, and Newton's direction where it is affordable.

    The models learn from these ascending `features` alone, and have weights for no others.
    `row_weights` are those of a sample, which may stand in for the split's. All rows are scored.
    """
    features = np.arange(data.features) if features is None else features
    exact, learned = with_newton and newton.affordable(data.rows, len(features)), y
    if row_weights is None or exact or groups is not None:
        row_weights = or_ones(data.split.weights_of(), data.rows)
    else:
        learned = np.where(row_weights > 0, y, np.int8(-1))
        features = _in_use(Batches(data, learned, rng, features), y, features)
    batches = Batches(data, learned, rng, features)
    solver = _Solver(batches, learned, row_weights, data.split, recipes, rng, groups)
    if learned is not y:
        solver.know_means(count_values(data)["value_means"][features])
    weights, models = _descend_all(solver, data.split)
    scores = _out_of_fold(data, models, features, np.where(y < 0, np.int8(-1), data.split.folds))
    if exact:
        trains, shares = fold_models(data.split)
        models = newton.solve(batches, y, data.split.folds, trains, data.split.weights_of())
        out_of_fold = np.full(data.rows, np.nan)
        for chunk, rows in newton.dense_rows(batches):
            out_of_fold[rows] = np.einsum("ij,ij->i", chunk, models[data.split.folds[rows]])
        out_of_fold[data.split.folds < 0] = np.nan
        weights = np.hstack([weights, (shares @ models)[:, None]], dtype=np.float32)
        scores = np.hstack([scores, out_of_fold[:, None]], dtype=np.float32)
    return Directions(features, weights, scores)


def _in_use(batches: Batches, y: Array, features: Array) -> Array:
    """The features that a positive has, or several rows. The others would hardly get a weight."""
    counts = np.zeros(len(features), np.int64)
    for batch in batches:
        of_positives = (y[batch.rows] > 0).repeat(np.diff(batch.indptr).astype(np.int64))
        counts += np.bincount(batch.columns, minlength=len(counts))
        counts[batch.columns[of_positives]] = _LEAST_ROWS
    return np.asarray(features[counts >= min(_LEAST_ROWS, counts.max())])


def fold_models(split: Split) -> tuple[Array, Array]:
    """The folds that each model trains on, and each model's share in the one for new rows.

    New rows get the mean of the folds' models. Where those do not weigh all rows alike, as when
    they validate forward in time, or see only half, new rows get one more, trained on every row.
    """
    folds = len(split.trains)
    if folds > 2 and np.array_equal(split.trains, ~np.eye(folds, folds + 1, dtype=bool)):
        return split.trains, np.full(folds, 1 / folds)
    return np.vstack([split.trains, np.ones(folds + 1, bool)]), np.eye(folds + 1)[-1]


def _descend_all(solver: "_Solver", split: Split) -> tuple[Array, Array]:
    """The weights for new rows, and each fold's as `score_rows` takes them."""
    trains, shares = fold_models(split)
    models = np.zeros((len(trains), solver.batches.features + 2, DIRECTIONS), np.float32)
    for first in range(0, len(trains), MODELS):
        group = trains[first : first + MODELS]
        solved = solver.solve(np.resize(group, (MODELS, trains.shape[1])))
        by_model = solved.reshape(-1, MODELS, DIRECTIONS).swapaxes(0, 1)
        models[first : first + MODELS, :-1] = by_model[: len(group)]
    return np.einsum("m,mjd->jd", shares.astype(np.float32), models[:, :-1]), models


def _out_of_fold(data: TrainingData, models: Array, features: Array, folds: Array) -> Array:
    """Each row's scores by its fold's models, or NaN where its fold is -1."""
    scores = np.full((data.rows, DIRECTIONS), np.nan, np.float32)
    selection = Selection.of(data, features)
    for index, (start, stop) in enumerate(pairwise(data.starts)):
        block, block_folds, out = data.blocks[index], folds[start:stop], scores[start:stop]
        if data.sparse:
            score_rows(models, block.indptr, block.indices, block.data, selection, block_folds, out)
            continue
        block = select(block, features)
        for fold, model in enumerate(models):
            rows = block_folds == fold
            out[rows] = block[rows] @ model[:-2] + model[-2]
    return scores


def epochs_for(rows: int) -> int:
    """Each pass adds less to a model's accuracy as the rows grow in number."""
    return 6 if rows < 4000 else 4 if rows < 300_000 else 3


class _Solver:
    def __init__(
        self,
        batches: Batches,
        y: Array,
        row_weights: Array,
        split: Split,
        recipes: tuple[Recipe, ...],
        rng: np.random.Generator,
        groups: Array | None,
    ) -> None:
        self.batches, self._groups, self._row_weights = batches, groups, row_weights
        self._y, self._folds = freeze(y.view()), freeze(split.folds.view())
        self._recipe = Recipe._make(map(np.array, zip(*recipes, strict=True)))
        self._rng = rng
        cells = 2 * (len(split.trains) + 1)
        self._counts = np.zeros(cells)
        self._sums = np.zeros((self.batches.features, 2, cells), np.float32)
        for batch in self.batches:
            _add_sums(batch, self._y, self._folds, row_weights, self._counts, self._sums)

    def know_means(self, means: Array) -> None:
        """Take the negatives' sums from all rows' mean values and squares. A sample would misjudge
        how rare a feature is, and so how relevant."""
        rows = self._counts.reshape(-1, 2).sum(axis=1).astype(np.float32)
        self._sums[..., ::2] = means[..., None] * rows - self._sums[..., 1::2]

    def solve(self, trains: Array) -> Array:
        """The weights of models that learn from the folds marked in the rows of `trains`.

        They are the mean over the later epochs, which is steadier than the last iterate.
        """
        problems = self._pose(trains)
        epochs = epochs_for(len(self._y))
        total, terms = np.zeros((len(problems.table), LANES), np.float32), 0
        for epoch in range(0 if self._groups is None else -_GROUP_EPOCHS, epochs):
            for batch in self.batches:
                order = self._rng.permutation(len(batch.rows))
                descend(problems, batch, order, self._y, self._folds)
                if epoch >= epochs // 2:
                    total += problems.table[:, 0]
                    terms += 1
            if self._groups is not None and epoch < 0:
                rescale_groups(self._groups, self._sums.sum(axis=2), problems.table[:-1])
        total /= terms
        return total

    def _pose(self, trains: Array) -> Problems:
        # (class, cell, model): whether the model learns from the cell, and the cell is of the class
        members = np.stack([np.kron(trains.T, column[:, None]) for column in np.eye(2)])
        counts = np.maximum(self._counts @ members, 1)
        table = aligned_zeros(self.batches.features + 1, 2, LANES)
        variances = _variances(self._sums, members / counts[:, None], counts)
        by_model = table.reshape(-1, 2, MODELS, DIRECTIONS)
        for direction, relevance in enumerate(np.asarray(self._recipe.relevance)):
            by_model[:-1, 1, :, direction] = variances[relevance]
        table[-1, 1] = 1

        negatives, positives = counts[:, :, None]
        ratio = (negatives / positives) ** self._recipe.balance
        cost = self._recipe.cost * (negatives + positives) / (negatives + ratio * positives)
        return Problems(
            table=table,
            alpha=aligned_zeros(len(self._y), LANES),
            floor=np.tile(np.where(self._recipe.hinge, 0, -np.inf), MODELS).astype(np.float32),
            softness=(0.5 / np.stack([cost, cost * ratio])).reshape(2, LANES).astype(np.float32),
            trains=np.repeat(trains.T, DIRECTIONS, axis=1).astype(np.float32, order="C"),
            row_weights=self._row_weights,
        )


@compiled()
def _add_sums(
    batch: Batch, y: Array, folds: Array, weights: Array, counts: Array, sums: Array
) -> None:
    """Count the rows, and sum x and x² by feature, in cell 2 · fold + class. Fold -1 comes last."""
    indptr, columns, values, rows = batch
    for i in range(len(rows)):
        cell = np.uint64((2 * folds[rows[i]] + y[rows[i]]) % len(counts))
        weight = weights[rows[i]]
        counts[cell] += weight
        for k in range(indptr[i], indptr[i + 1]):
            sums[columns[k], 0, cell] += weight * values[k]
            sums[columns[k], 1, cell] += weight * values[k] * values[k]


def _variances(sums: Array, averages: Array, counts: Array) -> list[Array]:
    """For each kind of relevance, the (features, models) prior variances of the weights.

    A model's come from its own training rows alone, and keep those rows' mean squared norm.
    """
    negative, positive = averages.astype(np.float32)
    negatives, positives = (counts / counts.sum(axis=0)).astype(np.float32)
    tiny = np.float32(1e-20)
    gap = np.square(sums[:, 0] @ (positive - negative))
    pooled = sums[:, 1] @ (positives * positive + negatives * negative)
    correlation = gap / (pooled + tiny)
    separation = gap / (np.abs(sums[:, 1] @ (positive + negative)) + tiny)
    total = np.einsum("jm->m", pooled)
    return [
        np.ones((1, 1), np.float32),
        *(
            relevance * (total / (np.einsum("jm,jm->m", relevance, pooled) + tiny))
            for relevance in (np.sqrt(correlation), correlation, separation)
        ),
    ]
