"""What exclusive classes add to a table: their offsets and, among hundreds, a temperature."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_expit

from labelfront.dataset.info import DatasetInfo
from labelfront.decisions.offsets import CANDIDATES, fit_offsets, rarity
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.rule import needs_threshold
from labelfront.decisions.table import Table
from labelfront.selection.objective import Objective
from labelfront.selection.params import MetricParams
from labelfront.splits.split import Split
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions

_LISTED_ROWS = 25  # held out, with which a class that lists few rows gets an offset of its own
# These bound the scale and the shift. A higher shift would take all likely classes to a probability
# of 1, and leave the offsets alone to decide.
_BOUNDS = (0.5, 5.0), (-10.0, 2.0)
_PRIOR_WEIGHT = 0.5  # This much weight draws the fit toward the calibration as it is.


def opposites(
    info: DatasetInfo, labels: Sequence[str], params: MetricParams
) -> tuple[str, str] | None:
    """The label to train and the one that follows from it, where the job has two classes.

    A promised precision needs a model of its own for each class.
    """
    if len(labels) != 2 or not info.reading.is_exclusive(labels):
        return None
    if needs_threshold(params) or 0 in info.label_counts:
        return None
    (_, rarer), (_, commoner) = sorted(zip(info.label_counts, info.labels, strict=True))
    return rarer, commoner


def fit_fold(table: Table, fold: int, rows: HeldOutRows) -> tuple[Sequence[float], Array]:
    """The fold's temperature and offsets, fitted on those of the rows that it may see."""
    split = table.setting.split
    seen = split.heldout_folds.take(rows.rows).seen_by(fold)
    rows = rows.take(np.flatnonzero(seen | ~rows.scored))
    table = replace(table, temperature=[(1.0, 0.0)])
    if not rows.is_dense and table.setting.complete:
        table = replace(table, temperature=[_temperature(table.decisions(fold), rows, split)])
    if not table.rule.fits_offsets:
        return table.temperature[0], np.zeros(len(table))
    return table.temperature[0], _offsets(table, table.decisions(fold), rows)


def _temperature(decisions: Decisions, rows: HeldOutRows, split: Split) -> list[float]:
    """The scale and shift of all log odds that make the rows' own classes likeliest.

    A band's sigmoid is fitted on its labels' best rows, and is too high for the many rows far below
    those. That is little for one class, but the sum over hundreds would swamp the right one.
    """
    rows = rows.take(np.flatnonzero(rows.scored & ((rows.truth > 0).sum(axis=1) == 1)))
    logits, floors = rows.logits(decisions)
    weights = _weights(split, rows)
    classes, owners = (rows.truth > 0).nonzero()[1], rows.owners
    right, listed = floors[classes], rows.raw.indices == classes[owners]
    right[owners[listed]] = logits[listed]

    def loss(change: Array) -> float:
        scale, shift = change
        sums = rows.probability_sums(scale * logits + shift, scale * floors + shift)
        likelihood = log_expit(scale * right + shift) - np.log(sum(sums))
        return float(_PRIOR_WEIGHT * ((scale - 1) ** 2 + shift**2) - (weights * likelihood).sum())

    from scipy.optimize import minimize  # It is slow to import, and only classes need it.

    return list(minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=_BOUNDS).x.tolist())


def _offsets(table: Table, decisions: Decisions, every: HeldOutRows) -> Array:
    """The offsets that serve the job's metric, or a class's own, best on these rows."""
    unknown = np.asarray((every.truth < 0).sum(axis=1)) > 0
    rows = every.take(np.flatnonzero(every.scored & ~unknown))
    counts, weights = np.asarray((rows.truth > 0).sum(axis=0)), _weights(table.setting.split, rows)
    totals = weights @ (rows.truth > 0)
    # Of hundreds of classes, most have no held-out row.
    rarities = rarity(
        totals if rows.is_dense else _weights(table.setting.split, every) @ (every.truth > 0)
    )
    candidates, logs = _candidates(decisions.calibration, rarities, rows)
    row, label = (rows.truth > 0).nonzero()
    right = np.zeros(candidates.shape, bool)
    np.logical_or.at(right, row, (candidates[row] == label[:, None]) & np.isfinite(logs[row]))
    listed = np.isfinite(logs[:, 0])
    objectives = {
        label: Objective.of(target.params)
        for label, target in enumerate(table.targets)
        if target and not needs_threshold(target)
    }
    return fit_offsets(
        Objective.of(table.setting.params),
        candidates[listed],
        logs[listed],
        right[listed],
        counts,
        objectives,
        rarities=rarities,
        weights=weights[listed],
        totals=totals,
        # Short lists hide the rows that a rare class would win wrongly under a high offset.
        least=1 if rows.is_dense else _LISTED_ROWS,
    )


def _weights(split: Split, rows: HeldOutRows) -> Array:
    return or_ones(split.weights_of(rows.rows), len(rows.rows)).astype(np.float64)


def _candidates(calibration: Array, rarities: Array, rows: HeldOutRows) -> tuple[Array, Array]:
    """Each row's likeliest classes, and their log probabilities, with −∞ to fill a row."""
    width = min(CANDIDATES, len(rarities))
    candidates = np.zeros((len(rows.rows), width), np.int64)
    logs = np.full(candidates.shape, -np.inf)
    # A rare class must be a candidate wherever its offset may let it win.
    lifted = calibration + np.outer(rarities / 2, [0, 1])
    ranking, first = Decisions(lifted, np.zeros(len(rarities), np.float32)), 0
    for chunk in rows.chunks():
        best = chunk.ranked(ranking, width)
        row = np.repeat(np.arange(len(chunk.rows)), np.diff(best.starts))
        rank = np.arange(len(row)) - best.starts[row]
        kept = rank < width
        cells, labels = (first + row[kept], rank[kept]), best.labels[kept]
        slopes, intercepts = calibration[labels].T
        candidates[cells], logs[cells] = labels, log_expit(slopes * best.scores[kept] + intercepts)
        first += len(chunk.rows)
    return candidates, logs
