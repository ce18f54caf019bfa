"""Two classes need one model: the commoner class is whatever the rarer one is not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.base import Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront.selection.params import MetricParams

_OPPOSITE = "opposite_of"


def opposites(
    info: DatasetInfo, labels: Sequence[str], params: MetricParams
) -> tuple[str, str] | None:
    """The label to train and the one that follows from it, where the job has such a pair.

    A promised precision needs a threshold of its own for each class.
    """
    if len(labels) != 2 or not info.reading.is_exclusive(labels):
        return None
    if params.metric == "recall_at_precision" or 0 in info.label_counts:
        return None
    (_, rarer), (_, commoner) = sorted(zip(info.label_counts, info.labels, strict=True))
    return rarer, commoner


def opposite(trained: LabelResult, label: Label) -> LabelResult:
    """The other class's result. Its weights are for show: a model negates the first's score."""
    result = negation(trained, label)
    predictor = replace(result.fit.predictor, expansion=None, trees=None)
    details = {_OPPOSITE: trained.name, **result.fit.details}
    return replace(result, fit=LabelFit(predictor, result.fit.heldout, details))


def negation(trained: LabelResult, label: Label) -> LabelResult:
    """The other class's result with a model of its own, whose threshold can then move alone."""
    fit, own, (slope, intercept) = trained.fit, trained.fit.predictor, trained.calibration
    predictor = Predictor(
        -own.bias,
        None if own.weights is None else -own.weights,
        own.expansion and replace(own.expansion, coefficients=-own.expansion.coefficients),
        own.trees and own.trees.times(-1),
    )
    shares = {"views": fit.details["views"]} if "views" in fit.details else {}
    offsets = {"offsets": -fit.arrays["offsets"]} if "offsets" in fit.arrays else {}
    mirrored = LabelFit(predictor, np.negative(fit.heldout), shares, offsets)
    return LabelResult(label, mirrored, (slope, -intercept))


def is_opposite(result: LabelResult) -> bool:
    return _OPPOSITE in result.fit.details
