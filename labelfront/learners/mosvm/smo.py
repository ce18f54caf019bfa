"""The compiled steps of sequential minimal optimisation.

Everything is in terms of β = αy, which lies between `low` and `low + 1`, and of the dual's slope
along each βᵢ, λyᵢ − (Kβ)ᵢ with λ = 1/C. A step raises one β and lowers another as much, so that
Σβ stays 0.
"""

import numpy as np

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array

MAX_WORKING_SET = 2048
_INDEX_BITS = MAX_WORKING_SET - 1  # the low bits of a key, which hold a row's index
_BARRED = np.float32(1e9)
_FAST = {"nsz", "arcp", "contract", "reassoc", "nnan", "ninf"}


@compiled()
def violations(slope: Array, beta: Array, low: Array, rising: Array, falling: Array) -> float:
    """The duality gap, from slopes that are measured from the intercept.

    Fills in how much each β gains by rising and by falling, with −∞ where its bound forbids it.
    """
    gap = 0.0
    for i in range(len(slope)):
        above, below = low[i] + 1.0 - beta[i], beta[i] - low[i]
        rising[i] = slope[i] if above > 0 else -np.inf
        falling[i] = -slope[i] if below > 0 else -np.inf
        gap += max(above * slope[i], -below * slope[i])
    return gap


@compiled(inline="always")
def _key(value: np.float32, index: int) -> np.int32:
    """An integer that orders as `value` does. Its maximum vectorises, and an argmax does not."""
    bits = np.float32(value).view(np.int32)
    ordered = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
    return np.int32((ordered & ~_INDEX_BITS) | np.int32(index))


@compiled(fastmath=_FAST)
def _steepest(slope: Array, bar: Array, first: Array, second: Array, step: np.float32) -> int:
    """Take the last step's effect off the slopes, and find the row that gains most by rising."""
    best = np.int32(-(2**31))
    for k in range(len(slope)):
        slope[k] -= step * (first[k] - second[k])
        best = max(best, _key(slope[k] - bar[k], k))
    return int(best & _INDEX_BITS)


@compiled(fastmath=_FAST)
def _partner(slope: Array, bar: Array, diagonal: Array, row: Array, i: int) -> tuple[int, float]:
    """The row to lower against i, by Fan, Chen and Lin's second-order rule, and the violation."""
    best, widest = np.int32(0), np.int32(0)
    top, diagonal_i = slope[i], diagonal[i]
    for k in range(len(slope)):
        rise = max(top - slope[k] - bar[k], np.float32(0))
        curvature = max(diagonal_i + diagonal[k] - row[k] - row[k], np.float32(1e-7))
        best = max(best, _key(rise * rise / curvature, k))
        widest = max(widest, np.float32(rise).view(np.int32))
    return int(best & _INDEX_BITS), float(np.int32(widest).view(np.float32))


@compiled()
def _fetch(gram: Array, rows: Array, i: int, scale: np.float32, out: Array) -> None:
    source = gram[rows[i]]
    for k in range(len(rows)):
        out[k] = source[np.uint32(rows[k])] * scale


@compiled()
def smo(
    gram: Array, rows: Array, slope: Array, beta: Array, low: Array, shrink: float, steps: int
) -> int:
    """Improve `beta` in place on the working set `rows` of `gram`, and return the steps taken.

    Stops once the worst violation is `shrink` times what it was. The arithmetic is float32, scaled
    to the violation and the kernel; the caller measures the slopes afresh in float64 each time.
    """
    size = len(rows)
    unit, largest = 1e-300, 1e-30
    for k in range(size):
        unit = max(unit, abs(slope[k]))
        largest = max(largest, gram[rows[k], rows[k]])
    work = np.empty((size + 4, size), np.float32)  # rows of the kernel, fetched when first used
    fetched = np.zeros(size, np.bool_)
    slopes, diagonal, no_rise, no_fall = work[size], work[size + 1], work[size + 2], work[size + 3]
    scale = np.float32(1 / largest)
    for k in range(size):
        slopes[k] = slope[k] / unit
        diagonal[k] = gram[rows[k], rows[k]] * scale
        no_rise[k] = _BARRED * (beta[k] >= low[k] + 1)
        no_fall[k] = _BARRED * (beta[k] <= low[k])
    unit /= largest
    enough = 0.0
    i = _steepest(slopes, no_rise, diagonal, diagonal, np.float32(0))
    for taken in range(steps):
        if not fetched[i]:
            _fetch(gram, rows, i, scale, work[i])
            fetched[i] = True
        j, violation = _partner(slopes, no_fall, diagonal, work[i], i)
        if violation <= enough or no_rise[i] > 0 or no_fall[j] > 0 or slopes[i] <= slopes[j]:
            return taken
        if taken == 0:
            enough = shrink * violation
        if not fetched[j]:
            _fetch(gram, rows, j, scale, work[j])
            fetched[j] = True
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * work[i, j], 1e-7)
        above, below = low[i] + 1 - beta[i], beta[j] - low[j]
        step = min(unit * (slopes[i] - slopes[j]) / curvature, min(above, below))
        beta[i] = low[i] + 1 if step == above else beta[i] + step
        beta[j] = low[j] if step == below else beta[j] - step
        for k in (i, j):
            no_rise[k] = _BARRED * (beta[k] >= low[k] + 1)
            no_fall[k] = _BARRED * (beta[k] <= low[k])
        i = _steepest(slopes, no_rise, work[i], work[j], np.float32(step / unit))
    return steps


@compiled(fastmath=_FAST)
def add_rows(matrix: Array, rows: Array, amounts: Array, total: Array) -> None:
    """total += amounts @ matrix[rows], in float64 and without a copy of the rows."""
    for k in range(len(rows)):
        amount, row = amounts[k], matrix[rows[k]]
        if amount != 0:
            for column in range(len(total)):
                total[column] += amount * row[column]
