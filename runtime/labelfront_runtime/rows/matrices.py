"""Arrays and sparse matrices as the numbers of a block."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from labelfront_runtime.block import BLOCK_CELLS, BLOCK_ROWS, RawBlock
from labelfront_runtime.errors import InputError


def number_blocks(X: Any) -> Iterator[RawBlock]:
    """The rows of an array or a CSR matrix, converted a few at a time."""
    step = BLOCK_ROWS if sparse.issparse(X) else rows_per_chunk(X.shape[1])
    for start in range(0, X.shape[0], step):
        numbers = number_matrix(X if X.shape[0] <= step else X[start : start + step], start)
        if sparse.issparse(numbers) and not numbers.has_canonical_format:
            numbers = numbers.copy()
            numbers.sum_duplicates()
        yield RawBlock(numbers)


def number_matrix(X: Any, first_row: int = 0) -> Any:
    """Rows of a matrix as `RawBlock.numbers`."""
    if X.dtype.kind not in "biuf":
        raise InputError("bad_number", f"X must hold numbers, and holds {X.dtype}.")
    X = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        cells = sparse.coo_array(X)
        row, column = (int(axis[np.isinf(cells.data)][0]) for axis in cells.coords)
        raise InputError("bad_number", f"X[{first_row + row}, {column}] is infinite.")
    return X


def rows_per_chunk(width: int) -> int:
    """How many dense rows to convert at a time."""
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(1, width)))
