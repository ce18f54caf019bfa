"""Linear weights, laid out by feature so that a row visits only its own features' weights.

A voter is one linear model. A table holds some of a model's voters, and scores them at once.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csc
from labelfront_runtime.errors import InputError

SPARSE_VOTERS = 2**16  # A sparse table numbers its voters with uint16.
# Past this share of non-zero weights, a dense table is nearly as small, and quicker.
SPARSE_BELOW = 0.25
_SHORT_ROW = 4000  # weights that a row visits, below which rows are best scored together
_SHORT_RUN = 64  # weights of a feature, below which an index is quicker than slices


def rounded(values: Array, bits: int = 16) -> Array:
    """One voter's weights as whole multiples of a power of two, which `bits` bits can store."""
    step = _step(values, bits)
    limit = 2 ** (bits - 1) - 1
    steps = np.minimum(np.maximum(np.rint(values / step), -limit), limit)
    return np.asarray(steps * step, np.float32)


def narrowed(values: Array) -> tuple[Array, float]:
    """The same values as a step times int8 or int16 where that is exact, or else as float32."""
    for bits, kind in ((8, np.int8), (16, np.int16)):
        step = _step(values, bits)
        steps = values / step
        whole = steps.astype(kind)  # The step leaves every value within the type's range.
        if not np.count_nonzero(whole != steps):
            return whole, step
    return np.asarray(values, np.float32), 1.0


def _step(values: Array, bits: int) -> float:
    _, exponent = math.frexp(np.abs(values).max(initial=0))
    return math.ldexp(1, max(exponent + 1 - bits, -100))


@dataclass(frozen=True)
class DenseTable:
    voters: Array  # their indices among the model's
    bias: Array
    weights: Array  # float32, features × voters

    def scores(self, rows: Matrix) -> Array:
        """float64, rows × voters. Sums that BLAS may reorder are taken in float64."""
        weights = self._wide if isinstance(rows, np.ndarray) else self.weights
        return np.asarray(rows @ weights + self.bias)

    sums = scores  # They need no scaling.

    def select(self, features: Array) -> Matrix:
        """The weights of these features × voters."""
        return self.weights[features]

    @cached_property
    def _wide(self) -> Array:
        return self.weights.astype(np.float64)


@dataclass(frozen=True)
class SparseTable:
    """Feature f has the entries from `starts[f]` to `starts[f + 1]`: weight = value · step."""

    voters: Array
    bias: Array
    steps: Array  # float32 per voter
    starts: Array
    places: Array  # uint16 per entry: its voter's index in the table, stored under this name
    values: Array  # int8, int16 or float32 per entry

    def scores(self, rows: Matrix) -> Array:
        """float32, rows × voters."""
        total = self.sums(rows)
        total *= self.steps
        total += self._narrow_bias
        return total

    def sums(self, rows: Matrix) -> Array:
        """The scores in steps, with no bias. Each sum runs over its row's features in order."""
        rows = sparse.csr_array(rows) if isinstance(rows, np.ndarray) else rows
        if (count := rows.shape[0]) == 1:
            return np.asarray(self._gather(rows.indices) @ rows.data, np.float32).reshape(1, -1)
        if self._lengths(rows.indices).sum() < _SHORT_ROW * count:
            used, columns = np.unique(rows.indices, return_inverse=True)
            parts = (rows.data, columns.astype(np.int32), rows.indptr)
            total = (sparse.csr_array(parts, (count, len(used))) @ self._gather(used).T).toarray()
        else:
            total = np.empty((count, len(self.voters)), np.float32)
            for row, (start, stop) in enumerate(pairwise(rows.indptr.tolist())):
                total[row] = self._gather(rows.indices[start:stop]) @ rows.data[start:stop]
        return np.asarray(total)

    def select(self, features: Array) -> Matrix:
        """The weights of these features × voters."""
        weights = self._gather(features).T
        weights.data *= self.steps[weights.indices]
        return weights

    def _lengths(self, features: Array) -> Array:
        return np.asarray(self.starts[1:].take(features) - self.starts.take(features))

    def _gather(self, features: Array) -> Matrix:
        """CSC, voters × these features, in the types that SciPy multiplies."""
        firsts, stops = self.starts.take(features), self.starts[1:].take(features)
        starts, lengths = np.zeros(len(features) + 1, np.int32), stops - firsts
        np.add.accumulate(lengths, out=starts[1:])
        if starts[-1] <= _SHORT_RUN * len(features):
            entries = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
            indices, values = self.places[entries], self.values[entries]
        else:
            runs = list(map(slice, firsts.tolist(), stops.tolist()))
            indices, values = (
                np.frombuffer(b"".join(map(array.data.__getitem__, runs)), array.dtype)
                for array in (self.places, self.values)
            )
        # SciPy would write out of bounds. In a full table, every index is some voter's.
        if len(self.voters) < SPARSE_VOTERS and indices.max(initial=0) >= len(self.voters):
            raise InputError("bad_model", "The model is damaged: a weight belongs to no label.")
        return csc(values.astype(np.float32), indices, starts, len(self.voters))

    @cached_property
    def _narrow_bias(self) -> Array:
        return self.bias.astype(np.float32)


Table = DenseTable | SparseTable
