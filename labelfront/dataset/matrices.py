"""Datasets from matrices in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset, write_blocks, write_info
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, cut_blocks
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.matrices import number_blocks
from labelfront_runtime.schema import Schema


def from_arrays(
    X: Any, Y: Any = None, label_names: Sequence[str] | None = None, weights: Array | None = None
) -> StoredDataset:
    """A dataset in memory, with the blocks that the same values would have in a file.

    `Y` has a column per label, of 1, 0, and -1 or NaN for a missing value. Either may be sparse.
    """
    X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or not X.shape[0]:
        raise InputError("bad_shape", f"X must have rows and columns, and has shape {X.shape}.")
    labels = None if Y is None else label_matrix(Y)
    count = 0 if labels is None else labels.shape[1]
    names = [str(name) for name in (range(count) if label_names is None else label_names)]
    if labels is not None and labels.shape != (X.shape[0], len(names)):
        raise InputError(
            "bad_shape",
            f"Y has shape {labels.shape}, for {X.shape[0]} rows and {len(names)} label names.",
        )
    schema = Schema(format="npz", width=X.shape[1], labels=names if count else [])
    folder = MemoryStore()
    write_info(write_blocks(cut_blocks(_chunks(X, labels, weights)), schema, folder), folder)
    return StoredDataset(folder)


def label_matrix(Y: Any) -> Any:
    """An indicator matrix as an int8 `csr_array` of 1, and -1 for a missing value."""
    if not sparse.issparse(Y):
        Y = np.asarray(Y)
        Y = Y[:, None] if Y.ndim == 1 else Y
    if Y.ndim != 2 or Y.dtype.kind not in "biuf":
        raise InputError("bad_label_value", "Y must be a matrix of 0 and 1, a column per label.")
    Y = sparse.csr_array(Y, dtype=np.float32, copy=True)
    Y.sum_duplicates()
    Y.data[np.isnan(Y.data)] = -1
    Y.eliminate_zeros()
    if len(wrong := Y.data[np.abs(Y.data) != 1]):
        raise InputError("bad_label_value", f"Y holds {wrong[0]:g}; a label's value is 0 or 1.")
    return Y.astype(np.int8)


def _chunks(X: Any, labels: Any, weights: Array | None) -> Iterator[RawBlock]:
    start = 0
    for block in number_blocks(X):
        rows = slice(start, start := start + block.rows)
        yield RawBlock(
            block.numbers,
            labels=None if labels is None else labels[rows],
            weights=None if weights is None else weights[rows],
        )
