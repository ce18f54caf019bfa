"""Thresholds from held-out scores, for every learner: one for each fit and candidate."""

from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.curves import best_cuts, steady
from labelfront.selection.histograms import REACH, bin_spread, count_row
from labelfront.selection.moments import winsorised
from labelfront.selection.objective import Goal, precision_bound
from labelfront.splits.folds import Folds
from labelfront.splits.weights import or_ones, typical_weight
from labelfront_runtime.arrays import Array

# The lowest of many thresholds passes a 95% bound by luck more often than one time in twenty, so a
# promise asks for 97.5%, and for 99% where the best of several candidates will be taken.
Z_PROMISE, Z_AMONG_SEVERAL = 1.959963984540054, 2.3263478740408408
CLEARANCE = 1e-3  # above the highest score, for a threshold that no row is to pass
_BINS = 256
_SMOOTHING = 0.35
_SHARP = 0.05
_RATE_POSITIVES = 25  # with this many, the label's rate and the best cut have an equal say for F1
_EAGERNESS = 0.3  # the further rows that F1 wants, for each positive that the top rows miss


class Cuts(NamedTuple):
    """Both are (fits, candidates)."""

    thresholds: Array  # infinite where a promised precision cannot be assured, and only there
    fitness: Array


def just_above(score: float) -> float:
    return float(score) + CLEARANCE * max(1.0, abs(float(score)))


def choose_thresholds(
    goal: Goal, scores: Array, y: Array, folds: Folds, signal: Array, unlisted: Array | None = None
) -> Cuts:
    """The best thresholds for finite scores of (fits, candidates, rows), and 0/1 truths.

    Where all fits share their candidates, the first axis has length 1. `signal` comes from
    `has_signal`. `unlisted` counts, as (folds, 2), further rows that lie below any threshold.
    A fit that sees no row leaves the model's own boundary, 0. Where `folds` have weights, the
    metric adds those up in place of rows, and so must `unlisted`.
    """
    scores, y = np.require(scores, np.float32, ["C", "W"]), y.astype(np.int8)
    rows = y, folds.ids.astype(np.int8), folds.sees
    weights, unit, goal = in_positives(goal, y, folds.weights)
    histograms, centres, spreads = _histograms(scores, weights, *rows)
    if unlisted is not None:
        histograms[..., 0] += (folds.sees @ unlisted).T[..., None] / unit
    counts = np.ascontiguousarray(histograms[:, :, 0].sum(axis=-1).T)
    # Blur would favour a model that squeezes its positives together, as a kernel does.
    fitness, _ = best_cuts(goal, histograms, counts, signal, _SHARP)
    if goal.objective.is_promise:
        order = np.argsort(-scores, axis=-1)
        z = Z_AMONG_SEVERAL if scores.shape[1] > 1 else Z_PROMISE
        promised = goal.objective.min_precision
        weights = _promise_weights(promised, y, folds.weights)
        return Cuts(_assured(promised, z, scores, order, weights, *rows), fitness)
    _, cuts = best_cuts(goal, steady(histograms, counts), counts, signal, _SMOOTHING)
    thresholds = centres + cuts * spreads
    for s in np.flatnonzero(np.isinf(thresholds).any(axis=1)).tolist():
        silent = np.flatnonzero(np.isinf(thresholds[s]))
        seen = scores[s % len(scores), silent][:, folds.seen_by(s)]
        thresholds[s, silent] = [
            just_above(candidate.max()) if len(candidate) else 0 for candidate in seen
        ]
    if goal.objective.is_f1 and unlisted is None:
        for s in np.flatnonzero(counts.sum(axis=1)).tolist():
            seen, say = folds.seen_by(s), _RATE_POSITIVES / (_RATE_POSITIVES + counts[s, 1])
            arguments = scores[s % len(scores)].compress(seen, 1), y[seen], signal[s]
            if folds.weights is None:
                at_rate = _at_positive_rate(*arguments)
            else:
                at_rate = _at_weighted_rate(*arguments, weights[seen])
            thresholds[s] += say * (at_rate - thresholds[s])
    return Cuts(thresholds, fitness)


