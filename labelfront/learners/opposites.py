"""Two labels that are each other's negation need one model."""

from dataclasses import replace

import numpy as np

from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront_runtime.arrays import Array

OPPOSITE = "opposite_of"  # among a fit's details
_LOWEST = -1e30  # a threshold that every score passes


def placeholder(trained: str, label: Label) -> LabelResult:
    """What is stored for the label that follows from the one that was trained."""
    nothing = Predictor(np.zeros(1)), HeldOutScores.none()
    return LabelResult(label, LabelFit(*nothing, details={OPPOSITE: trained}))


def is_opposite(result: LabelResult) -> bool:
    return OPPOSITE in result.fit.details


def opposite(trained: LabelResult, label: Label) -> LabelResult:
    """The other label's result. Its weights are for show: a model negates the first's raw score."""
    fit, predictor = trained.fit, trained.fit.predictor
    shared = {"views": fit.details["views"]} if "views" in fit.details else {}
    negated = LabelFit(
        Predictor(-predictor.bias, None if predictor.weights is None else -predictor.weights),
        replace(fit.heldout, scores=-fit.heldout.scores),
        None if fit.thresholds is None else mirrored(fit.thresholds),
        calibration=fit.calibration and (fit.calibration[0], -fit.calibration[1]),
        details={OPPOSITE: trained.name, **shared},
    )
    return LabelResult(label, negated)


def mirrored(thresholds: Array) -> Array:
    """The thresholds that negated scores pass exactly where the scores do not pass these."""
    negated = np.maximum(-thresholds.astype(np.float32), np.float32(_LOWEST))
    return np.asarray(np.nextafter(negated, np.float32(-np.inf)))
