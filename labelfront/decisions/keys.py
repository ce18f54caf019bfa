"""What a label learns from a key: an offset for each value, and thresholds for rows that have one.

Those rows need thresholds of their own, since the label is easier to tell on them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from labelfront.decisions.table import MODEL, Table
from labelfront.decisions.thresholds import for_metric, settled
from labelfront.learners.base import HeldOutScores
from labelfront.learners.opposites import mirrored
from labelfront.learners.result import LabelResult
from labelfront.selection.key_offsets import fit_key
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array
from labelfront_runtime.keys import MISSING_KEY


class KeyValues(NamedTuple):
    hashes: Array  # of the different values, ascending
    row_values: Array  # each training row's index among them, or -1

    @classmethod
    def of(cls, split: Split) -> "list[KeyValues]":
        """The values of each of the split's keys."""
        values = []
        for hashes in split.keys:
            distinct, row_values = np.unique(hashes, return_inverse=True)
            values.append(cls(distinct, np.where(hashes == MISSING_KEY, -1, row_values)))
        return values

    @property
    def seen(self) -> Array:
        """For each training row, whether another row has the same value."""
        counts = np.bincount(self.row_values[self.row_values >= 0], minlength=len(self.hashes))
        return np.asarray(np.append(counts > 1, False)[self.row_values])


class Learned(NamedTuple):
    label: int
    key: int  # among the split's
    offsets: Array  # for each of the key's values, or NaN
    heldout: Array  # for each training row, fitted without it, or NaN
    thresholds: Array  # on the log odds: one for each fold, and last the model's


def learn_keys(
    table: Table, keys: Sequence[KeyValues], first: int, results: Sequence[LabelResult]
) -> list[Learned]:
    """The offsets of each label that a key helps.

    The `results` are those of the labels from `first` on.
    """
    learned = [each for i, r in enumerate(results, first) for each in _learn(table, keys, i, r)]
    if table.shares_threshold and table.opposite.any() and len(learned) == 2:
        follower = learned[1 - table.leader]
        follower.thresholds[:] = mirrored(learned[table.leader].thresholds)
    return learned


def _learn(
    table: Table, keys: Sequence[KeyValues], label: int, result: LabelResult
) -> Iterator[Learned]:
    """From the key that tells most, since nested keys would count the same thing twice."""
    split, heldout = table.setting.split, result.fit.heldout
    if not (len(heldout.rows) and heldout.lists_all):
        return
    y, folds = result.label.truth(heldout.rows), split.heldout_folds.take(heldout.rows)
    slope, intercept = table.calibration[label, MODEL]
    logits = slope * heldout.scores.astype(np.float64) + intercept
    fits = {
        index: fit
        for index, key in enumerate(keys)
        if (fit := fit_key(key.row_values[heldout.rows], len(key.hashes), logits, y, folds))
    }
    if not fits:
        return
    best = max(fits, key=lambda index: fits[index].evidence)
    by_row = np.full(result.label.rows, np.nan, np.float32)
    by_row[heldout.rows] = fits[best].heldout
    # Each row is judged as validation judges it: by its fold's sigmoid, if the fold has one.
    slopes, intercepts = table.calibration[label, folds.ids % table.calibration.shape[1]].T
    odds = slopes * heldout.scores + intercepts + by_row[heldout.rows]
    known = ~np.isnan(odds)
    if not known.any():
        return
    target = table.targets[label]
    if target and target.probability is not None:
        thresholds = settled(np.full(1, logit(target.probability)), split)
    else:
        scores = HeldOutScores(heldout.rows[known], odds[known].astype(np.float32))
        params = target.params if target else table.setting.params
        thresholds = for_metric(result.label, scores, split, params)[0]
    yield Learned(label, best, fits[best].offsets, by_row, thresholds)
