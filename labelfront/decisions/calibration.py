"""Which sigmoids turn a label's scores into probabilities."""

import numpy as np

from labelfront.learners.columns import ResultColumns
from labelfront.selection.calibration import calibrate
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array

# With no held-out row to fit it on, a raw score of 1 has a probability of 0.88.
UNCALIBRATED = (2.0, 0.0)


def sigmoids(results: ResultColumns, split: Split, *, by_fold: bool) -> Array:
    """Each label's slope and intercept for each fold, if `by_fold`, and last the model's."""
    # A raw score of -1, where most rows lie, is no likelier than the label is common.
    log_odds, constant, given = results.log_odds, results.constant, results.cells("calibration")
    model = np.c_[np.maximum(UNCALIBRATED[0], -log_odds), np.full(len(results), UNCALIBRATED[1])]
    is_given, lists = np.array([each is not None for each in given]), results.listed.lengths > 0
    model[is_given] = np.reshape([each for each in given if each is not None], (-1, 2))
    model[constant] = np.outer(log_odds[constant], [0, 1]) + 0.0  # The slope must not be -0.0.
    for label in np.flatnonzero(lists & ~is_given & ~constant).tolist():
        weights = split.weights_of(results.listed.at(label))
        model[label] = calibrate(results.scores.at(label), results.truth.at(label), weights)
    if not by_fold:
        return np.asarray(model[:, None])
    folds = split.heldout_folds
    every: Array = model[:, None].repeat(folds.fits, axis=1)
    for label in np.flatnonzero(lists & (results.unlisted == 0)).tolist():
        scores, y = results.scores.at(label), results.truth.at(label)
        rows = results.listed.at(label)
        every[label, :-1] = [
            calibrate(scores[seen], y[seen], split.weights_of(rows[seen]))
            if seen.any()
            else UNCALIBRATED
            for seen in map(folds.take(rows).seen_by, range(folds.count))
        ]
    return every
