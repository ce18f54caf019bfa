"""Which sigmoids turn a label's scores into probabilities."""

from labelfront.learners.result import LabelResult
from labelfront.selection.calibration import calibrate
from labelfront.splits.folds import Folds
from labelfront_runtime.arrays import Array

# With no held-out row to fit it on, a raw score of 1 has a probability of 0.88.
UNCALIBRATED = (2.0, 0.0)


def sigmoids(result: LabelResult, y: Array, folds: Folds | None) -> list[tuple[float, float]]:
    """A slope and an intercept for each of the folds, if any are given, and last the model's.

    `y` is the truth of the rows that the label's held-out scores list.
    """
    label, heldout = result.label, result.fit.heldout
    if label.constant:
        model = 0.0, label.log_odds
    elif result.fit.calibration:
        model = result.fit.calibration
    elif len(y):
        model = calibrate(heldout.scores, y)
    else:
        # A raw score of -1, where most rows lie, is no likelier than the label is common.
        model = max(UNCALIBRATED[0], -label.log_odds), UNCALIBRATED[1]
    if folds is None:
        return [model]
    if not (len(y) and heldout.lists_all):
        return [model] * folds.fits
    seen = map(folds.take(heldout.rows).seen_by, range(folds.count))
    by_fold = [calibrate(heldout.scores[s], y[s]) if s.any() else UNCALIBRATED for s in seen]
    return [*by_fold, model]
