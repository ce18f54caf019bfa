"""Whether held-out scores tell a label's rows from the others any better than chance does."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.confusion import ratio
from labelfront.selection.moments import FAR, winsorised
from labelfront.splits.folds import Folds
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array

DEVIATIONS = 2.5  # A signal must lie this many standard deviations above chance.
# Few rows cannot reach that many deviations however clear the label, so a correlation will do too.
CORRELATION = 0.6


def has_signal(scores: Array, y: Array, folds: Folds) -> Array:
    """For each fit, whether the rows that it sees show a signal in (candidates, rows) scores.

    Positives are compared with the rows of their own fold, whose scores come from one model. The
    candidates are averaged, since the best of many passes by luck.
    """
    scores = np.require(scores, np.float32, ["C", "W"])  # Read-only ones would compile anew.
    weights = or_ones(folds.weights, len(y))
    lifts = _lifts(scores, y.astype(np.int8), weights, folds.ids.astype(np.int8), folds.count)
    negatives, positives = folds.class_counts(y, folds.weights).T
    by_chance = np.sqrt(folds.sees @ _variances(y, folds, negatives, positives))
    if folds.groups is not None:
        by_chance *= np.sqrt(_design_effect(scores.mean(axis=0), y, folds.groups, folds.weights))
    at_best = folds.sees @ np.sqrt(negatives * positives)
    needed = np.minimum(DEVIATIONS * by_chance, CORRELATION * at_best)
    return np.asarray(folds.sees @ lifts > needed)


def _variances(y: Array, folds: Folds, negatives: Array, positives: Array) -> Array:
    """The variance of each fold's lift where the scores are noise."""
    if folds.weights is None:
        return np.asarray(negatives * positives / np.maximum(negatives + positives - 1, 1))
    squares, rows = folds.class_counts(y, folds.weights**2), folds.class_counts(y).sum(axis=1)
    rate = ratio(positives, negatives + positives)
    variances = rate**2 * squares[:, 0] + (1 - rate) ** 2 * squares[:, 1]
    return np.asarray(variances * rows / np.maximum(rows - 1, 1))


def _design_effect(scores: Array, y: Array, groups: Array, weights: Array | None) -> float:
    """How many related rows count as one, since copies are lucky or unlucky together."""
    if not len(y):
        return 1.0
    products = (y - np.average(y, weights=weights)) * (scores - np.average(scores, weights=weights))
    products *= 1 if weights is None else weights
    products -= products.mean()
    alone = np.square(products).sum()
    return max(float(np.square(np.bincount(groups, products)).sum() / alone), 1.0) if alone else 1.0


@compiled()
def _lifts(scores: Array, y: Array, row_weights: Array, fold_ids: Array, count: int) -> Array:
    """By fold, the weighted sum of its positives' standardised scores, per candidate."""
    lifts, weights = np.zeros(count), np.empty(len(y), np.float32)
    positives = np.flatnonzero(y)
    for fold in range(count):
        for i in range(len(y)):
            weights[i] = row_weights[i] * (fold_ids[i] == fold)
        for c in range(len(scores)):
            mean, variance = winsorised(scores[c], weights)
            for row in positives:
                if weights[row] and variance > 0:
                    lift = (scores[c, row] - mean) / np.sqrt(variance)
                    lifts[fold] += weights[row] * min(max(lift, -FAR), FAR) / len(scores)
    return lifts
