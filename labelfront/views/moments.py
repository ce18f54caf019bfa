"""Per-column statistics of the number columns, gathered a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.counts import distinct

# Only non-zero cells are visited, in row order, so dense and CSR blocks give the same bits.
# Sums are taken around a column's first value, which a timestamp-sized offset cannot swamp.
COUNT, MISSING, FIRST, SUM, SQUARES, LOW, HIGH = range(7)


@dataclass(frozen=True)
class Moments:
    """One entry per column that has a non-zero value somewhere."""

    columns: Array
    fill: Array  # what stands in for a missing value
    mean: Array
    spread: Array  # the standard deviation after imputation; 0 for a constant
    size: Array  # the root mean square of the non-zero values
    density: Array  # the share of rows that are non-zero or missing
    binary: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class MomentSums:
    """A row of `sums` for each of the `columns` in which a value occurs."""

    rows: int
    columns: Array  # int64, ascending
    sums: Array

    @classmethod
    def of(cls, numbers: Matrix) -> "MomentSums":
        if isinstance(numbers, np.ndarray):
            columns, sums = np.arange(numbers.shape[1]), np.zeros((numbers.shape[1], 7))
            _add_dense(sums, _readonly(numbers, np.float64))
        else:
            columns, indices = np.arange(min(numbers.shape[1], numbers.nnz)), numbers.indices
            if len(columns) < numbers.shape[1]:
                columns, _, indices = distinct(indices.astype(np.int64))
            sums = np.zeros((len(columns), 7))
            _add_cells(sums, _readonly(indices, np.int32), _readonly(numbers.data, np.float64))
        used = sums[:, [COUNT, MISSING]].any(axis=1)
        return cls(numbers.shape[0], columns[used], sums[used])

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def merged(cls, parts: Sequence["MomentSums"]) -> "MomentSums":
        columns = np.unique(np.concatenate([part.columns for part in parts]))
        sums = np.zeros((len(columns), 7))
        sums[:, LOW], sums[:, HIGH] = np.inf, -np.inf
        for part in parts:
            sums[np.searchsorted(columns, part.columns), MISSING] += part.sums[:, MISSING]
            valued = part.sums[:, COUNT] > 0
            indices = np.searchsorted(columns, part.columns[valued])
            count, _, first, total, squares, low, high = part.sums[valued].T
            running = sums[indices]
            running[:, FIRST] = np.where(running[:, COUNT] > 0, running[:, FIRST], first)
            shift = first - running[:, FIRST]
            running[:, COUNT] += count
            running[:, SUM] += total + count * shift
            running[:, SQUARES] += squares + shift * (2 * total + count * shift)
            running[:, LOW], running[:, HIGH] = (
                np.fmin(running[:, LOW], low),
                np.fmax(running[:, HIGH], high),
            )
            sums[indices] = running
        return cls(sum(part.rows for part in parts), columns, sums)

    def without(self, column: int | None) -> "MomentSums":
        kept = self.columns != column
        return MomentSums(self.rows, self.columns[kept], self.sums[kept])

    @np.errstate(over="ignore", invalid="ignore")
    def finish(self) -> Moments:
        valued = self.sums[:, COUNT] > 0
        count, missing, first, total, squares, low, high = self.sums[valued].T
        # One value or none, as a column of tick boxes has: the mean would leave a constant.
        ticks = (low == high) & (count + missing == self.rows)
        missing = np.where(ticks, 0, missing)
        known = self.rows - missing
        centre = first + total / count
        centre = np.where(np.isfinite(centre), centre, low / 2 + high / 2)
        within = np.maximum(squares - total * (total / count), 0)
        between = np.abs(centre) * np.sqrt(count * (known - count) / known)
        spread = np.hypot(np.sqrt(within), between) / np.sqrt(self.rows)
        size = np.hypot(centre, np.sqrt(within / count))
        # Where squares overflow or underflow, the range stands in.
        reach = np.where(count < known, np.maximum(high, -low) / 2, high / 2 - low / 2)
        mean = centre * (count / known)
        return Moments(
            columns=self.columns[valued],
            fill=np.where(ticks & (count < known), 0, mean),
            mean=mean,
            spread=np.where(np.isfinite(spread) & (spread > 0), spread, reach),
            size=np.where(np.isfinite(size) & (size > 0), size, np.maximum(high, -low)),
            density=(count + missing) / max(self.rows, 1),
            binary=(low == 1) & (high == 1),
            low=np.where(count < known, np.minimum(low, 0), low),
            high=np.where(count < known, np.maximum(high, 0), high),
        )


def _readonly(array: Array, dtype: type) -> Array:
    view: Array = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


@compiled(inline="always")
def _add(sums: Array, column: int, value: float) -> None:
    if np.isnan(value):
        sums[column, MISSING] += 1
    elif value != 0:
        if sums[column, COUNT] == 0:
            sums[column, FIRST] = sums[column, LOW] = sums[column, HIGH] = value
        shifted = value - sums[column, FIRST]
        sums[column, COUNT] += 1
        sums[column, SUM] += shifted
        sums[column, SQUARES] += shifted * shifted
        sums[column, LOW] = min(sums[column, LOW], value)
        sums[column, HIGH] = max(sums[column, HIGH], value)


@compiled()
def _add_dense(sums: Array, numbers: Array) -> None:
    for row in range(numbers.shape[0]):
        for column in range(numbers.shape[1]):
            _add(sums, column, numbers[row, column])


@compiled()
def _add_cells(sums: Array, columns: Array, values: Array) -> None:
    for k in range(len(values)):
        _add(sums, columns[k], values[k])
