"""The user's metric as a function of the confusion counts, and the threshold that is best by it."""

from typing import NamedTuple, Self, get_args

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.params import Metric, MetricParams
from labelfront_runtime.arrays import Array

F1, FBETA, MCC, ACCURACY, BALANCED_ACCURACY, RECALL_AT_PRECISION = range(6)
Z_95 = 1.6448536269514722  # the normal quantile of a one-sided 95% bound


class Objective(NamedTuple):
    """A metric in the form that compiled code takes."""

    metric: int
    beta: float
    min_precision: float

    @classmethod
    def of(cls, params: MetricParams) -> Self:
        return cls(get_args(Metric).index(params.metric), params.beta, params.min_precision)


@compiled()
def precision_bound(tp: float, fp: float) -> float:
    """Wilson's one-sided 95% lower bound on the precision."""
    n = tp + fp
    if n <= 0:
        return 0.0
    z2 = Z_95 * Z_95
    return float((tp + z2 / 2 - Z_95 * np.sqrt(tp * fp / n + z2 / 4)) / (n + z2))


@compiled()
def value(objective: Objective, tp: float, fp: float, positives: float, negatives: float) -> float:
    """The metric, with 0/0 as 0. Counts may be fractional."""
    tn = negatives - fp
    if objective.metric == ACCURACY:
        return (tp + tn) / max(positives + negatives, 1.0)
    if objective.metric == BALANCED_ACCURACY:
        return 0.5 * (tp / max(positives, 1.0) + tn / max(negatives, 1.0))
    if tp <= 0 and objective.metric != MCC:
        return 0.0
    if objective.metric == RECALL_AT_PRECISION:
        return tp / positives if precision_bound(tp, fp) >= objective.min_precision else 0.0
    if objective.metric == MCC:
        spread = (tp + fp) * (positives - tp + tn) * positives * negatives
        return float((tp * tn - fp * (positives - tp)) / np.sqrt(spread)) if spread > 0 else 0.0
    weight = objective.beta**2 if objective.metric == FBETA else 1.0
    return (1 + weight) * tp / (weight * positives + tp + fp)


@compiled()
def _best_cut(objective: Objective, scores: Array, y: Array) -> tuple[float, float]:
    positives = float(y.sum())
    negatives = len(y) - positives
    threshold, best = np.inf, value(objective, 0.0, 0.0, positives, negatives)
    tp = 0.0
    for i in range(len(y)):
        tp += y[i]
        below = scores[i + 1] if i + 1 < len(y) else scores[i] - 1.0
        if below < scores[i]:
            reached = value(objective, tp, i + 1 - tp, positives, negatives)
            if reached > best:
                threshold, best = 0.5 * (scores[i] + below), reached
    return threshold, best


def best_threshold(objective: Objective, scores: Array, y: Array) -> tuple[float, float]:
    """The threshold with the best metric on 0/1 rows `y`, and that metric.

    The threshold is infinite where predicting nothing is as good as anything.
    """
    order = np.argsort(-scores, kind="stable")
    return _best_cut(objective, scores[order].astype(np.float64), y[order].astype(np.int8))