def in_positives(goal: Goal, y: Array, weights: Array | None) -> tuple[Array, float, Goal]:
    """The weights in units of a typical positive's, that unit, and the goal in it.

    No metric depends on the unit, but how far a few positives are trusted does.
    """
    if weights is None:
        return or_ones(None, len(y)), 1.0, goal
    unit = typical_weight(weights[y > 0])
    return or_ones(weights / unit, len(y)), unit, Goal(goal.objective, goal.micro_weights * unit)


def _at_positive_rate(scores: Array, y: Array, signal: bool) -> Array:
    """Each candidate's threshold that predicts the label about as often as it occurs.

    It is steadier than the best cut among a few positives, as it rests on the ranks of all rows.
    """
    positives = max(int(np.count_nonzero(y)), 1)
    count = min(int((1 + _EAGERNESS) * positives) + 2, len(y))
    top = np.sort(np.partition(scores, len(y) - count)[:, len(y) - count :])[:, ::-1]
    missed = np.count_nonzero(scores[:, y > 0] < top[:, positives - 1, None], axis=1)
    rank = np.minimum(positives + _EAGERNESS * signal * missed - 0.5, count - 1)
    return _at_rank(top, rank)


def _at_weighted_rate(scores: Array, y: Array, signal: bool, weights: Array) -> Array:
    """The same, where a row takes up as many ranks as its weight."""
    order, positives = np.argsort(-scores, kind="stable"), weights[y > 0].sum(dtype=float)
    top, ranks = np.take_along_axis(scores, order, 1), []
    for candidate, ranked, sizes in zip(scores, top, weights[order], strict=True):
        ends = sizes.cumsum(dtype=float)
        last = ranked.take(ends.searchsorted(positives), mode="clip")
        missed = weights[(y > 0) & (candidate < last)].sum(dtype=float)
        wanted = positives + _EAGERNESS * signal * missed
        ranks.append(np.interp(wanted, ends - sizes / 2, np.arange(len(y))))
    return _at_rank(top, np.array(ranks))


def _at_rank(top: Array, rank: Array) -> Array:
    """Each candidate's threshold at a fractional index among its falling scores."""
    above, below = (top[np.arange(len(top)), end(rank).astype(int)] for end in (np.floor, np.ceil))
    # Rows that tie may be very many, and stay below.
    between = above + rank % 1 * (below - above)
    return np.asarray(np.where(above > below, between, above + CLEARANCE))


def _promise_weights(min_precision: float, y: Array, weights: Array | None) -> Array:
    """The weights in the unit in which a precision near the promised one varies as that of rows.

    Heavy negatives make it less certain, even where none has passed the threshold yet.
    """
    if weights is not None:
        negative, positive = (typical_weight(weights[y == kind]) for kind in (0, 1))
        weights = weights / (min_precision * negative + (1 - min_precision) * positive)
    return or_ones(weights, len(y))


def assured_threshold(
    min_precision: float,
    scores: Array,
    y: Array,
    weights: Array | None = None,
    least: float = -np.inf,
) -> float:
    """The threshold with the most recall that assures the precision; infinite if none does.

    Only rows that score above `least` may pass it.
    """
    passed = scores > least
    weights, y = _promise_weights(min_precision, y, weights)[passed], y[passed]
    scores = np.ascontiguousarray(scores[passed], np.float32)[None, None]
    rows = weights, y.astype(np.int8), np.zeros(len(y), np.int8), np.ones((1, 1), bool)
    return float(
        _assured(min_precision, Z_PROMISE, scores, np.argsort(-scores, axis=-1), *rows)[0, 0]
    )


def rows_to_promise(min_precision: float) -> int:
    """The fewest rows above a threshold that can assure the precision, if none is a mistake."""
    return int(np.ceil(Z_PROMISE**2 * min_precision / (1 - min_precision)))


