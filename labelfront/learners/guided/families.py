"""Fitting every view's models for one label, as pieces of work that shards take in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelfront.learners.base import Label, Predictor, Shards, TrainingData
from labelfront.learners.guided.batches import count_values, values_in
from labelfront.learners.guided.boosting import Grower, mean_of
from labelfront.learners.guided.directions import (
    DIRECTIONS,
    epochs_for,
    fit_directions,
    fold_models,
)
from labelfront.learners.guided.sampling import row_weights
from labelfront.views.recipes import Boosting, Family
from labelfront.views.registry import view
from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.trees import Trees
from labelfront_runtime.weights import SPARSE_BELOW, rounded

# One core's time, roughly. It only decides where work goes.
_SECONDS_PER_VALUE_AND_EPOCH = 12e-9
_SECONDS_PER_ROW_AND_TREE = 1e-7
_SECONDS_PER_LEAF_AND_COLUMN = 4e-7
# A weight that typically adds less to a score is dropped. The classes lie near -1 and 1.
_LEAST_EFFECT = 0.0005

_Part = tuple[Array, Array | Trees, Array]  # the features in use, the model, and its scores


class Work(NamedTuple):
    """A family's linear models on all folds at once, or its trees on one fold."""

    family: int
    model: int
    seconds: float


@dataclass(frozen=True)
class Fitted:
    """A family's directions."""

    family: Family
    scores: Array  # float32 (rows, directions), out of fold; NaN where a row has none
    model: Array | Trees  # for new rows: weights (features + 1, directions), or one direction


def families_of(data: TrainingData) -> list[Family]:
    layout = data.layout
    return [each for name in layout.views for each in view(name).families(layout)]


def plan(data: TrainingData, families: Sequence[Family]) -> list[Work]:
    work = []
    for index, family in enumerate(families):
        values, recipe = values_in(data, family.features), family.recipes
        if isinstance(recipe, Boosting):
            columns, recipe = values / data.rows, recipe.sized(data.positives_per_label)
            tree = _SECONDS_PER_ROW_AND_TREE * data.rows * (0.5 + columns / 100)
            tree += _SECONDS_PER_LEAF_AND_COLUMN * recipe.leaves * columns
            models = range(len(fold_models(data.split)[0]))
            work += [Work(index, model, recipe.rounds * tree) for model in models]
        else:
            passes = epochs_for(data.rows) * (values + 10 * data.rows)
            work.append(Work(index, 0, _SECONDS_PER_VALUE_AND_EPOCH * passes))
    return work


def fit_families(
    data: TrainingData, label: Label, families: Sequence[Family], shards: Shards
) -> list[Fitted]:
    """Each piece of work has a random stream of its own, so it is the same on any shard."""
    work = plan(data, families)
    sample = row_weights(data, label.y, label.rng(data.seed).spawn(2)[1])
    if len(work) == 1 or shards.size == 1:
        done = dict(zip(work, _Fitter(data, label, families, sample)(work), strict=True))
    else:
        shares = _deal(work, shards.size)
        shards.start(_Fitter, [(label, families, sample)] * shards.size)
        pairs = zip(shares, shards.ask(shares), strict=True)
        done = {piece: result for pair in pairs for piece, result in zip(*pair, strict=True)}
    return [
        _joined(data, family, [done[piece] for piece in work if piece.family == index])
        for index, family in enumerate(families)
    ]


def blended(fitted: Sequence[Fitted], coefficients: Array, data: TrainingData) -> Predictor:
    """The blend of all directions as one set of weights, and trees."""
    weights, trees, bias = np.zeros(data.features, np.float32), [], 0.0
    for part, family_coefficients in zip(fitted, by_family(fitted, coefficients), strict=True):
        if isinstance(part.model, Trees):
            trees.append(part.model.times(family_coefficients[0]))
        else:
            summed = part.model @ family_coefficients.astype(np.float32)
            weights[part.family.features] += summed[:-1]
            bias += float(summed[-1])
    voter = _pruned(weights, data) if data.sparse else weights[None]
    return Predictor(np.array([bias]), voter, trees=Trees.joined(trees) if trees else None)


def _pruned(weights: Array, data: TrainingData) -> Matrix:
    """CSR of the weights that move a score, where most do not."""
    features, shared = np.flatnonzero(weights), count_values(data)
    squares = weights[features] ** 2 * shared["value_means"][features, 1] * data.rows
    features = features[squares > _LEAST_EFFECT**2 * shared["value_counts"][features]]
    if len(features) >= SPARSE_BELOW * data.features:
        return weights[None]
    ends = np.array([0, len(features)], np.int32)
    return csr(rounded(weights[features]), features.astype(np.int32), ends, data.features)


def by_family(fitted: Sequence[Fitted], values: Array) -> list[Array]:
    """A value for each direction, split among the families."""
    return np.split(values, np.cumsum([part.scores.shape[1] for part in fitted[:-1]], dtype=int))


def _deal(work: list[Work], count: int) -> list[list[Work]]:
    """The longest first, each to the shard that has least."""
    shares: list[list[Work]] = [[] for _ in range(count)]
    for piece in sorted(work, key=lambda piece: -piece.seconds):
        min(shares, key=lambda share: sum(each.seconds for each in share)).append(piece)
    return shares


class _Fitter:
    def __init__(
        self, data: TrainingData, label: Label, families: Sequence[Family], sample: Array | None
    ) -> None:
        self._data, self._label, self._families, self._sample = data, label, families, sample

    def __call__(self, work: list[Work]) -> list[_Part]:
        growers: dict[str, Grower] = {}  # by view
        return [self._fit(self._families[piece.family], piece, growers) for piece in work]

    def _fit(self, family: Family, piece: Work, growers: dict[str, Grower]) -> _Part:
        data, y = self._data, self._label.y
        rng = self._label.rng(data.seed)
        if family.view != "linear":
            rng = np.random.default_rng([int(rng.integers(2**63)), piece.family, piece.model])
        if isinstance(family.recipes, Boosting):
            if family.view not in growers:
                growers[family.view] = Grower(data, y, family.features, self._label.rng(data.seed))
            return family.features, *growers[family.view].fit(family.recipes, piece.model, rng)
        with_newton = family.view == "linear" or not family.pools
        features, weights, scores = fit_directions(
            data, y, family.recipes, rng, family.features, family.groups, self._sample, with_newton
        )
        if not family.pools:
            return features, weights, scores
        pools = list(family.pools)
        if scores.shape[1] > DIRECTIONS:
            pools.append((DIRECTIONS,))  # Newton's direction is unlike any other
        means = np.zeros((scores.shape[1], len(pools)), np.float32)
        for column, pool in enumerate(pools):
            means[list(pool), column] = 1 / len(pool)
        return features, weights @ means, scores @ means


def _joined(data: TrainingData, family: Family, parts: list[_Part]) -> Fitted:
    if not isinstance(family.recipes, Boosting):
        ((features, weights, scores),) = parts
        return Fitted(family._replace(features=features), scores, weights)
    scores, kept = np.full((data.rows, 1), np.nan, np.float32), []
    for model, share in enumerate(fold_models(data.split)[1]):
        _, trees, fold_scores = parts[model]
        scores[data.split.folds == model, 0] = fold_scores
        if share and isinstance(trees, Trees):
            kept.append(trees)
    return Fitted(family, scores, mean_of(kept, family.recipes))
