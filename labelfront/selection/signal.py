"""Whether held-out scores tell a label's rows from the others any better than chance does."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.moments import FAR, winsorised
from labelfront.splits.folds import Folds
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
    lifts = _lifts(scores, y.astype(np.int8), folds.ids.astype(np.int8), folds.count)
    negatives, positives = folds.class_counts(y).T
    rows = negatives + positives
    by_chance = np.sqrt(folds.sees @ (negatives * positives / np.maximum(rows - 1, 1)))
    if folds.groups is not None:
        by_chance *= np.sqrt(_design_effect(scores.mean(axis=0), y, folds.groups))
    at_best = folds.sees @ np.sqrt(negatives * positives)
    needed = np.minimum(DEVIATIONS * by_chance, CORRELATION * at_best)
    return np.asarray(folds.sees @ lifts > needed)


def _design_effect(scores: Array, y: Array, groups: Array) -> float:
    """How many related rows count as one, since copies are lucky or unlucky together."""
    if not len(y):
        return 1.0
    products = (y - y.mean()) * (scores - scores.mean())
    products -= products.mean()
    alone = np.square(products).sum()
    return max(float(np.square(np.bincount(groups, products)).sum() / alone), 1.0) if alone else 1.0


@compiled()
def _lifts(scores: Array, y: Array, fold_ids: Array, count: int) -> Array:
    """By fold, the sum of its positives' standardised scores, as a mean over the candidates."""
    lifts, weights = np.zeros(count), np.empty(len(y), np.float32)
    positives = np.flatnonzero(y)
    for fold in range(count):
        for i in range(len(y)):
            weights[i] = fold_ids[i] == fold
        for c in range(len(scores)):
            mean, variance = winsorised(scores[c], weights)
            for row in positives:
                if weights[row] and variance > 0:
                    lift = (scores[c, row] - mean) / np.sqrt(variance)
                    lifts[fold] += min(max(lift, -FAR), FAR) / len(scores)
    return lifts