def assurable_precision(asked: float, scores: Array, y: Array, weights: Array | None) -> float:
    """About the highest precision that some threshold assures, in place of the one `asked` for."""
    order = np.argsort(-scores)
    weights, y = _promise_weights(asked, y, weights)[order].astype(np.float64), y[order]
    sums = np.cumsum([weights * y, weights * (1 - y), weights**2], axis=1).T[y > 0]
    return max((_bound(tp, fp, squares, Z_PROMISE) for tp, fp, squares in sums), default=0.0)


def counts_above(scores: Array, thresholds: Array, y: Array, folds: Folds) -> tuple[Array, Array]:
    """The true and false positives of (candidates, rows) scores, by fit and candidate."""
    tp, fp = np.empty((2, *thresholds.shape))
    for s, fit_thresholds in enumerate(thresholds):
        said = (scores > fit_thresholds[:, None]) & folds.seen_by(s)
        tp[s] = np.count_nonzero(said & (y > 0), axis=1)
        fp[s] = np.count_nonzero(said, axis=1) - tp[s]
    return tp, fp


@compiled()
def _bound(tp: float, fp: float, squares: float, z: float) -> float:
    """The precision's lower bound, for which a few heavy rows count as few."""
    share = min((tp + fp) / squares, 1.0)
    return precision_bound(share * tp, share * fp, z)


@compiled()
def _histograms(
    scores: Array, row_weights: Array, y: Array, fold_ids: Array, sees: Array
) -> tuple[Array, Array, Array]:
    """(2, fits, candidates, bins) counts, and the centre and spread of each one's bins."""
    fits, candidates = len(sees), scores.shape[1]
    histograms = np.zeros((2, fits, candidates, _BINS))
    centres, spreads = np.zeros((fits, candidates)), np.zeros((fits, candidates))
    weights, position = np.empty((2, len(y)), np.float32), np.empty(1)
    cells, per_class = histograms.reshape(-1), fits * candidates * _BINS
    for s in range(fits):
        positives = 0.0
        for i in range(len(y)):
            seen = row_weights[i] * np.int8(sees[s, np.uint8(fold_ids[i])])
            weights[0, i], weights[1, i] = seen * (1 - y[i]), seen * y[i]
            positives += seen * y[i]
        for c in range(candidates):
            candidate_scores = scores[s % len(scores), c]
            below, of_negatives = winsorised(candidate_scores, weights[0])
            centre, of_positives = winsorised(candidate_scores, weights[1])
            spread = bin_spread(positives, centre - below, of_positives, of_negatives)
            centres[s, c], spreads[s, c] = centre, spread
            scale, origin = _BINS / (2 * REACH * spread), (s * candidates + c) * _BINS
            for i in range(len(y)):
                position[0] = min(
                    max(_BINS / 2 + scale * (candidate_scores[i] - centre), 0.0), _BINS - 1.0
                )
                weight = weights[0, i] + weights[1, i]
                count_row(cells, origin + y[i] * per_class, _BINS, position, 0, 1, weight)
    return histograms, centres, spreads


@compiled()
def _assured(
    min_precision: float,
    z: float,
    scores: Array,
    order: Array,
    weights: Array,
    y: Array,
    fold_ids: Array,
    sees: Array,
) -> Array:
    """Counts every row exactly, from the highest score down: a promise bears no blur."""
    thresholds = np.full((len(sees), scores.shape[1]), np.inf)
    for s in range(len(sees)):
        for c in range(scores.shape[1]):
            candidate_scores, ranked = scores[s % len(scores), c], order[s % len(scores), c]
            tp = fp = squares = found = 0.0
            above = np.inf
            for k in range(len(y) + 1):
                if k < len(y) and not sees[s, fold_ids[ranked[k]]]:
                    continue
                score = np.float64(candidate_scores[ranked[k]]) if k < len(y) else above - 1e-3
                gains = score < above and tp > found
                if gains and _bound(tp, fp, squares, z) >= min_precision:
                    thresholds[s, c], found = (above + score) / 2, tp
                if k < len(y):
                    weight, truth = np.float64(weights[ranked[k]]), y[ranked[k]]
                    tp, fp = tp + weight * truth, fp + weight * (1 - truth)
                    squares, above = squares + weight * weight, score
    return thresholds
