"""A candidate's decision point and fitness, from its histograms: section 3 of the paper."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.paper.histograms import BINS, offset, position
from labelfront.selection.objective import F1, Objective, most_rows, value
from labelfront_runtime.arrays import Array

# Balanced accuracy breaks ties, so the search still has a slope where the metric is flat: at 0
# until a minimum precision is first met, or at the majority's share for accuracy.
TIE_BREAK = 1e-9


@compiled()
def _rows_below(below: Array, u: float) -> float:
    """How many rows lie below u, taking them as evenly spread within a bin."""
    bin_position = position(u)
    k = min(int(bin_position), BINS - 1)
    return float(below[k] + (bin_position - k) * (below[k + 1] - below[k]))


@compiled()
def _quantile(below: Array, share: float) -> float:
    wanted = share * (below[0, BINS] + below[1, BINS])
    k = 0
    while below[0, k + 1] + below[1, k + 1] < wanted:
        k += 1
    before, after = below[0, k] + below[1, k], below[0, k + 1] + below[1, k + 1]
    return offset(min(k + (wanted - before) / (after - before), BINS - 0.5))


@compiled()
def _decision_edge(
    objective: Objective, class_margin: float, below: Array, edges: Array
) -> tuple[int, float]:
    """The best bin edge when only rows beyond their class margin count as right.

    For F1 that is the edge of the best balanced accuracy, as in the paper; for any other metric,
    of the best metric. No edge that floods is taken. Also returns the best balanced accuracy.
    """
    negative, positive = below[0], below[1]
    negatives, positives = negative[BINS], positive[BINS]
    margin = class_margin * (_quantile(below, 0.75) - _quantile(below, 0.25))
    most = most_rows(
        objective, positives - positive, negatives - negative, positives, negatives, True
    )
    first, last, best, separation = BINS - 1, BINS - 1, -np.inf, 0.0
    for k in range(1, BINS):
        tn = _rows_below(negative, edges[k] - margin)
        tp = positives - _rows_below(positive, edges[k] + margin)
        reached = (tn * positives + tp * negatives) / (2 * positives * negatives)
        separation = max(separation, reached)
        if positives - positive[k] + negatives - negative[k] > most:
            continue
        if objective.metric != F1:
            metric = value(objective, tp, negatives - tn, positives, negatives)
            reached = metric + TIE_BREAK * reached
        if reached > best:
            first, last, best = k, k, reached
        elif reached == best and last == k - 1:
            last = k
    return (first + last) // 2, separation  # the middle of a gap between the classes


@compiled()
def judge(
    objective: Objective, class_margin: float, counts: Array, bins: Array
) -> tuple[Array, Array]:
    """Each candidate's fitness, and its decision point t. Both classes must have rows."""
    fitness, thresholds = np.empty(counts.shape[1]), np.empty(counts.shape[1])
    edges = np.zeros(BINS)
    for k in range(1, BINS):
        edges[k] = offset(float(k))
    below = np.zeros((2, BINS + 1))
    for candidate in range(counts.shape[1]):
        negatives = positives = 0
        for k in range(BINS):
            negatives += counts[0, candidate, k]
            positives += counts[1, candidate, k]
            below[0, k + 1], below[1, k + 1] = negatives, positives
        k, separation = _decision_edge(objective, class_margin, below, edges)
        tp, fp = positives - below[1, k], negatives - below[0, k]
        metric = value(objective, tp, fp, float(positives), float(negatives))
        fitness[candidate] = metric + TIE_BREAK * separation
        thresholds[candidate] = bins[0, candidate] + bins[1, candidate] * edges[k]
    return fitness, thresholds
