"""From directions' out-of-fold scores to one blend, its threshold, and honest held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.guided.curves import Goal, best_cuts, steady
from labelfront.learners.guided.histograms import Moments, Rows, Shard, place_bins
from labelfront.learners.guided.search import Fitness, thin
from labelfront.selection.objective import F1, RECALL_AT_PRECISION, Objective, best_threshold
from labelfront.selection.params import MetricParams
from labelfront_runtime.arrays import Array

Search = Callable[[Fitness], tuple[Array, list[float]]]

MICRO_WEIGHT = 0.35  # of micro-F1, beside macro-F1's 1
_SMOOTHING = 0.3
_SHARP = 0.05
_THRESHOLD_BINS = 256
_FAR = 4.0
_CLEARANCE = 1e-3  # above the highest score, for a threshold that no row is to pass


@dataclass(frozen=True)
class Blends:
    """A blend and threshold for each fold, chosen without its rows, and last the model's own."""

    coefficients: Array  # (folds + 1, directions)
    thresholds: Array  # (folds + 1,): infinite where a promised precision cannot be met
    fitness: Array  # (folds + 1,)
    convergence: list[float]

    def project(self, scores: Array, folds: Array) -> Array:
        """Each row's score under its own fold's blend."""
        return np.asarray(np.einsum("ij,ij->i", scores, self.coefficients.take(folds, axis=0)))


def goal_of(params: MetricParams, data: TrainingData, y: Array) -> Goal:
    """With `f1`, a prediction also counts for what it adds to a micro-F1 of about a half.

    A dataset's only label has the mean number of positives. Its F1 is the micro-F1 already.
    """
    objective = Objective.of(params)
    if objective.metric != F1 or np.count_nonzero(y == 1) == data.positives_per_label:
        return Goal(objective, 0.0, 0.0)
    weight = MICRO_WEIGHT / (2 * max(data.positives_per_label, 1.0))
    return Goal(objective, 1.5 * weight, 0.5 * weight)


def telling_rows(data: TrainingData, y: Array) -> Array:
    """The rows whose out-of-fold model has seen both classes. Other scores tell nothing."""
    folds, trains = data.split.folds, data.split.trains
    seen = [np.bincount(folds[y == kind] + 1, minlength=len(trains) + 1) for kind in (0, 1)]
    taught = (np.roll(seen, -1, axis=1) @ trains.T).all(axis=0)
    return np.flatnonzero(np.append(taught, False)[folds] & (y >= 0))


class Blender:
    """Blends directions for one label."""

    def __init__(self, data: TrainingData, y: Array, goal: Goal, shards: Shards) -> None:
        self._places = telling_rows(data, y)
        self._y, self._folds = y[self._places], data.split.folds[self._places]
        self._searches = len(data.split.trains) + 1
        self._goal, self._shards = goal, shards
        blocks = np.arange(shards.size + 1) * len(data.blocks) // shards.size
        self._shard_starts = data.starts[blocks]

    def blend(self, scores: Array, search: Search) -> Blends:
        """Search the sphere of the standardised directions, and set the thresholds."""
        scores = scores.take(self._places, axis=0)
        _draw_in_outliers(scores)
        centre, spread = _standardise(scores)
        rows = Rows(scores, self._y, self._folds, np.ones(len(scores), np.int32))
        moments = Moments.of(rows, self._searches)
        units, convergence = search(Fitness(self._goal, moments, self._shares(rows), self._shards))
        fitness, thresholds = self._cut(rows, moments, units)

        # Back to the directions' own scale, on which the classes lie near -1 and 1.
        coefficients = units / spread
        thresholds += coefficients @ centre
        scale = np.abs(coefficients).sum(axis=1)
        # With no row to go by, the models' own boundary stands.
        thresholds[moments.counts.sum(axis=1) == 0] = 0
        return Blends(coefficients / scale[:, None], thresholds / scale, fitness, convergence)

    def keep_promise(self, scores: Array, blends: Blends) -> Blends:
        """Under `recall_at_precision`, move the thresholds to where the precision is assured.

        A blend flatters the rows that chose it. So the model's own threshold rises further, until
        the bound also holds with each row scored by the blend that was chosen without it.
        """
        objective = self._goal.objective
        if objective.metric != RECALL_AT_PRECISION:
            return blends
        scores = scores.take(self._places, axis=0)
        thresholds = np.empty(self._searches)
        for s, coefficients in enumerate(blends.coefficients):
            own = self._folds != s
            thresholds[s], _ = best_threshold(objective, scores[own] @ coefficients, self._y[own])
        unseen = blends.project(scores, self._folds)
        passed = unseen > thresholds[-1]
        assured, _ = best_threshold(objective, unseen[passed], self._y[passed])
        thresholds[-1] = max(thresholds[-1], assured)
        return replace(blends, thresholds=thresholds)

    def _shares(self, rows: Rows) -> list[Rows]:
        kept, weights = thin(rows)
        counted = rows.take(kept)._replace(weights=weights)
        cuts = np.searchsorted(self._places[kept], self._shard_starts)
        return [counted.take(slice(start, stop)) for start, stop in pairwise(cuts)]

    def _cut(self, rows: Rows, moments: Moments, units: Array) -> tuple[Array, Array]:
        """The fitness and threshold of each search's blend, from every row and in finer bins."""
        counts = moments.counts
        maps, centres, spreads = place_bins(units[:, None].copy(), moments, _THRESHOLD_BINS)
        histograms = Shard(None, rows)((maps, (2, self._searches, 1, _THRESHOLD_BINS)))
        _, cuts = best_cuts(self._goal, steady(histograms, counts), counts, _SMOOTHING)
        # Blur would favour a model that squeezes its positives together, as a kernel does.
        fitness, _ = best_cuts(self._goal, histograms.astype(float), counts, _SHARP)
        thresholds = (centres + cuts * spreads).ravel()
        for s in np.flatnonzero(np.isinf(thresholds)):
            highest = (rows.scores @ units[s]).max(where=rows.folds != s, initial=-np.inf)
            thresholds[s] = highest + _CLEARANCE
        return fitness.ravel(), thresholds


def _draw_in_outliers(scores: Array) -> None:
    """Scale down, in place, rows so far out that they would squeeze all others into one bin.

    The classes lie near -1 and 1, so such a row stays on its side of any useful threshold.
    """
    size = np.einsum("ij->i", np.abs(scores)) / scores.shape[1]
    far = np.flatnonzero(size > _FAR)
    scores[far] *= _FAR / size[far, None]


def _standardise(scores: Array) -> tuple[Array, Array]:
    """Give the columns mean 0 and variance 1 in place, and return what they had."""
    share = np.full(len(scores), 1 / max(len(scores), 1), np.float32)
    centre = np.einsum("i,ij->j", share, scores)
    scores -= centre
    spread = np.maximum(np.sqrt(np.einsum("i,ij->j", share, scores * scores)), np.float32(1e-3))
    scores /= spread
    return centre, spread
