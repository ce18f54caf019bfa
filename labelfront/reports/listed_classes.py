"""The probabilities of classes that were trained on shortlists.

A band's calibration is fitted on its labels' best rows, and is too high for the many rows far
below those. That is little for one label, but the sum over hundreds of classes would swamp the
class that a row has. Here a class counts at its floor on every row that it does not list.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from labelfront.reports.heldout import HeldOut
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions, Ranked

# Of the scale and the shift. A higher shift takes all likely classes to 1, where offsets decide.
_BOUNDS = (0.5, 5.0), (-10.0, 2.0)
_PRIOR_WEIGHT = 0.5  # for leaving the calibration as it is


def sharpened(decisions: Decisions, rows: HeldOut) -> Decisions:
    """With all logits scaled and shifted alike, to make the rows' own classes likeliest."""
    rows = rows.take(np.flatnonzero(rows.scored & ((rows.truth > 0).sum(axis=1) == 1)))
    logits, floors = _logits(decisions, rows)
    own = (rows.truth > 0).nonzero()[1]
    owners, right = _owners(rows), floors[own]
    listed = rows.raw.indices == own[owners]
    right[owners[listed]] = logits[listed]

    def loss(change: Array) -> float:
        scale, shift = change
        sums = _sums(rows, scale * logits + shift, scale * floors + shift)
        likelihood = log_expit(scale * right + shift) - np.log(sum(sums))
        return float(_PRIOR_WEIGHT * ((scale - 1) ** 2 + shift**2) - likelihood.sum())

    scale, shift = minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=_BOUNDS).x
    return replace(decisions, calibration=scale * decisions.calibration + [0, shift])


def ranked(decisions: Decisions, rows: HeldOut) -> Ranked:
    """All that the rows list. Classes leave the unlisted ones their share of the probability."""
    found = decisions.decide_listed(rows.raw)
    if not (decisions.exclusive and decisions.complete):
        return found
    listed, others = _sums(rows, *_logits(decisions, rows))
    shares = (listed / (listed + others)).astype(np.float32).repeat(np.diff(found.starts))
    return found._replace(probabilities=shares * found.probabilities)


def _logits(decisions: Decisions, rows: HeldOut) -> tuple[Array, Array]:
    """Of the listed scores, and of each class's floor."""
    slopes, intercepts, labels = decisions.slopes, decisions.intercepts, rows.raw.indices
    return slopes[labels] * rows.raw.data + intercepts[labels], slopes * rows.floors + intercepts


def _owners(rows: HeldOut) -> Array:
    return np.repeat(np.arange(len(rows.rows)), np.diff(rows.raw.indptr))


def _sums(rows: HeldOut, logits: Array, floors: Array) -> tuple[Array, Array]:
    """Each row's probabilities, added up over its listed classes and over the others."""
    owners, count, low = _owners(rows), len(rows.rows), expit(floors)
    others = low.sum() - np.bincount(owners, low[rows.raw.indices], count)
    return np.bincount(owners, expit(logits), count), others.clip(min=np.finfo(float).tiny)
