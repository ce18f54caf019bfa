"""Which sigmoids turn a label's scores into probabilities."""

import numpy as np

from labelfront.learners.columns import ResultColumns
from labelfront.selection.calibration import calibrate
from labelfront.splits.folds import Folds
from labelfront_runtime.arrays import Array

# With no held-out row to fit it on, a raw score of 1 has a probability of 0.88.
UNCALIBRATED = (2.0, 0.0)


def sigmoids(results: ResultColumns, folds: Folds | None) -> Array:
    """Each label's slope and intercept for each fold, if any are given, and last the model's."""
    # A raw score of -1, where most rows lie, is no likelier than the label is common.
    log_odds, constant, given = results.log_odds, results.constant, results.cells("calibration")
    model = np.c_[np.maximum(UNCALIBRATED[0], -log_odds), np.full(len(results), UNCALIBRATED[1])]
    is_given, lists = np.array([each is not None for each in given]), results.listed.lengths > 0
    model[is_given] = np.reshape([each for each in given if each is not None], (-1, 2))
    model[constant] = np.outer(log_odds[constant], [0, 1]) + 0.0  # The slope must not be -0.0.
    for label in np.flatnonzero(lists & ~is_given & ~constant).tolist():
        model[label] = calibrate(results.scores.at(label), results.truth.at(label))
    if folds is None:
        return np.asarray(model[:, None])
    every: Array = model[:, None].repeat(folds.fits, axis=1)
    for label in np.flatnonzero(lists & (results.unlisted == 0)).tolist():
        scores, y = results.scores.at(label), results.truth.at(label)
        seen = map(folds.take(results.listed.at(label)).seen_by, range(folds.count))
        every[label, :-1] = [calibrate(scores[s], y[s]) if s.any() else UNCALIBRATED for s in seen]
    return every
