"""What a label would predict on the held-out rows, if its target were a probability."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from labelfront.decisions.table import Table
from labelfront.decisions.targets import implied_rows, release_opposite
from labelfront.decisions.thresholds import with_implied
from labelfront.learners.result import LabelResult
from labelfront.reports.ranking import BEST_LABELS
from labelfront.reports.stored_scores import ValidationScores
from labelfront.selection.confusion import curve_points
from labelfront_runtime.arrays import Array

_ROUNDING = 2**-21  # more than the relative error of a threshold in single precision
_LEAST, _MOST = logit([1e-9, 1 - 1e-9])


def by_probability(table: Table, results: Sequence[LabelResult], label: int) -> dict[str, Array]:
    """`curve_points` with the `probability` of each. Saving that gives exactly those figures.

    This is for a label whose probability follows from its raw score alone.
    """
    result, calibration = results[label], table.calibration[label]
    implied = implied_rows(table, results, label)
    heldout = with_implied(result.label, result.fit.heldout, implied)
    folds = table.setting.split.heldout_folds.ids[heldout.rows]
    slopes, intercepts = calibration[folds % len(calibration)].T
    # Each row is predicted for as long as the target's log odds are below these.
    odds = np.where(slopes > 0, slopes * heldout.scores + intercepts, -np.inf)
    odds = np.minimum(odds, _rivals(table, results, label)[heldout.rows])
    odds[np.isin(heldout.rows, implied)] = np.inf
    odds = odds.clip(_LEAST, _MOST)
    points = curve_points(result.label.truth(heldout.rows), odds, table.held_out_positives[label])
    lowest = points.pop("score")
    below = _next_lower(odds, lowest, odds.min(initial=_MOST) - 0.01)
    room = _ROUNDING * (_MOST + np.abs(calibration[:, 1]).max())
    usable = (lowest - below > room) & (lowest > _LEAST) & (calibration[-1, 0] > 0)
    points["probability"] = expit((lowest + below) / 2)
    return {name: column[usable] for name, column in points.items()}


def by_scaled_probability(table: Table, file: ValidationScores, label: int) -> dict[str, Array]:
    """The same for a class whose probability is scaled, and so depends on every class's score."""
    least = np.zeros(len(table)) if table.least_probabilities is None else table.least_probabilities
    cells = file.of_labels(np.union1d(np.flatnonzero(least), label).tolist())
    cells = cells._replace(probabilities=cells.probabilities.astype(np.float64))
    rivals = cells.take((cells.labels != label) & (cells.probabilities > least[cells.labels]))
    taken = np.ones(len(table.setting.split.folds))
    np.minimum.at(taken, rivals.rows, least[rivals.labels])
    cells = cells.take(cells.labels == label)
    chances = np.minimum(cells.probabilities, taken[cells.rows])
    points = curve_points(cells.truth, chances, table.held_out_positives[label])
    # A class that is not among a row's best has at most this probability, and may not be listed.
    floor = 1 / (BEST_LABELS + 1) if file.lists_best else 0
    lowest = points.pop("score")
    below = _next_lower(chances, lowest, floor).clip(min=floor)
    points["probability"] = (lowest + below) / 2
    return {name: column[lowest - below > _ROUNDING * lowest] for name, column in points.items()}


def _next_lower(values: Array, cuts: Array, floor: float) -> Array:
    """A target must lie between a point's row and the next lower one, with room for rounding."""
    distinct = np.unique(values)
    return np.asarray(np.append(floor, distinct)[np.searchsorted(distinct, cuts)])


def _rivals(table: Table, results: Sequence[LabelResult], label: int) -> Array:
    """For each row, the log odds of the lowest probability at which another class takes it.

    Of the classes that pass their thresholds, the one with the lowest probability gets the row.
    """
    odds = np.full(len(table.setting.split.folds), np.inf)
    if not table.setting.exclusive:
        return odds
    table = table.copy()
    release_opposite(table, label)
    for other, target in enumerate(table.targets):
        if other != label and target and target.probability:
            rows = table.passes(other, results[other])
            odds[rows] = np.minimum(odds[rows], logit(target.probability))
    return odds
