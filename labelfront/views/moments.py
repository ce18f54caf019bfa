"""Per-column statistics of the number columns, gathered a block at a time."""

from dataclasses import dataclass

import numpy as np

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array, Matrix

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
    negative: Array


class MomentSums:
    def __init__(self, width: int) -> None:
        self._sums = np.zeros((width, 7))  # pages of columns that never occur are never touched
        self._rows = 0

    def add(self, numbers: Matrix) -> None:
        self._rows += numbers.shape[0]
        if isinstance(numbers, np.ndarray):
            _add_dense(self._sums, _readonly(numbers, np.float64))
        else:
            columns = _readonly(numbers.indices, np.int32)
            _add_cells(self._sums, columns, _readonly(numbers.data, np.float64))

    def forget(self, column: int) -> None:
        self._sums[column] = 0

    @np.errstate(over="ignore", invalid="ignore")
    def finish(self) -> Moments:
        columns = np.flatnonzero(self._sums[:, COUNT])
        count, missing, first, total, squares, low, high = self._sums[columns].T
        # One value or none, as a column of tick boxes has: the mean would leave a constant.
        ticks = (low == high) & (count + missing == self._rows)
        missing = np.where(ticks, 0, missing)
        known = self._rows - missing
        centre = first + total / count
        centre = np.where(np.isfinite(centre), centre, low / 2 + high / 2)
        within = np.maximum(squares - total * (total / count), 0)
        between = np.abs(centre) * np.sqrt(count * (known - count) / known)
        spread = np.hypot(np.sqrt(within), between) / np.sqrt(self._rows)
        size = np.hypot(centre, np.sqrt(within / count))
        # Where squares overflow or underflow, the range stands in.
        reach = np.where(count < known, np.maximum(high, -low) / 2, high / 2 - low / 2)
        mean = centre * (count / known)
        return Moments(
            columns=columns,
            fill=np.where(ticks & (count < known), 0, mean),
            mean=mean,
            spread=np.where(np.isfinite(spread) & (spread > 0), spread, reach),
            size=np.where(np.isfinite(size) & (size > 0), size, np.maximum(high, -low)),
            density=(count + missing) / max(self._rows, 1),
            binary=(low == 1) & (high == 1),
            negative=low < 0,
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
