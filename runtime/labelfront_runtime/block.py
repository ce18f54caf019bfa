"""Rows as they were read, and the blocks that they are cut into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array

BLOCK_ROWS = 4096
BLOCK_CELLS = 2**21
_BYTES_PER_CELL = 8
_DENSE_FROM = 0.25


@dataclass(frozen=True)
class RawBlock:
    """Consecutive rows, before imputation, encoding or TF-IDF.

    `numbers` has the number columns, and dates as epoch seconds: float64, an `ndarray` or a
    `csr_array`, with NaN for a missing value. `strings` (categories and text) and `ids` hold Arrow
    string arrays, with null for a missing value. `labels` is an int8 `csr_array` of 1, or -1 for a
    missing value; it is None where the file has no labels. Rows whose labels are all missing may
    have none there and be marked in `unknown` instead, as they are in storage. `unseen`
    counts each row's true labels that the training data lacks, where rows are read like that data.
    `weights` are float32, or None where every row has the weight 1.
    """

    numbers: Any
    strings: dict[str, Any] = field(default_factory=dict)
    ids: dict[str, Any] = field(default_factory=dict)
    labels: Any = None
    unknown: Array | None = None
    unseen: Array | None = None
    weights: Array | None = None

    @property
    def rows(self) -> int:
        return int(self.numbers.shape[0])

    def slice(self, start: int, stop: int) -> "RawBlock":
        if (start, stop) == (0, self.rows):
            return self
        return RawBlock(
            self.numbers[start:stop],
            {name: cells[start:stop] for name, cells in self.strings.items()},
            {name: cells[start:stop] for name, cells in self.ids.items()},
            None if self.labels is None else self.labels[start:stop],
            None if self.unknown is None else self.unknown[start:stop],
            None if self.unseen is None else self.unseen[start:stop],
            None if self.weights is None else self.weights[start:stop],
        )

    def weights_or_ones(self) -> Array:
        return np.ones(self.rows, np.float32) if self.weights is None else self.weights

    def cells(self) -> Array:
        """Each row's non-zero cells. A string counts by its length."""
        if sparse.issparse(self.numbers):
            count: Array = np.diff(self.numbers.indptr).astype(np.int64)
        else:
            count = np.count_nonzero(self.numbers, axis=1)
        for cells in self.strings.values():
            count += -(-pc.binary_length(cells).fill_null(0).to_numpy() // _BYTES_PER_CELL)
        return count


def cut_blocks(chunks: Iterable[RawBlock]) -> Iterator[RawBlock]:
    """Cut rows into blocks that depend on the values alone, not on how they arrived."""
    held: list[RawBlock] = []
    rows = cells = 0
    for given in chunks:
        chunk = replace(given, numbers=_canonical(given.numbers))
        before = np.concatenate([[0], np.cumsum(chunk.cells())])
        start = 0
        while start < chunk.rows:
            full = int(np.searchsorted(before, before[start] + BLOCK_CELLS - cells))
            stop = min(chunk.rows, start + BLOCK_ROWS - rows, full)
            held.append(chunk.slice(start, stop))
            rows += stop - start
            cells += int(before[stop] - before[start])
            start = stop
            if rows == BLOCK_ROWS or cells >= BLOCK_CELLS:
                yield joined_blocks(held)
                held, rows, cells = [], 0, 0
    if held:
        yield joined_blocks(held)


def block_sizes(cells: Array) -> list[int]:
    """The rows of each block that `cut_blocks` would make of rows with so many cells."""
    before, sizes, start = np.append(0, np.cumsum(cells, dtype=np.int64)), [], 0
    while start < len(cells):
        full = int(np.searchsorted(before, before[start] + BLOCK_CELLS))
        sizes.append(min(len(cells), start + BLOCK_ROWS, full) - start)
        start += sizes[-1]
    return sizes


def joined_blocks(parts: Sequence[RawBlock]) -> RawBlock:
    numbers = [part.numbers for part in parts]
    first, weighted = parts[0], any(part.weights is not None for part in parts)
    return RawBlock(
        _canonical(_stack(numbers) if any(map(sparse.issparse, numbers)) else np.vstack(numbers)),
        {name: pa.concat_arrays([part.strings[name] for part in parts]) for name in first.strings},
        {name: pa.concat_arrays([part.ids[name] for part in parts]) for name in first.ids},
        None if first.labels is None else _tidy(_stack([part.labels for part in parts])),
        None if first.unknown is None else np.concatenate([part.unknown for part in parts]),
        None if first.unseen is None else np.concatenate([part.unseen for part in parts]),
        np.concatenate([part.weights_or_ones() for part in parts]) if weighted else None,
    )


def unknown_in(labels: Any, rows: Array) -> Any:
    """The truth, with every label unknown in these rows, which have none."""
    if not rows.any():
        return labels
    every = sparse.csr_array(np.full((1, labels.shape[1]), -1, np.int8))
    return _tidy(labels + sparse.csr_array(rows[:, None].astype(np.int8)) @ every)


def _stack(parts: Sequence[Any]) -> Any:
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def _tidy(matrix: Any) -> Any:
    """CSR with sorted 32-bit indices, no duplicates and no stored zeros."""
    if not matrix.has_canonical_format or not matrix.data.all():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if matrix.indices.dtype == np.int32 or matrix.nnz >= 2**31:
        return matrix
    indices, indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sparse.csr_array((matrix.data, indices, indptr), shape=matrix.shape)


def _canonical(numbers: Any) -> Any:
    """Dense or sparse by the share of non-zero values, whatever the file's format was."""
    dense_from = _DENSE_FROM * numbers.shape[0] * numbers.shape[1]
    if sparse.issparse(numbers):
        numbers = _tidy(numbers)
        return numbers.toarray() if numbers.nnz >= dense_from else numbers
    if np.count_nonzero(numbers) >= dense_from:
        return np.ascontiguousarray(numbers)
    return _tidy(sparse.csr_array(numbers))
