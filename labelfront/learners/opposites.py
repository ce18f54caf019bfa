"""Two classes need one model: the commoner class is whatever the rarer one is not."""

from collections.abc import Sequence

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
    fit, (slope, intercept) = trained.fit, trained.calibration
    weights = fit.predictor.weights
    predictor = Predictor(-fit.predictor.bias, None if weights is None else -weights)
    shares = {"views": fit.details["views"]} if "views" in fit.details else {}
    mirrored = LabelFit(predictor, np.negative(fit.heldout), {_OPPOSITE: trained.name} | shares)
    return LabelResult(label, mirrored, (slope, -intercept))


def is_opposite(result: LabelResult) -> bool:
    return _OPPOSITE in result.fit.details
