"""A trained label under the thresholds that its band has for another metric."""

from dataclasses import replace

import numpy as np

from labelfront.learners.result import LabelResult
from labelfront.learners.rethreshold import BROUGHT_ALONG
from labelfront.learners.shortlist.bands import Bands, against_threshold, of_label
from labelfront.learners.thresholded import (
    is_silent,
    silenced,
    unsilenced,
    without_threshold_state,
)
from labelfront.selection.params import Wish
from labelfront.selection.split import Split


def rebanded(result: LabelResult, bands: Bands, wish: Wish, split: Split) -> LabelResult:
    """It predicts as if it had been trained for `wish`, which `bands` serve."""
    ranking = (is_silent(result.fit) and unsilenced(result)) or result
    fit, listed, (slope, intercept) = ranking.fit, ranking.fit.shortlist, ranking.calibration
    assert listed
    parts, scores = split.by_part.of_row[listed.rows], listed.scores.astype(np.float64)
    if "offsets" in fit.arrays:
        scores += fit.arrays["offsets"][parts]
    logits, positives = slope * scores + intercept, len(result.label.positives)
    first_slope, first_intercept, thresholds = of_label(bands, positives - listed.positives)
    said = logits > first_slope * thresholds[parts] + first_intercept
    _, calibration, unmet, own = against_threshold(bands, positives, logits, said)
    fit = without_threshold_state(fit)
    bias = fit.predictor.bias - (calibration[1] - intercept) / slope
    fit = replace(
        fit,
        predictor=replace(fit.predictor, bias=bias),
        shortlist=replace(listed, scores=own),
        details={**fit.details, "wish": wish.asked},
        notices=[notice for notice in fit.notices if notice != BROUGHT_ALONG],
        calibration=calibration,
    )
    return result.with_fit(silenced(fit, result.label, forward=split.forward) if unmet else fit)
