"""What a key such as `store_id` adds to a label's log odds: a random intercept for each value.

The offsets are taken to be normal around 0, with the spread that explains the held-out rows best.
A value's offset is its posterior mean, so it is shrunk toward 0 the more, the fewer rows it has.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from labelfront.splits.folds import Folds
from labelfront.splits.split import LEAST_KEY_ROWS
from labelfront.splits.weights import or_ones, typical_weight
from labelfront_runtime.arrays import Array

LEAST_EVIDENCE = 5.0  # chance reaches it for at most one label in exp(5), about 150
_SPREADS = np.array([0.25, 0.5, 1.0, 2.0, 4.0])
# The offsets at which posteriors are evaluated. They lie closest where most offsets are.
_GRID = np.sinh(np.linspace(-3, 3, 41))
_SUREST = 15.0  # the largest log odds that a held-out score is believed
_HEAVIEST = 10.0  # With a higher weight, leaving a row out could overflow.


class KeyFit(NamedTuple):
    offsets: Array  # float32 for each value, and NaN where it has too few rows
    heldout: Array  # for each row, its value's offset as fitted without the row, or NaN
    evidence: float  # the log of how much likelier the labels are with offsets than without


def fit_key(values: Array, count: int, logits: Array, y: Array, folds: Folds) -> KeyFit | None:
    """Fit an offset for each of a key's values, or return None if the key does not help.

    The arrays cover the rows that have held-out log odds. `values` number each row's value from 0
    to below `count`, or are -1. Where `folds` go forward in time, a row's held-out offset comes
    from earlier folds alone.
    """
    kept = np.bincount(values[values >= 0], minlength=count) >= LEAST_KEY_ROWS
    rows = np.flatnonzero(np.append(kept, False)[values])
    heldout = np.full(len(values), np.nan)
    row_weights = or_ones(folds.weights, len(y))[rows]
    likelihood = _Likelihood(
        values[rows],
        logits[rows].clip(-_SUREST, _SUREST),
        2.0 * y[rows] - 1,
        np.minimum(row_weights / typical_weight(row_weights), _HEAVIEST),
    )
    by_value = likelihood.by_value(count)
    priors = _log_priors()
    evidence = np.array([logsumexp(by_value + prior, axis=1).sum() for prior in priors])
    if evidence.max() < LEAST_EVIDENCE:
        return None
    prior = priors[evidence.argmax()]
    weights = _weights(by_value + prior)
    if folds.forward:
        for fold in range(1, folds.count):
            earlier, current = folds.ids[rows] < fold, folds.ids[rows] == fold
            offsets = _means(_weights(likelihood.take(earlier).by_value(count) + prior))
            heldout[rows[current]] = offsets[likelihood.values[current]]
    else:
        heldout[rows] = _without_own_row(weights, likelihood)
    offsets = np.where(kept, _means(weights), np.nan).astype(np.float32)
    return KeyFit(offsets, heldout, float(evidence.max()))


class _Likelihood(NamedTuple):
    """The log of how much likelier the rows' labels are with an offset than without."""

    values: Array
    logits: Array
    signs: Array  # 1 for a positive, and -1 for a negative
    weights: Array

    def take(self, rows: Array) -> "_Likelihood":
        return _Likelihood(*(array[rows] for array in self))

    def by_row(self, offset: float) -> Array:
        return np.asarray(self.weights * log_expit(self.signs * (self.logits + offset)))

    def by_value(self, count: int) -> Array:
        """Values × `_GRID`."""
        without = self.by_row(0.0)
        sums = [np.bincount(self.values, self.by_row(each) - without, count) for each in _GRID]
        return np.column_stack(sums)


def _log_priors() -> Array:
    """`_SPREADS` × `_GRID`."""
    logs = np.log(np.gradient(_GRID)) - (_GRID / _SPREADS[:, None]) ** 2 / 2
    return np.asarray(logs - logsumexp(logs, axis=1, keepdims=True))


def _weights(logs: Array) -> Array:
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))


def _means(weights: Array) -> Array:
    return np.asarray((weights * _GRID).sum(axis=1) / weights.sum(axis=1))


def _without_own_row(weights: Array, likelihood: _Likelihood) -> Array:
    """Dividing a value's posterior by one row's likelihood leaves that row out exactly."""
    total, weighted = np.zeros((2, len(likelihood.values)))
    for offset, by_value in zip(_GRID, weights.T, strict=True):
        weight = by_value[likelihood.values] * np.exp(-likelihood.by_row(offset))
        total += weight
        weighted += weight * offset
    return np.asarray(weighted / total)
