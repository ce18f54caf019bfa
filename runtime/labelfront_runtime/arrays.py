"""Array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Rows of features: a C-ordered float32 array, or a float32 `scipy.sparse.csr_array` with sorted
# int32 indices and no duplicates.
Matrix: TypeAlias = Any

LARGEST_SCORE = float(np.finfo(np.float32).max)


def freeze(matrix: Matrix) -> Matrix:
    """Make an array or CSR matrix read-only, as it is when it comes out of Ray's object store.

    Numba compiles a kernel once for writable and once for read-only arguments. With every input
    frozen, one compilation serves the service and the estimators.
    """
    dense = isinstance(matrix, np.ndarray)
    for array in [matrix] if dense else [matrix.data, matrix.indices, matrix.indptr]:
        array.flags.writeable = False
    return matrix
