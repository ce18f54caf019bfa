"""Cross-fitting: each part of the held-out rows is scored by choices that were made without it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from labelfront_runtime.arrays import Array

CLEARANCE = 1e-3  # above the highest score, for a threshold that no row is to pass


@dataclass(frozen=True)
class Parts:
    """Held-out rows in `count` parts. Whatever is chosen on them is chosen `count + 1` times.

    Choice p scores part p, and sees the other parts, or only the earlier ones where parts go
    forward in time. The last choice sees them all, and is the model's own.
    """

    of_row: Array  # int8
    count: int
    forward: bool = False
    groups: Array | None = None  # each row's, where some rows are related

    @cached_property
    def sees(self) -> Array:
        """bool (choices, parts)."""
        shape = self.count + 1, self.count
        return np.tri(*shape, -1, dtype=bool) if self.forward else ~np.eye(*shape, dtype=bool)

    @property
    def choices(self) -> int:
        return self.count + 1

    def seen_by(self, choice: int) -> Array:
        """A mask over the rows."""
        return np.asarray(self.sees[choice].take(self.of_row))

    def take(self, rows: Array) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, of_row=self.of_row[rows], groups=groups)

    def own(self, scores: Array) -> Array:
        """From scores of (choices, rows), each row's under the choice that did not see it."""
        return np.asarray(scores[self.of_row, np.arange(len(self.of_row))])

    def class_counts(self, y: Array) -> Array:
        """The negatives and positives of each part, as (parts, 2)."""
        cells = np.bincount(2 * self.of_row + y, minlength=2 * self.count)
        return cells.reshape(-1, 2).astype(np.float64)


def just_above(score: float) -> float:
    return float(score) + CLEARANCE * max(1.0, abs(float(score)))
