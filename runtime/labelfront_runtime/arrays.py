"""Array types, and making sparse ones."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]

# Rows of features: a C-ordered float32 array, or a float32 `scipy.sparse.csr_array` with sorted
# int32 indices and no duplicates.
Matrix: TypeAlias = Any

LARGEST_SCORE = float(np.finfo(np.float32).max)
_FEW_LINES = 1024


def csr(values: Array, indices: Array, indptr: Array, width: int) -> Matrix:
    """A CSR array from parts that are known to be consistent, and so are not checked."""
    return _compressed(sparse.csr_array, (len(indptr) - 1, width), values, indices, indptr)


def csc(values: Array, indices: Array, indptr: Array, height: int) -> Matrix:
    """A CSC array from parts that are known to be consistent, and so are not checked."""
    return _compressed(sparse.csc_array, (height, len(indptr) - 1), values, indices, indptr)


def _compressed(
    kind: type, shape: tuple[int, int], values: Array, indices: Array, indptr: Array
) -> Matrix:
    """SciPy's constructor checks for longer than one row's arithmetic takes. A copy does not."""
    if len(indptr) <= _FEW_LINES:
        matrix: Matrix = object.__new__(kind)
        matrix.__dict__.update(vars(_empty(kind, shape)))
    else:
        matrix = kind(shape)
    matrix.data = values
    matrix.indices = indices.astype(np.int32, copy=False)
    matrix.indptr = indptr.astype(np.int32, copy=False)
    return matrix


@lru_cache(maxsize=4096)
def _empty(kind: type, shape: tuple[int, int]) -> Matrix:
    return kind(shape)


def scale_rows(matrix: Matrix, factors: Array) -> None:
    """Multiply each row of a CSR matrix by its factor, in place."""
    matrix.data *= factors.repeat(np.diff(matrix.indptr))


def split(starts: Array, values: list[Any]) -> list[list[Any]]:
    return [values[start:stop] for start, stop in pairwise(starts.tolist())]


def freeze(matrix: Matrix) -> Matrix:
    """Make an array or CSR matrix read-only, as it is when it comes out of Ray's object store.

    Numba compiles a kernel once for writable and once for read-only arguments. With every input
    frozen, one compilation serves the service and the estimators.
    """
    dense = isinstance(matrix, np.ndarray)
    for array in [matrix] if dense else [matrix.data, matrix.indices, matrix.indptr]:
        array.flags.writeable = False
    return matrix
