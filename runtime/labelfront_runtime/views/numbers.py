"""Imputation, clipping and scaling of number and date columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.base import Graph, as_csr, dense
from labelfront_runtime.views.counts import indices_in

LARGEST = 1e12  # features are clipped here, so that their squares stay finite in float32
UNBOUNDED = float(np.finfo(np.float64).max)
_SMALL_TABLE = 2**20


def select(numbers: Matrix, columns: Array) -> Matrix:
    """The ascending `columns`, at a cost that follows the cells and not the width."""
    if len(columns) == numbers.shape[1]:
        return numbers
    if isinstance(numbers, np.ndarray):
        if len(columns) and columns[-1] - columns[0] == len(columns) - 1:
            return numbers[:, columns[0] : columns[-1] + 1]
        return numbers.take(columns, axis=1)
    if numbers.shape[1] <= min(_SMALL_TABLE, 16 * numbers.nnz):
        table = np.full(numbers.shape[1], -1, np.int32)
        table[columns] = np.arange(len(columns))
        indices = table[numbers.indices]
    else:
        indices = indices_in(columns, numbers.indices)
    kept = np.flatnonzero(indices >= 0)
    indptr = np.searchsorted(kept, numbers.indptr)
    return csr(numbers.data[kept], indices[kept], indptr, len(columns))


def unit_rows(cells: Matrix) -> Matrix:
    """CSR with no stored zero, each row scaled to length 1."""
    row_of = np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))
    lengths = np.sqrt(np.bincount(row_of, np.square(cells.data, dtype=np.float64)))
    values = (cells.data / lengths[row_of]).astype(np.float32)
    return csr(values, cells.indices, cells.indptr, cells.shape[1])


@np.errstate(over="ignore")
def scaled_asinh(values: Array, pivot: Array | float, bend: Array | float) -> Array:
    """Linear within `bend` of the pivot, and logarithmic beyond."""
    return np.arcsinh(np.clip((values - pivot) / bend, -UNBOUNDED, UNBOUNDED))


@dataclass(frozen=True)
class NumberMap:
    """Feature j is column `columns[j]`, or `fill[j]` where it is missing. That is clipped to
    [low, high], given `scaled_asinh` where `bend` is not 0, less `offset`, and times `factor`.

    Dense and CSR input go through the same arithmetic, and give the same bits.
    """

    columns: Array  # int64, ascending
    fill: Array
    offset: Array
    factor: Array
    low: Array
    high: Array
    pivot: Array
    bend: Array

    @classmethod
    def plain(cls, columns: Array, fill: Array, offset: Array, factor: Array) -> "NumberMap":
        """A map with no clipping and no asinh, as in format 1."""
        others = (np.full(len(columns), value) for value in (-UNBOUNDED, UNBOUNDED, 0.0, 0.0))
        return cls(columns, fill, offset, factor, *others)

    def dense(self, numbers: Matrix) -> Array:
        return self._apply(dense(select(numbers, self.columns)), slice(None))

    def sparse(self, numbers: Matrix) -> Matrix:
        """CSR, in which only the centred columns fill up."""
        rows, width = numbers.shape[0], len(self.columns)
        cells = as_csr(select(numbers, self.columns))
        values = self._apply(cells.data, cells.indices)
        full = self._full
        if len(full):
            values[self._fills_up[cells.indices]] = 0
        result = csr(values, cells.indices.copy(), cells.indptr, width)
        if len(full):
            values = self._apply(dense(select(cells, full)), full).ravel()
            result += csr(values, np.tile(full, rows), np.arange(rows + 1) * len(full), width)
        if not result.data.all():
            result.eliminate_zeros()
        return result

    def raw(self, features: Array) -> Array:
        """Rows of features, back in the units of the file."""
        values = features / self.factor + self.offset
        curved = np.flatnonzero(self.bend)
        values[..., curved] = self.pivot[curved] + self.bend[curved] * np.sinh(values[..., curved])
        return np.asarray(values)

    def to_onnx(self, graph: Graph, numbers: str) -> str:
        raw = graph.op("Gather", numbers, self.columns, axis=1)
        values = graph.op("Where", graph.op("IsNaN", raw), self.fill, graph.double(raw))
        values = graph.op("Min", graph.op("Max", values, self.low), self.high)
        if self.bend.any():  # ONNX Runtime has no Asinh of doubles
            bend = np.where(self.bend > 0, self.bend, 1)
            steps = graph.op("Div", graph.op("Sub", values, self.pivot), bend)
            root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", steps, steps), 1.0))
            size = graph.op("Log", graph.op("Add", graph.op("Abs", steps), root))
            curved = graph.op("Mul", graph.op("Sign", steps), size)
            values = graph.op("Where", self.bend > 0, curved, values)
        scaled = graph.single(graph.op("Mul", graph.op("Sub", values, self.offset), self.factor))
        return graph.double(graph.op("Clip", scaled, np.float32(-LARGEST), np.float32(LARGEST)))

    @cached_property
    def _fills_up(self) -> Array:
        """Whether a 0 in the column gives a feature other than 0."""
        return np.asarray(self._apply(np.zeros(len(self.columns)), slice(None)) != 0)

    @cached_property
    def _full(self) -> Array:
        return np.flatnonzero(self._fills_up)

    @cached_property
    def _bends(self) -> bool:
        return bool(self.bend.any())

    @np.errstate(over="ignore")
    def _apply(self, values: Array, indices: Array | slice) -> Array:
        """`indices` are the features along the last axis."""
        missing = np.isnan(values)
        if missing.any():
            values = np.where(missing, self.fill[indices], values)
        values = np.minimum(np.maximum(values, self.low[indices]), self.high[indices])
        if self._bends:
            pivot, bend = self.pivot[indices], self.bend[indices]
            curved = np.flatnonzero(bend)
            values[..., curved] = scaled_asinh(values[..., curved], pivot[curved], bend[curved])
        values -= self.offset[indices]
        features = (values * self.factor[indices]).astype(np.float32, order="C")
        np.clip(features, -LARGEST, LARGEST, out=features)
        features += np.float32(0)  # -0.0, which CSR cannot hold, becomes 0.0
        return features
