"""From a blend's histograms to its best threshold, and the fitness there."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from labelfront.compiled import compiled
from labelfront.learners.guided.histograms import REACH
from labelfront.selection.objective import RECALL_AT_PRECISION, Objective, precision_bound, value
from labelfront_runtime.arrays import Array

FEW_POSITIVES = 5  # with fewer, a low threshold that catches one is most likely luck
_FALSE_PER_POSITIVE = 2.0  # the false positives that such a label may have, for each positive
_CURVE_POSITIVES = 500  # the positives at which a fitted curve has half its greatest say
_CURVE_SAY = 0.8
_CURVE_RIDGE = 0.01


class Goal(NamedTuple):
    """The user's metric, and what a prediction adds to it beyond its own label."""

    objective: Objective
    true_gain: float
    false_cost: float


@compiled()
def _worth(goal: Goal, tp: float, fp: float, positives: float, negatives: float) -> float:
    if positives < FEW_POSITIVES and fp > _FALSE_PER_POSITIVE * positives:
        return -np.inf
    if goal.objective.metric == RECALL_AT_PRECISION:
        # A slope in place of the metric's cliff leads the search toward the promise.
        met = min(max(precision_bound(tp, fp), 0.0) / goal.objective.min_precision, 1.0)
        return float(tp / max(positives, 1.0) * met**32)
    own = value(goal.objective, tp, fp, positives, negatives)
    return own + goal.true_gain * tp - goal.false_cost * fp


@compiled()
def best_cuts(
    goal: Goal, histograms: Array, counts: Array, smoothing: float
) -> tuple[Array, Array]:
    """Each blend's best fitness, and its threshold in spreads above the centre of its bins.

    The scores are first blurred by a Gaussian of smoothing · positives^-0.2 spreads, so that no
    single row decides. The threshold is infinite where predicting nothing is best, and lies in
    the middle of a level stretch.
    """
    _, searches, population, bins = histograms.shape
    fitness, cuts = np.zeros((searches, population)), np.zeros((searches, population))
    above, smooth = np.zeros(3 * bins), np.zeros((2, bins))
    taps = np.zeros(2 * bins)
    for s in range(searches):
        negatives, positives = counts[s, 0], counts[s, 1]
        width = smoothing * max(positives, 1.0) ** -0.2 * bins / (2 * REACH)
        radius = min(int(3 * width) + 1, bins - 1)
        total = 0.0
        for k in range(2 * radius + 1):
            taps[k] = np.exp(-0.5 * ((k - radius) / width) ** 2)
            total += taps[k]
        for c in range(population):
            for kind in range(2):
                # above[radius + t]: the rows in bin t and up. The end bins reach to infinity.
                running = 0.0
                for t in range(bins - 1, 0, -1):
                    running += histograms[kind, s, c, t]
                    above[np.uint64(radius + t)] = running
                for k in range(radius + 1):
                    above[k], above[radius + bins + k] = running, histograms[kind, s, c, bins - 1]
                for t in range(bins):
                    smooth[kind, t] = 0.0
                for k in range(2 * radius + 1):
                    tap = taps[k] / total
                    for t in range(bins):
                        smooth[kind, t] += tap * above[np.uint64(k + t)]
            best, lowest, highest = _worth(goal, 0.0, 0.0, positives, negatives), np.inf, np.inf
            for t in range(bins - 1, 0, -1):
                worth = _worth(goal, smooth[1, t], smooth[0, t], positives, negatives)
                if worth > best + 1e-12:
                    best, lowest, highest = worth, t, t
                elif worth > best - 1e-12 and lowest == t + 1:
                    lowest = t
            fitness[s, c], cuts[s, c] = best, ((lowest + highest) / bins - 1) * REACH
    return fitness, cuts


def steady(histograms: Array, counts: Array) -> Array:
    """Move each bin's share of positives toward a logistic curve, quadratic in the score.

    Which of the few rows around a threshold are positive is mostly chance. The curve lets the rows
    further off have a say. The lowest bin holds scores from far and wide, and is left out.
    """
    rows, positives = histograms.sum(axis=0)[..., 1:], histograms[1, ..., 1:]
    terms = np.vander(np.linspace(-1, 1, rows.shape[-1]), 3)
    squares = (terms[:, :, None] * terms[:, None]).reshape(-1, 9)
    curve = np.zeros((*rows.shape[:-1], 3))
    for _ in range(12):
        share = expit(curve @ terms.T)
        slope = (positives - rows * share) @ terms - _CURVE_RIDGE * curve
        bend = ((rows * share * (1 - share)) @ squares).reshape(*curve.shape, 3)
        step = np.linalg.solve(bend + _CURVE_RIDGE * np.eye(3), slope[..., None])[..., 0]
        curve += step
        if np.abs(step).max() < 0.1:
            break
    total = counts[:, 1, None, None]
    say = _CURVE_SAY * _CURVE_POSITIVES / (_CURVE_POSITIVES + total) * (total >= FEW_POSITIVES)
    # Newton's method can overshoot, and then has nothing to say.
    say = say * (np.abs(step).max(axis=-1, keepdims=True) < 0.5)
    moved = say * (rows * expit(curve @ terms.T) - positives)
    steadied = histograms.astype(float)
    steadied[1, ..., 1:] += moved
    steadied[0, ..., 1:] -= moved
    return steadied
