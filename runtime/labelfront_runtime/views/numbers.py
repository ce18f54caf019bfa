"""Imputation and scaling of number and date columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix

LARGEST = 1e12  # features are clipped here, so that their squares stay finite in float32


@dataclass(frozen=True)
class NumberMap:
    """feature j = (column `columns[j]`, or `fill[j]` where it is missing, − offset[j]) · factor[j]

    Dense and CSR input go through the same arithmetic, and give the same bits.
    """

    columns: Array  # int64, ascending
    fill: Array
    offset: Array
    factor: Array

    def dense(self, numbers: Matrix) -> Array:
        return self._apply(self._gather(numbers, self.columns), slice(None))

    def sparse(self, numbers: Matrix) -> Matrix:
        """CSR, in which only the centred columns fill up."""
        rows, width = numbers.shape[0], len(self.columns)
        cells = sparse.csr_array(numbers)
        places = self._places[np.minimum(cells.indices, len(self._places) - 1)]
        indptr, values = cells.indptr, cells.data
        if len(places) and places.min() < 0:
            kept = np.flatnonzero(places >= 0)
            indptr, values, places = np.searchsorted(kept, indptr), values[kept], places[kept]
        result = _csr(self._apply(values, places), places, indptr, (rows, width))
        centred = np.flatnonzero(self.offset)
        if len(centred):
            full = self._apply(self._gather(numbers, self.columns[centred]), centred)
            starts = np.arange(rows + 1) * len(centred)
            result = result + _csr(full.ravel(), np.tile(centred, rows), starts, (rows, width))
        if not result.data.all():
            result.eliminate_zeros()
        return result

    @cached_property
    def _places(self) -> Array:
        """Each column's feature, or -1 for one that is dropped or centred, and for the last."""
        places = np.full(self.columns.max(initial=-1) + 2, -1, dtype=np.int32)
        plain = np.flatnonzero(self.offset == 0)
        places[self.columns[plain]] = plain
        return places

    @staticmethod
    def _gather(numbers: Matrix, columns: Array) -> Array:
        if len(columns) < numbers.shape[1]:
            numbers = numbers[:, columns]
        return numbers if isinstance(numbers, np.ndarray) else np.asarray(numbers.toarray())

    @np.errstate(over="ignore")
    def _apply(self, values: Array, places: Array | slice) -> Array:
        missing = np.isnan(values)
        if missing.any():
            values = np.where(missing, self.fill[places], values)
        if values.ndim == 2:  # cells come singly only from columns without an offset
            values = values - self.offset[places]
        features = (values * self.factor[places]).astype(np.float32, order="C")
        np.clip(features, -LARGEST, LARGEST, out=features)
        features += np.float32(0)  # -0.0, which CSR cannot hold, becomes 0.0
        return features


def _csr(values: Array, places: Array, indptr: Array, shape: tuple[int, int]) -> Matrix:
    indices = places.astype(np.int32, copy=False)
    return sparse.csr_array((values, indices, indptr.astype(np.int32)), shape=shape)
