"""The user's metric as a function of the confusion counts, and how much a label may predict."""

from typing import NamedTuple, Self, get_args

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.params import Metric, MetricParams
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array

F1, FBETA, MCC, ACCURACY, BALANCED_ACCURACY, RECALL_AT_PRECISION = range(6)
Z_95 = 1.6448536269514722  # the normal quantile of a one-sided 95% bound
MICRO_WEIGHT = 0.5  # Micro-F1 has this weight, and macro-F1 a weight of 1.

FEW_POSITIVES = 5  # With fewer positives, a low threshold that catches one is most likely luck.
_FALSE_PER_POSITIVE = 2.0  # the false positives that such a label may have, for each positive
# Any other label may be predicted on _ROWS_PER_POSITIVE rows for each positive. It gets further
# rows only if they hold _RICHER times their share of its positives, by _DEVIATIONS deviations.
_ROWS_PER_POSITIVE, _RICHER, _DEVIATIONS = 6.0, 2.0, 3.0


class Objective(NamedTuple):
    """A metric in the form that compiled code takes."""

    metric: int
    beta: float
    min_precision: float

    @classmethod
    def of(cls, params: MetricParams) -> Self:
        return cls(get_args(Metric).index(params.metric), params.beta, params.min_precision)

    @property
    def is_promise(self) -> bool:
        return self.metric == RECALL_AT_PRECISION

    @property
    def is_f1(self) -> bool:
        return self.metric == F1 or (self.metric == FBETA and self.beta == 1)


class Goal(NamedTuple):
    """The user's metric, and what a prediction adds to it beyond its own label."""

    objective: Objective
    micro_weights: Array  # for each fit, or one for all

    @classmethod
    def plain(cls, params: MetricParams) -> Self:
        return cls(Objective.of(params), np.zeros(1))

    def of_fit(self, fit: int) -> "Goal":
        return Goal(self.objective, self.micro_weights[[fit % len(self.micro_weights)]])


def goal_of(params: MetricParams, split: Split) -> Goal:
    """With `f1`, a prediction also counts for what it adds to a micro-F1 of about a half.

    A dataset's only label is left alone: its F1 is the micro-F1 already.
    """
    if params.metric != "f1" or not len(split.positives):
        return Goal.plain(params)
    if split.forward:
        positives = split.cv_folds.sees @ split.positives[:-1]
    else:
        positives = split.positives.sum(keepdims=True)
    return Goal(Objective.of(params), MICRO_WEIGHT / (2 * np.maximum(positives, 1.0)))


@compiled()
def precision_bound(tp: float, fp: float, z: float = Z_95) -> float:
    """Wilson's one-sided lower bound on the precision."""
    n = tp + fp
    if n <= 0:
        return 0.0
    return float((tp + z * z / 2 - z * np.sqrt(tp * fp / n + z * z / 4)) / (n + z * z))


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
        return tp / positives if precision_bound(tp, fp, Z_95) >= objective.min_precision else 0.0
    if objective.metric == MCC:
        # With a sliver of a row on one side, the quotient would magnify its rounding.
        spread = max(tp + fp, 1.0) * max(positives - tp + tn, 1.0) * positives * negatives
        return float((tp * tn - fp * (positives - tp)) / np.sqrt(spread)) if spread > 0 else 0.0
    weight = objective.beta**2 if objective.metric == FBETA else 1.0
    return (1 + weight) * tp / (weight * positives + tp + fp)


@compiled()
def values(objective: Objective, tp: Array, fp: Array, counts: Array) -> Array:
    """The metric for counts of (fits, candidates), given each fit's rows by class."""
    out = np.empty(tp.shape)
    for s in range(len(tp)):
        for c in range(tp.shape[1]):
            out[s, c] = value(objective, tp[s, c], fp[s, c], counts[s, 1], counts[s, 0])
    return out


@compiled()
def most_rows(
    objective: Objective, tp: Array, fp: Array, positives: float, negatives: float, signal: bool
) -> float:
    """The most rows that a label may be predicted on, given the counts above rising thresholds.

    Most metrics lose little, or gain, when a weak and rare label says yes to half of all rows.
    """
    if objective.metric == RECALL_AT_PRECISION:
        return np.inf
    if not signal and positives < negatives:
        return positives
    cuts = range(len(tp) - 1, -1, -1)
    if positives < FEW_POSITIVES:
        most = 0.0
        for cut in cuts:
            if fp[cut] <= _FALSE_PER_POSITIVE * positives:
                most = tp[cut] + fp[cut]
        return most
    most, rate = _ROWS_PER_POSITIVE * positives, positives / (positives + negatives)
    found = said = 0.0
    for cut in cuts:
        rows, more = tp[cut] + fp[cut], max(tp[cut] - found, 0.0)
        if rows <= _ROWS_PER_POSITIVE * positives:
            found, said = tp[cut], rows
        elif more - _DEVIATIONS * np.sqrt(more) > _RICHER * rate * (rows - said):
            most = rows
    return most
