"""A member's threshold, from few held-out rows and without following their noise."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.objective import ACCURACY, RECALL_AT_PRECISION, Objective, value
from labelfront_runtime.arrays import Array

# The best of many members and thresholds passes a 95% bound on precision by luck more often than
# one time in twenty. Counting each row for less widens the bound from 1.64 to 2.33 deviations.
_PROMISE_WEIGHT = 0.5


@compiled()
def _tune(objective: Objective, scores: Array, y: Array, curve: Array) -> tuple[float, float]:
    """The threshold and its metric, for scores in descending order. Infinity predicts nothing."""
    count, positives = len(y), 0.0
    for i in range(count):
        positives += y[i]
    promise = objective.metric == RECALL_AT_PRECISION
    weight = _PROMISE_WEIGHT if promise else 1.0
    totals = (weight * positives, weight * (count - positives))
    # A handful of positives is no reason to predict a label for every other row.
    most = min(count, int(positives * (2 + positives / 2)))

    tp, best, errors, at_zero, own = 0.0, -np.inf, 0.0, 0.0, 0
    for k in range(count + 1):  # the first k rows are predicted
        curve[k] = value(objective, weight * tp, weight * (k - tp), *totals)
        if k <= most and curve[k] > best:
            best, errors = curve[k], k + positives - 2 * tp
        if k == 0 or scores[k - 1] > 0:
            at_zero, own = curve[k], k
        if k < count:
            tp += y[k]

    # The noisier the ranking, the more neighbouring cuts are averaged.
    width = 0 if promise else int(np.sqrt(errors))
    window = (width + 1) * curve[0]
    for k in range(width):
        window += curve[min(k, count)]
    cut, best = 0, -np.inf
    for k in range(most + 1):
        window += curve[min(k + width, count)] - curve[max(k - width - 1, 0)]
        if window > best + 1e-9 and (k == 0 or k == count or scores[k] < scores[k - 1]):
            cut, best = k, window

    if promise and max(curve[cut], at_zero) <= 0:
        return np.inf, 0.0
    # The SVM's own boundary already aims at accuracy: leave it only on McNemar's evidence.
    needed = 2 * np.sqrt(abs(cut - own)) / count if objective.metric == ACCURACY else 0.0
    if curve[cut] - at_zero <= needed:
        return 0.0, at_zero
    above = scores[cut - 1] if cut > 0 else scores[0] + 1.0
    below = scores[cut] if cut < count else scores[count - 1] - 1.0
    return (above + below) / 2, curve[cut]


@compiled()
def _tune_without_each(
    objective: Objective, scores: Array, y: Array, part: Array, out: Array
) -> None:
    kept_scores, kept_y, curve = np.empty(len(y)), np.empty(len(y)), np.empty(len(y) + 1)
    for left_out in range(len(out)):
        count = 0
        for i in range(len(y)):
            if part[i] != left_out:
                kept_scores[count], kept_y[count] = scores[i], y[i]
                count += 1
        out[left_out, 0], out[left_out, 1] = _tune(
            objective, kept_scores[:count], kept_y[:count], curve
        )


def tune(objective: Objective, scores: Array, y: Array, part: Array, parts: int) -> Array:
    """Rows of (threshold, metric): row p leaves out part p, and the last leaves out nothing."""
    order = np.argsort(-scores)
    out = np.empty((parts + 1, 2))
    _tune_without_each(objective, scores[order], y[order].astype(np.float64), part[order], out)
    return out
