"""All labels' raw scores of preprocessed rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelfront_runtime.arrays import LARGEST_SCORE, Array, Matrix
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.views.trees import Forest
from labelfront_runtime.weights import Table

TILE = 1024  # the side of one piece of the kernel matrix
_CACHED_CELLS = 2**15  # Several passes over so many scores stay in the processor's cache.
# The constants of `compress`, with which -1 and 0 stay where they are.
FLOOR, KNEE, RISE, SLOPE, ORIGIN = -1.01, 0.1, 0.82, 0.33, -1.078


def compress(scores: Array) -> Array:
    """A rare label scores most rows about -1, and its odds grow fastest just above that. This
    increasing curve is steep there and flat later, so that one sigmoid fits all of its rows."""
    above = scores - np.float32(FLOOR)
    curved: Array = np.maximum(above, np.float32(0))
    curved /= curved + np.float32(KNEE)
    curved *= np.float32(RISE)
    above *= np.float32(SLOPE)
    curved += above
    curved += np.float32(ORIGIN)
    return curved


def expand(compressed: Array) -> Array:
    """The inverse of `compress`: a line below the floor, and the root of a quadratic above it."""
    rise = compressed - ORIGIN
    middle = rise - RISE - SLOPE * KNEE
    root = np.sqrt(middle**2 + 4 * SLOPE * KNEE * np.maximum(rise, 0))
    return np.asarray(FLOOR + np.where(rise > 0, (middle + root) / 2, rise) / SLOPE)


@dataclass(frozen=True)
class Expansions:
    """The kernel terms of the labels that share one kernel."""

    kernel: Kernel
    labels: Array
    support: Matrix  # all of the model's support vectors
    used: Array  # the places of those that these labels use
    coefficients: Matrix  # float64, used × labels: dense, or CSR where most are 0

    def scores(self, rows: Matrix) -> Array:
        total = np.zeros((rows.shape[0], len(self.labels)))
        for first in range(0, len(self.used), TILE):
            vectors = self.support[self.used[first : first + TILE]]
            coefficients = self.coefficients[first : first + TILE]
            for top in range(0, len(total), TILE):
                values = self.kernel(rows[top : top + TILE], vectors)
                total[top : top + TILE] += values @ coefficients
        return total


@dataclass(frozen=True)
class Scorer:
    """raw score = the median over the label's voters, or its bias, + its expansion + its trees

    The sum of a `compressed` label then goes through `compress`.
    """

    bias: Array  # per label
    voters: Array  # how many each label has; they are numbered label after label
    tables: Sequence[Table]
    expansions: Sequence[Expansions]
    opposite: int | None = None  # of two classes, the one that scores minus the other's
    forest: Forest | None = None
    compressed: Array | None = None  # bool per label

    def scores(self, rows: Matrix) -> Array:
        """float32, rows × labels."""
        parts = [table.scores(rows) for table in self.tables]
        if len(self.fixed):
            parts.append(np.broadcast_to(self.fixed_bias, (rows.shape[0], len(self.fixed))))
        linear = np.hstack(parts) if len(parts) > 1 or len(self.fixed) else parts[0]
        total = linear if self._in_order else linear.take(self.columns, axis=1, mode="wrap")
        if self.expansions or self.ensembles or self.forest:
            total = total.astype(np.float64)
        for labels, columns in self.ensembles:
            total[:, labels] = np.median(linear[:, columns], axis=2)
        for part in self.expansions:
            total[:, part.labels] += part.scores(rows)
        if self.forest:
            total[:, self.forest.labels] += self.forest.scores(rows)
        if self.opposite is not None:
            total[:, self.opposite] = -total[:, 1 - self.opposite]
        np.clip(total, -LARGEST_SCORE, LARGEST_SCORE, out=total)
        raw = np.asarray(total, np.float32)
        if self.compressed is not None:
            step, plain = 1 + _CACHED_CELLS // raw.shape[1], raw[:, self._plain]
            for rows in np.split(raw, range(step, len(raw), step)):
                rows[:] = compress(rows)
            raw[:, self._plain] = plain
        return raw

    @cached_property
    def fixed(self) -> Array:
        """The labels with no voter. Their columns follow those of the tables."""
        return np.flatnonzero(self.voters == 0)

    @cached_property
    def columns(self) -> Array:
        """The column of each label's first voter, or of its bias."""
        columns = np.empty(len(self.voters), np.int64)
        columns[self.fixed] = len(self._voter_columns) + np.arange(len(self.fixed))
        columns[self.voters > 0] = self._voter_columns[self._firsts[self.voters > 0]]
        return columns

    @cached_property
    def ensembles(self) -> list[tuple[Array, Array]]:
        """Labels with equally many voters, above one, and their columns as labels × voters."""
        ensembles = []
        for count in np.unique(self.voters[self.voters > 1]):
            labels = np.flatnonzero(self.voters == count)
            voters = self._firsts[labels, None] + np.arange(count)
            ensembles.append((labels, self._voter_columns[voters]))
        return ensembles

    @cached_property
    def _plain(self) -> Array:
        """The labels that are not compressed."""
        return np.flatnonzero(~np.asarray(self.compressed))

    @cached_property
    def fixed_bias(self) -> Array:
        """Single precision, unless more is added to it: one double would widen all columns."""
        return self.bias[self.fixed].astype("f8" if self.expansions or self.forest else "f4")

    @cached_property
    def _firsts(self) -> Array:
        return np.asarray(np.cumsum(self.voters) - self.voters)

    @cached_property
    def _voter_columns(self) -> Array:
        voters = np.concatenate([np.zeros(0, int), *(table.voters for table in self.tables)])
        return np.argsort(voters, kind="stable")

    @cached_property
    def _in_order(self) -> bool:
        return not self.ensembles and np.array_equal(self.columns, np.arange(len(self.columns)))
