"""The warnings that a job's table of decisions calls for."""

import numpy as np

from labelfront.decisions.table import MODEL, Table
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

_ROUNDING = 1e-4  # in log odds

NO_SIGNAL = Notice(
    code="no_signal",
    message="Held-out rows show no sign that the features predict the label: it has too few "
    "positives, or they look like any other row. It is predicted no more often than it occurs.",
)
PRECISION_UNMET = Notice(
    code="precision_unmet",
    message="Held-out rows cannot assure the minimum precision, so nothing is predicted.",
)
THRESHOLD_KEPT = Notice(
    code="threshold_kept",
    message="The held-out scores are too few for the threshold that was asked for, so the label "
    "keeps the one that it had.",
)
BANNED = Notice(
    code="banned",
    message="A banned label is never predicted, and so its rows count as missed in the metrics.",
)
IMPLIED = Notice(
    code="brought_along",
    message="A label is also predicted below the probability that it was given, wherever a label "
    "under it is. Give those the same probability to prevent that.",
)
RESELECTED = Notice(
    code="reselected",
    message="The member was picked by hand. Its threshold was set on the hold-out, and it may have "
    "been picked by its hold-out or test figures, so the job's metrics flatter it. Judge it on new "
    "rows.",
)
CONSTANT = Notice(
    code="constant_labels",
    message="A label with no positives, or no negatives, in training gets a constant predictor.",
)
UNCALIBRATED = Notice(
    code="uncalibrated",
    message="With no held-out rows, there are no validation metrics or calibrated probabilities.",
)


def notices(table: Table) -> dict[Notice, Array]:
    """The labels that each warning concerns, if it concerns any."""
    never = np.isinf(table.thresholds[:, MODEL])
    masks = {
        CONSTANT: table.constant,
        UNCALIBRATED: ~table.constant & (table.held_out == 0),
        NO_SIGNAL: ~table.signal & ~never,
        PRECISION_UNMET: never,
        THRESHOLD_KEPT: table.target_skipped,
        BANNED: table.banned,
        IMPLIED: _implied_below_target(table),
        RESELECTED: table.reselected,
    }
    return {notice: np.flatnonzero(mask) for notice, mask in masks.items() if mask.any()}


def _implied_below_target(table: Table) -> Array:
    """The parents that were given a probability, and have a descendant with a lower one."""
    below, above = table.setting.ancestors.T
    slopes, intercepts = table.calibration[:, MODEL].T
    thresholds = table.thresholds[:, MODEL]
    odds = np.where(slopes > 0, slopes * np.nan_to_num(thresholds) + intercepts, np.inf)
    parents = np.unique(above[odds[below] < odds[above] - _ROUNDING])
    mask = np.zeros(len(table), bool)
    mask[parents] = [bool(target and target.probability) for target in table.targets[parents]]
    return mask
