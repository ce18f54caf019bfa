"""A partition's rows, with inverted indexes that find the rows like a given vector."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.guided.batches import count_values
from labelfront.views.vocabulary import least_rows
from labelfront_runtime.arrays import Array, Matrix, freeze

LEVELS = 127  # A posting's value is rounded to this many levels on either side of 0.


class Corpus(NamedTuple):
    """It numbers its rows from 0. Unsigned indices spare compiled code the test for negatives."""

    rows: Array  # int64, ascending: their numbers among all training rows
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
    def of(cls, data: TrainingData, rows: Array, pieces: Iterable[Matrix]) -> Self:
        """`pieces` have the features of these rows, in order."""
        whole = sparse.vstack([sparse.csr_array(piece) for piece in pieces], format="csr")
        holdout = data.split.holdout[rows]
        held = np.flatnonzero(holdout)
        by_feature = _as_new_rows(whole[held].tocsc(), data)
        columns = whole.indices.astype(np.int32, copy=False).view(np.uint32)
        by_row = whole.indptr.astype(np.uint64), columns, whole.data
        view_starts = np.array(
            [*(span.start for span in data.layout.spans.values()), data.features]
        )
        arrays = (
            rows.astype(np.int64),
            view_starts,
            _by_view(*by_row[:2], view_starts),
            *by_row[1:],
            *_index(*by_row, data.features, len(rows)),
            holdout,
            held,
            by_feature.indptr.astype(np.uint64),
            by_feature.indices.astype(np.uint32),
            by_feature.data,
        )
        return cls._make(map(freeze, arrays))


@compiled()
def within(corpus: Corpus, rows: Array) -> Array:
    """The corpus's numbers for those of these ascending training rows that it has."""
    numbers = np.searchsorted(corpus.rows, rows)
    found: Array = numbers[corpus.rows[np.minimum(numbers, len(corpus.rows) - 1)] == rows]
    return found


def _as_new_rows(held: Matrix, data: TrainingData) -> Matrix:
    """The held-out rows' CSC, without the terms that only they have brought into the vocabulary.

    A rare label's own word is often one of those, and no new row could profit from it.
    """
    sizes = np.diff(held.indptr)
    unseen = count_values(data)["value_counts"] - sizes < least_rows(data.rows)
    unseen[data.layout.table] = False
    if "names" in data.layout.spans:  # No row has brought a name in.
        unseen[data.layout.spans["names"]] = False
    held.data[unseen.repeat(sizes)] = 0
    held.eliminate_zeros()
    return held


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
