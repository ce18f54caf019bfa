"""All training rows in one piece, with inverted indexes that find the rows like a given vector."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.views.vocabulary import least_rows
from labelfront_runtime.arrays import Array, Matrix, freeze

LEVELS = 127  # A posting's value is rounded to this many levels on either side of 0.


class Corpus(NamedTuple):
    """Unsigned indices spare compiled code the test for negative ones."""

    labelled: Array  # int64, ascending. The other rows are empty here, and never held out
    view_starts: Array  # int64: the first feature of each of the layout's spans, and the end
    # The rows as CSR, in which each view's part of a row is a row of its own.
    row_starts: Array  # uint64
    columns: Array  # uint32
    values: Array  # float32
    # Each feature's postings, from its highest value to its lowest: value ≈ level · step.
    posting_starts: Array  # uint64
    postings: Array  # uint32
    levels: Array  # int8
    steps: Array  # float32 per feature
    sizes: Array  # float32 per feature: its mean absolute value
    # The held-out rows, and their features as CSC.
    holdout: Array  # bool per row
    held: Array  # int64, ascending
    held_starts: Array  # uint64
    held_indices: Array  # uint32, in `held`
    held_values: Array  # float32

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        starts, columns, values, occurrences = _stacked(data)
        labelled = np.delete(np.arange(data.rows), data.unlabelled)
        holdout = data.split.holdout.copy()
        holdout[data.unlabelled] = False
        held = np.flatnonzero(holdout)
        rows = sparse.csr_array((values, columns, starts), (data.rows, data.features))
        by_feature = _as_new_rows(rows[held].tocsc(), occurrences, data)
        by_row = starts.astype(np.uint64), columns.view(np.uint32), values
        view_starts = np.array(
            [*(span.start for span in data.layout.spans.values()), data.features]
        )
        arrays = (
            labelled,
            view_starts,
            _by_view(*by_row[:2], view_starts),
            *by_row[1:],
            *_index(*by_row, data.features, len(labelled)),
            holdout,
            held,
            by_feature.indptr.astype(np.uint64),
            by_feature.indices.astype(np.uint32),
            by_feature.data,
        )
        return cls._make(map(freeze, arrays))

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))


def _as_new_rows(held: Matrix, occurrences: Array, data: TrainingData) -> Matrix:
    """The held-out rows' CSC, without the terms that only they have brought into the vocabulary.

    A rare label's own word is often one of those, and no new row could profit from it.
    """
    sizes = np.diff(held.indptr)
    unseen = occurrences - sizes < least_rows(data.rows)
    unseen[data.layout.table] = False
    if "names" in data.layout.spans:  # No row has brought a name in.
        unseen[data.layout.spans["names"]] = False
    held.data[unseen.repeat(sizes)] = 0
    held.eliminate_zeros()
    return held


def _stacked(data: TrainingData) -> tuple[Array, Array, Array, Array]:
    """The labelled rows as CSR, and in how many of all rows each feature occurs."""
    occurrences = np.zeros(data.features, np.int64)
    starts = np.zeros(data.rows + 1, np.int32 if data.stored < 2**31 else np.int64)
    columns, values = np.empty(data.stored, np.int32), np.empty(data.stored, np.float32)
    unlabelled = np.split(data.unlabelled, np.searchsorted(data.unlabelled, data.starts[1:-1]))
    for index, first in enumerate(data.starts[:-1].tolist()):
        whole = sparse.csr_array(data.blocks[index])
        occurrences += np.bincount(whole.indices, minlength=data.features)
        block, at = _emptied(whole, unlabelled[index] - first), starts[first]
        starts[first : first + len(block.indptr)] = at + block.indptr
        columns[at : at + block.nnz], values[at : at + block.nnz] = block.indices, block.data
    return starts, columns[: starts[-1]], values[: starts[-1]], occurrences


def _emptied(whole: Matrix, rows: Array) -> Matrix:
    """The CSR block, with nothing in these rows."""
    if not len(rows):
        return whole
    sizes, kept = np.diff(whole.indptr), np.ones(whole.shape[0], bool)
    kept[rows] = False
    cells, starts = kept.repeat(sizes), np.concatenate([[0], np.cumsum(sizes * kept)])
    return sparse.csr_array((whole.data[cells], whole.indices[cells], starts), whole.shape)


@compiled()
def _by_view(starts: Array, columns: Array, view_starts: Array) -> Array:
    """Where each view's part of each row starts. A row holds its views one after another."""
    views = len(view_starts) - 1
    cuts = np.full((len(starts) - 1) * views + 1, starts[-1])
    for row in range(len(starts) - 1):
        cells = columns[starts[row] : starts[row + 1]]
        for view in range(views):
            cuts[row * views + view] = starts[row] + np.uint64((cells < view_starts[view]).sum())
    return cuts


def _index(
    starts: Array, columns: Array, values: Array, features: int, rows: int
) -> tuple[Array, ...]:
    """One sort of whole numbers orders all postings: by feature, then level, then row."""
    counts, steps, sizes = _totals(columns, values, features)
    row_bits = len(starts).bit_length()
    keys = _keys(starts, columns, values, steps, row_bits)
    keys.sort()
    posting_starts = np.zeros(features + 1, np.uint64)
    np.cumsum(counts, out=posting_starts[1:])
    return posting_starts, *_postings(keys, row_bits), steps, sizes / np.float32(max(rows, 1))


@compiled()
def _totals(columns: Array, values: Array, features: int) -> tuple[Array, Array, Array]:
    counts, sizes = np.zeros(features, np.uint64), np.zeros(features)
    largest = np.full(features, 1e-30, np.float32)
    for k in range(len(values)):
        feature, size = columns[k], abs(values[k])
        counts[feature] += 1
        sizes[feature] += size
        largest[feature] = max(largest[feature], size)
    return counts, largest / np.float32(LEVELS), sizes.astype(np.float32)


@compiled()
def _keys(starts: Array, columns: Array, values: Array, steps: Array, row_bits: int) -> Array:
    keys = np.empty(len(values), np.int64)
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            depth = LEVELS - np.int64(np.rint(values[k] / steps[columns[k]]))
            keys[k] = (np.int64(columns[k]) << 8 | depth) << row_bits | row
    return keys


@compiled()
def _postings(keys: Array, row_bits: int) -> tuple[Array, Array]:
    postings, levels = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int8)
    for k in range(len(keys)):
        postings[k] = keys[k] & ((1 << row_bits) - 1)
        levels[k] = LEVELS - (keys[k] >> row_bits & 255)
    return postings, levels
