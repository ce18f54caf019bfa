"""From directions' out-of-fold scores to one blend, its threshold, and honest held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.guided.histograms import ScoredRows, ScoreMoments
from labelfront.learners.guided.search import Fitness, thin
from labelfront.selection.moments import winsorised
from labelfront.selection.objective import Goal
from labelfront.selection.signal import has_signal
from labelfront.selection.thresholds import assured_threshold, choose_thresholds, in_positives
from labelfront.splits.folds import Folds
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array

Search = Callable[[Fitness, np.random.Generator], tuple[Array, list[float]]]

_FAR = 4.0
_TOTAL_WEIGHT = 2**30  # Weights become whole numbers with this sum, which a histogram can hold.


@dataclass(frozen=True)
class Blends:
    """A blend and threshold for each fold, chosen without its rows, and last the model's own.

    Each has the mean and spread of the model's own, so that their scores can be pooled.
    """

    coefficients: Array  # (folds + 1, directions)
    shifts: Array  # (folds + 1,): added to the scores. The model's own is 0
    thresholds: Array  # (folds + 1,): infinite where a promised precision cannot be met
    fitness: Array  # (folds + 1,)
    convergence: list[float]
    signal: bool

    def project(self, scores: Array, folds: Array) -> Array:
        """Each row's score under its own fold's blend."""
        blended = np.einsum("ij,ij->i", scores, self.coefficients.take(folds, axis=0))
        return np.asarray(blended + self.shifts.take(folds))


def informative_rows(split: Split, y: Array) -> Array:
    """The rows whose out-of-fold model has seen both classes. Other scores tell nothing."""
    folds, trains = split.folds, split.trains
    seen = [np.bincount(folds[y == kind] + 1, minlength=len(trains) + 1) for kind in (0, 1)]
    taught = (np.roll(seen, -1, axis=1) @ trains.T).all(axis=0)
    return np.flatnonzero(np.append(taught, False)[folds] & (y >= 0))


@dataclass(frozen=True)
class Blender:
    """Blends directions for one label, or for the pooled rows of like labels."""

    _informative: Array  # the rows of the scores that count
    _y: Array  # of those rows
    _folds: Folds
    _goal: Goal
    _shards: Shards
    _shard_starts: Array  # each shard's first row, and the end
    _views: bool  # whether the directions come from several views

    @classmethod
    def of(
        cls, data: TrainingData, y: Array, goal: Goal, shards: Shards, folds: Folds | None = None
    ) -> Self:
        """It counts the rows that are in one of `folds`, which by default are the split's."""
        rows, folds = informative_rows(data.split, y), folds or data.split.cv_folds
        rows = rows[folds.ids[rows] >= 0]
        starts = data.starts[np.arange(shards.size + 1) * len(data.blocks) // shards.size]
        views = len(data.layout.views) > 1
        return cls(rows, y[rows], folds.take(rows), goal, shards, starts, views)

    def blend(
        self, scores: Array, search: Search, rng: np.random.Generator, say: Array | None = None
    ) -> Blends:
        """Search the sphere of the standardised directions, and set the thresholds.

        `say` has the search's share of each fit's blend. The rest of it is the equal blend.
        """
        scores, folds = scores.take(self._informative, axis=0), self._folds
        _draw_in_outliers(scores)
        rows = ScoredRows(scores, self._y, folds.ids, np.ones(len(scores), np.int32))
        if folds.forward:
            coefficients, convergence = self._search_in_turn(rows, search, rng)
        else:
            fitness, spread = self._fitness(rows, slice(None), self._goal, folds.fits)
            units, convergence = search(fitness, rng)
            coefficients = units / spread
        # Each fold's model has seen the other folds, so they share their luck, and a search among
        # directions that are all noise would flatter the held-out scores.
        coefficients[~_any_signal(scores, self._y, folds)] = 1
        # On the directions' own scale, the classes lie near -1 and 1.
        coefficients /= np.abs(coefficients).sum(axis=1, keepdims=True)
        if say is not None:
            coefficients = say[:, None] * coefficients + (1 - say[:, None]) / scores.shape[1]
        blended = coefficients.astype(np.float32) @ scores.T
        signal = has_signal(folds.out_of_fold(blended)[None], self._y, folds)
        cuts = choose_thresholds(self._goal, blended[:, None], self._y, folds, signal)
        factors, shifts = _like_the_last(blended)
        return Blends(
            factors[:, None] * coefficients,
            shifts,
            factors * cuts.thresholds[:, 0] + shifts,
            cuts.fitness[:, 0],
            convergence,
            bool(signal[-1]),
        )

    def keep_promise(self, scores: Array, blends: Blends) -> Blends:
        """Under `recall_at_precision`, raise the model's threshold until the precision is assured.

        A blend flatters the rows that chose it. So the bound must also hold with each row scored
        by the blend that was chosen without it.
        """
        objective = self._goal.objective
        if not objective.is_promise:
            return blends
        unseen = blends.project(scores.take(self._informative, axis=0), self._folds.ids)
        rows = unseen, self._y, self._folds.weights
        assured = assured_threshold(objective.min_precision, *rows, least=blends.thresholds[-1])
        return replace(blends, thresholds=np.append(blends.thresholds[:-1], assured))

    def _search_in_turn(
        self, rows: ScoredRows, search: Search, rng: np.random.Generator
    ) -> tuple[Array, list[float]]:
        """Periods of time share nothing that later rows shape: no scale, sample or random draw."""
        coefficients = []
        for fit, fold_rng in enumerate(rng.spawn(self._folds.fits)):
            seen = np.flatnonzero(self._folds.seen_by(fit))
            seen_rows = rows.take(seen)._replace(folds=np.ones(len(seen), np.int8))
            fitness, spread = self._fitness(seen_rows, seen, self._goal.of_fit(fit), 1)
            units, convergence = search(fitness, fold_rng)
            coefficients.append(units[0] / spread)
        return np.array(coefficients), convergence

    def _fitness(
        self, rows: ScoredRows, seen: Array | slice, goal: Goal, searches: int
    ) -> tuple[Fitness, Array]:
        """The fitness of blends of the standardised directions, and the directions' spreads.

        `rows` are the `seen` ones among the informative rows.
        """
        standardised, spread = _standardise(rows.scores)
        rows, per_row = rows._replace(scores=standardised), 1.0
        if self._folds.weights is not None and len(rows.y):
            weights, _, goal = in_positives(goal, rows.y, self._folds.weights[seen])
            ends = weights.cumsum(dtype=np.float64)
            per_row = _TOTAL_WEIGHT / float(ends[-1])
            rows = rows._replace(weights=np.diff(np.rint(per_row * ends), prepend=0).astype("i4"))
        kept, weights = thin(rows)
        counted = rows.take(kept)._replace(weights=weights)
        cuts = np.searchsorted(self._informative[seen][kept], self._shard_starts)
        shares = [counted.take(slice(start, stop)) for start, stop in pairwise(cuts)]
        moments = ScoreMoments.of(rows, searches, per_row)
        return Fitness(goal, moments, shares, self._shards, self._views, per_row), spread


def _any_signal(scores: Array, y: Array, folds: Folds) -> Array:
    """For each fit, whether some direction shows a signal by itself."""
    signal = np.zeros(folds.fits, bool)
    for direction in scores.T:
        signal |= has_signal(direction[None], y, folds)
        if signal.all():
            break
    return signal


def _like_the_last(blended: Array) -> tuple[Array, Array]:
    """The factor and the shift that give each blend's scores the last one's mean and spread.

    Negative weights move a blend's origin, by more than the distance between the classes.
    """
    weights = np.ones(blended.shape[1], np.float32)
    means, variances = np.array([winsorised(scores, weights) for scores in blended]).T
    factors = np.sqrt((variances[-1] + 1e-12) / (variances + 1e-12)).clip(0.1, 10)
    return factors, means[-1] - factors * means


def _draw_in_outliers(scores: Array) -> None:
    """Scale down, in place, rows so far out that they would squeeze all others into one bin.

    The classes lie near -1 and 1, so such a row stays on its side of any useful threshold.
    """
    size = np.einsum("ij->i", np.abs(scores)) / scores.shape[1]
    far = np.flatnonzero(size > _FAR)
    scores[far] *= _FAR / size[far, None]


def _standardise(scores: Array) -> tuple[Array, Array]:
    """The columns with mean 0 and variance 1, and the spreads that they had."""
    share = np.full(len(scores), 1 / max(len(scores), 1), np.float32)
    scores = scores - np.einsum("i,ij->j", share, scores)
    spread = np.maximum(np.sqrt(np.einsum("i,ij->j", share, scores * scores)), np.float32(1e-3))
    scores /= spread
    return scores, spread
