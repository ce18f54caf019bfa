"""What a label would predict on the held-out rows, if its target were a probability."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import expit, logit

from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.table import MODEL, Table
from labelfront.decisions.targets import implied_rows, release_opposite
from labelfront.decisions.thresholds import with_implied
from labelfront.learners.result import LabelResult
from labelfront.reports.stored_scores import Cells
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


def by_scaled_probability(table: Table, cells: Cells, label: int, floor: float) -> dict[str, Array]:
    """The same for a class whose probability is scaled, and so depends on every class's score.

    `cells` are those of the `contenders`, and may lack probabilities up to `floor`.
    """
    least = np.zeros(len(table)) if table.least_probabilities is None else table.least_probabilities
    cells = cells._replace(probabilities=cells.probabilities.astype(np.float64))
    others = (cells.labels != label) & ~table.banned[cells.labels]
    rivals = cells.take(others & (cells.probabilities > least[cells.labels]))
    taken = np.ones(len(table.setting.split.folds))
    np.minimum.at(taken, rivals.rows, least[rivals.labels])
    cells = cells.take(cells.labels == label)
    chances = np.minimum(cells.probabilities, taken[cells.rows])
    points = curve_points(cells.truth, chances, table.held_out_positives[label])
    lowest = points.pop("score")
    below = _next_lower(chances, lowest, floor).clip(min=floor)
    points["probability"] = (lowest + below) / 2
    usable = (lowest - below > _ROUNDING * lowest) & (table.calibration[label, MODEL, 0] > 0)
    return {name: column[usable] for name, column in points.items()}


def contenders(table: Table, label: int) -> list[int]:
    """The class, and those that have a least probability and so may take a row from it."""
    least = table.least_probabilities
    return [label] if least is None else np.union1d(np.flatnonzero(least), label).tolist()


def listed_cells(table: Table, runs: Iterable[HeldOutRows], labels: list[int]) -> Cells:
    """The cells that these labels list, as the table decides them."""
    parts = [Cells(*(np.zeros(0, kind) for kind in (int, int, bool, float, float)))]
    for run in runs:
        run = run.take(np.flatnonzero(np.diff(run.raw[:, labels].indptr)))
        for indices, decisions in table.by_fold(run):
            fold = run.take(indices)
            ranked = fold.ranked(decisions, 0)
            owners = np.repeat(np.arange(len(indices)), np.diff(ranked.starts))
            truth = fold.truth[owners, ranked.labels]
            cells = Cells(
                fold.rows[owners], ranked.labels, truth > 0, ranked.scores, ranked.probabilities
            )
            parts.append(cells.take(np.isin(cells.labels, labels) & (truth >= 0)))
    return Cells(*map(np.concatenate, zip(*parts, strict=True)))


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
        if other != label and target and target.probability and not table.banned[other]:
            rows = table.passes(other, results[other])
            odds[rows] = np.minimum(odds[rows], logit(target.probability))
    return odds
