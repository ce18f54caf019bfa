"""Keeping wild cells, heavy tails and values out of range from swamping all else."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelfront.views.moments import Moments, MomentSums
from labelfront.views.scaling import thin_columns
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.numbers import UNBOUNDED, scaled_asinh, select

# A column's span is the range of its non-zero values, less the outer 1% at each end.
HEAVY_TAIL = 20  # the span of a heavy tail, in interquartile ranges: a normal one has 3.4
FENCE = 2  # spans further out, a cell is wild
MARGIN = 0.1  # New values are clipped this share of the training range beyond its ends.
BAG_MARGIN = 2  # the same for a word or count, whose range rests on few rows
_BAG_WILD = 50  # in a bag, only columns that reach this many times the usual size are looked at
_LEAST_VALUES = 10
_MOST_ASINH = 15  # past the quartiles, in natural logarithms


class ColumnTransform(NamedTuple):
    """The clipping and asinh of `NumberMap`, for one column or for each."""

    low: Array
    high: Array
    pivot: Array
    bend: Array


@dataclass(frozen=True)
class Winsorised:
    shape: ColumnTransform
    moments: Moments  # of the values after clipping and asinh
    fill: Array  # in the file's units


def unchanged(moments: Moments) -> Winsorised:
    width = len(moments.columns)
    shape = ColumnTransform(*(np.full(width, value) for value in (-UNBOUNDED, UNBOUNDED, 0.0, 0.0)))
    return Winsorised(shape, moments, moments.fill)


@np.errstate(over="ignore", invalid="ignore")
def winsorise(moments: Moments, sample: Matrix) -> Winsorised:
    """A column that is clipped or put through asinh gets new moments, from the sample's rows."""
    thin = thin_columns(moments)
    margin = np.where(thin, 2 * BAG_MARGIN, 2 * MARGIN) * (moments.high / 2 - moments.low / 2)
    low = np.where(thin & (moments.low == 0), 0, np.maximum(moments.low - margin, -UNBOUNDED))
    shape = ColumnTransform(
        low, np.minimum(moments.high + margin, UNBOUNDED), *np.zeros((2, len(low)))
    )
    moments = Moments(*(getattr(moments, field.name).copy() for field in fields(Moments)))
    fill = moments.fill.copy()

    suspect = ~moments.binary
    if thin.any():
        reach = np.maximum(moments.high, -moments.low)
        suspect &= ~thin | (reach > _BAG_WILD * np.median(moments.size[thin]))
    suspects = np.flatnonzero(suspect)
    cells = sparse.csc_array(select(sample, moments.columns[suspects]))
    for column, start, stop in zip(suspects, cells.indptr, cells.indptr[1:], strict=False):
        values = np.append(cells.data[start:stop], np.zeros(sample.shape[0] - (stop - start)))
        column_shape = _shape(values[~np.isnan(values)], moments.low[column], moments.high[column])
        if column_shape is None:
            continue
        low, high = (
            max(column_shape.low, shape.low[column]),
            min(column_shape.high, shape.high[column]),
        )
        for part, value in zip(shape, column_shape._replace(low=low, high=high), strict=True):
            part[column] = value
        values = np.clip(values, low, high)
        if column_shape.bend:
            values = scaled_asinh(values, column_shape.pivot, column_shape.bend)
        anew = replace(MomentSums.of(values[:, None]).finish(), columns=moments.columns[[column]])
        for field in fields(Moments):
            getattr(moments, field.name)[column] = getattr(anew, field.name)[0]
        fill[column] = (
            column_shape.pivot + column_shape.bend * np.sinh(anew.fill[0])
            if column_shape.bend
            else anew.fill[0]
        )
    return Winsorised(shape, moments, fill)


def _shape(values: Array, least: float, most: float) -> ColumnTransform | None:
    """None where the column, whose values reach from `least` to `most`, can stay as it is."""
    zeros = not values.all()
    values = np.sort(values[values != 0])
    if len(values) < _LEAST_VALUES:
        return None
    outer, tenth, quarter = (max(1, len(values) // parts) for parts in (100, 10, 4))
    ends, quartiles = values[[outer, -1 - outer]], values[[quarter, -1 - quarter]]
    median = values[len(values) // 2]
    if zeros:  # sizes count from 0, which must stay as it is
        ends, quartiles = (np.array([min(a, 0), max(b, 0)]) for a, b in (ends, quartiles))
    span, middle = np.ptp(ends), np.ptp(quartiles)
    if not 0 < span < np.inf:
        return None
    middle = middle or np.median(np.abs(values[values != median] - median))

    if span <= HEAVY_TAIL * middle:
        low, high = ends[0] - FENCE * span, ends[1] + FENCE * span
        return ColumnTransform(low, high, *np.zeros(2)) if least < low or most > high else None
    tails = np.abs(ends - median) > HEAVY_TAIL * middle / 8
    pivot: Any = 0.0 if zeros else median if tails.all() else ends[0 if tails[1] else 1]
    apart = np.sort(np.abs(values[values != pivot] - pivot))
    bend = min(apart[min(tenth, len(apart) - 1)], middle)
    ends, quartiles = scaled_asinh(ends, pivot, bend), scaled_asinh(quartiles, pivot, bend)
    low = max(ends[0] - np.ptp(ends) / 2, quartiles[0] - _MOST_ASINH)
    high = min(ends[1] + np.ptp(ends) / 2, quartiles[1] + _MOST_ASINH)
    return ColumnTransform(pivot + bend * np.sinh(low), pivot + bend * np.sinh(high), pivot, bend)
