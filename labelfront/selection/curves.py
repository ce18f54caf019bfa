"""From a candidate's class histograms to its best threshold, and the fitness there."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.histograms import REACH
from labelfront.selection.objective import (
    FEW_POSITIVES,
    RECALL_AT_PRECISION,
    Z_95,
    Goal,
    Objective,
    most_rows,
    precision_bound,
    value,
)
from labelfront_runtime.arrays import Array

_CURVE_POSITIVES = 500  # the positives at which a fitted curve has half its greatest say
_CURVE_SAY = 0.8
_CURVE_RIDGE = 0.01


@compiled()
def _worth(
    objective: Objective, micro: float, tp: float, fp: float, positives: float, negatives: float
) -> float:
    if objective.metric == RECALL_AT_PRECISION:
        # A slope in place of the metric's cliff leads a search toward the promise.
        met = min(max(precision_bound(tp, fp, Z_95), 0.0) / objective.min_precision, 1.0)
        return float(tp / max(positives, 1.0) * met**32)
    return value(objective, tp, fp, positives, negatives) + micro * (1.5 * tp - 0.5 * fp)


@compiled()
def _blur(histogram: Array, taps: Array, above: Array, out: Array) -> float:
    """Write the blurred count of rows in each bin and up, and return the count of all.

    The end bins reach to infinity.
    """
    bins, radius = len(histogram), len(taps) // 2
    running = 0.0
    for t in range(bins - 1, 0, -1):
        running += histogram[t]
        above[np.uint64(radius + t)] = running
    for k in range(radius + 1):
        above[k], above[radius + bins + k] = running, histogram[bins - 1]
    for t in range(bins):
        out[t] = 0.0
    for k in range(len(taps)):
        tap = taps[k]
        for t in range(bins):
            out[t] += tap * above[np.uint64(k + t)]
    return float(running + histogram[0])


@compiled()
def best_cuts(
    goal: Goal, histograms: Array, counts: Array, signal: Array, smoothing: float
) -> tuple[Array, Array]:
    """Each candidate's best fitness, and its threshold in spreads above the centre of its bins.

    `histograms` are (2, fits, candidates, bins), and `counts` and `signal` go by fit. The
    scores are first blurred by a Gaussian of smoothing · positives^-0.2 spreads, so that no single
    row decides. The threshold is infinite where predicting nothing is best, lies in the middle of
    a level stretch, and never floods.
    """
    objective = goal.objective
    _, fits, candidates, bins = histograms.shape
    fitness, cuts = np.zeros((fits, candidates)), np.zeros((fits, candidates))
    above, tp, fp, room = np.zeros(3 * bins), np.zeros(bins), np.zeros(bins), np.zeros(2 * bins)
    for s in range(fits):
        micro = goal.micro_weights[s % len(goal.micro_weights)]
        width = smoothing * max(counts[s, 1], 1.0) ** -0.2 * bins / (2 * REACH)
        radius = min(int(3 * width) + 1, bins - 1)
        taps, total = room[: 2 * radius + 1], 0.0
        for k in range(len(taps)):
            taps[k] = np.exp(-0.5 * ((k - radius) / width) ** 2)
            total += taps[k]
        for k in range(len(taps)):
            taps[k] /= total
        for c in range(candidates):
            negatives = _blur(histograms[0, s, c], taps, above, fp)
            positives = _blur(histograms[1, s, c], taps, above, tp)
            most = most_rows(objective, tp, fp, counts[s, 1], counts[s, 0], signal[s])
            best = _worth(objective, micro, 0.0, 0.0, positives, negatives)
            lowest = highest = np.inf
            for t in range(bins - 1, 0, -1):
                if tp[t] + fp[t] > most:
                    break
                worth = _worth(objective, micro, tp[t], fp[t], positives, negatives)
                if worth > best + 1e-12:
                    best, lowest, highest = worth, t, t
                elif worth > best - 1e-12 and lowest == t + 1:
                    lowest = t
            fitness[s, c], cuts[s, c] = best, ((lowest + highest) / bins - 1) * REACH
    return fitness, cuts


@compiled()
def steady(histograms: Array, counts: Array) -> Array:
    """Move each bin's share of positives toward a logistic curve, quadratic in the score.

    Which of the few rows around a threshold are positive is mostly chance. The curve lets the rows
    further off have a say. The lowest bin holds scores from far and wide, and is left out.
    """
    steadied = histograms.copy()
    _, fits, candidates, bins = histograms.shape
    for s in range(fits):
        if counts[s, 1] < FEW_POSITIVES:
            continue
        say = _CURVE_SAY * _CURVE_POSITIVES / (_CURVE_POSITIVES + counts[s, 1])
        for c in range(candidates):
            negatives, positives = steadied[0, s, c], steadied[1, s, c]
            a, b, d, settled = _logistic_curve(negatives, positives)
            for t in range(1, bins if settled else 0):
                rows = negatives[t] + positives[t]
                if rows > 0:
                    x = 2 * (t - 1) / (bins - 2) - 1
                    moved = say * (rows / (1 + np.exp(-a - (b + d * x) * x)) - positives[t])
                    positives[t] += moved
                    negatives[t] -= moved
    return steadied


@compiled()
def _logistic_curve(negatives: Array, positives: Array) -> tuple[float, float, float, bool]:
    """The log odds a + bx + dx² for x from -1 to 1, and whether Newton's method has settled."""
    bins, a, b, d, size = len(positives), 0.0, 0.0, 0.0, 0.0
    for _ in range(12):
        g0, g1, g2 = -_CURVE_RIDGE * a, -_CURVE_RIDGE * b, -_CURVE_RIDGE * d
        m0 = m1 = m2 = m3 = m4 = 0.0
        for t in range(1, bins):
            rows = negatives[t] + positives[t]
            if rows > 0:
                x = 2 * (t - 1) / (bins - 2) - 1
                share = 1 / (1 + np.exp(-a - (b + d * x) * x))
                slope, bend = positives[t] - rows * share, rows * share * (1 - share)
                g0, g1, g2 = g0 + slope, g1 + slope * x, g2 + slope * x * x
                m0, m1, m2 = m0 + bend, m1 + bend * x, m2 + bend * x * x
                m3, m4 = m3 + bend * x**3, m4 + bend * x**4
        # The Hessian is [[h0, m1, m2], [m1, h1, m3], [m2, m3, h2]]: eliminate, and substitute.
        h0, h1, h2 = m0 + _CURVE_RIDGE, m2 + _CURVE_RIDGE, m4 + _CURVE_RIDGE
        h1, mixed, h2 = h1 - m1 * m1 / h0, m3 - m1 * m2 / h0, h2 - m2 * m2 / h0
        g1, g2 = g1 - g0 * m1 / h0, g2 - g0 * m2 / h0
        step_d = (g2 - g1 * mixed / h1) / (h2 - mixed * mixed / h1)
        step_b = (g1 - mixed * step_d) / h1
        step_a = (g0 - m1 * step_b - m2 * step_d) / h0
        a, b, d = a + step_a, b + step_b, d + step_d
        size = abs(step_a) + abs(step_b) + abs(step_d)
        if size < 0.1:
            break
    return a, b, d, size < 0.5
