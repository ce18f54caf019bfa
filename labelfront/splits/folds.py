"""Cross-fitting: each fold of the held-out rows is scored by a fit that did not see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from labelfront_runtime.arrays import Array


@dataclass(frozen=True)
class Folds:
    """Held-out rows in `count` folds. Whatever is tuned on them is fitted `count + 1` times.

    Fit f scores fold f. It sees the other folds, or only the earlier ones where folds go forward
    in time. The last fit sees them all, and is the one that the model keeps.
    """

    ids: Array  # int8: each row's fold
    count: int
    forward: bool = False
    groups: Array | None = None  # each row's group, where some rows are related
    weights: Array | None = None  # each row's, where they differ

    @cached_property
    def sees(self) -> Array:
        """Whether each fit sees each fold, as (fits, folds)."""
        shape = self.fits, self.count
        return np.tri(*shape, -1, dtype=bool) if self.forward else ~np.eye(*shape, dtype=bool)

    @property
    def fits(self) -> int:
        return self.count + 1

    def seen_by(self, fit: int) -> Array:
        """A mask of the rows that this fit sees."""
        return np.asarray(self.sees[fit].take(self.ids))

    def take(self, rows: Array) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, ids=self.ids[rows], groups=groups, weights=weights)

    def out_of_fold(self, scores: Array) -> Array:
        """From scores of (fits, rows), each row's score under the fit that left its fold out."""
        return np.asarray(scores[self.ids, np.arange(len(self.ids))])

    def class_counts(self, y: Array, weights: Array | None = None) -> Array:
        """The negatives and positives of each fold, or their total `weights`, as (folds, 2)."""
        cells = np.bincount(2 * self.ids + y, weights, 2 * self.count)
        return cells.reshape(-1, 2).astype(np.float64)
