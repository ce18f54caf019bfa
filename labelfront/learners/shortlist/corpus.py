"""A partition's rows, with inverted indexes that find the rows like a given vector."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.guided.batches import count_values
from labelfront.splits.weights import or_ones
from labelfront.views.vocabulary import least_rows
from labelfront_runtime.arrays import Array, Matrix, csr, freeze

LEVELS = 127  # A posting's value is rounded to this many levels on either side of 0.


class Corpus(NamedTuple):
    """It numbers its rows from 0. Unsigned indices spare compiled code the test for negatives."""

    rows: Array  # int64, ascending: their numbers among all training rows
    weights: Array  # float32 per row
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
    def of(cls, data: TrainingData, rows: Array, pieces: Iterable[Matrix], values: int) -> Self:
        """`pieces` have the features of these rows in order, and at most so many values."""
        whole = _stacked(pieces, values, data.features)
        holdout = data.split.holdout[rows]
        held = np.flatnonzero(holdout)
        by_feature = _as_new_rows(whole[held].tocsc(), data)
        by_row = whole.indptr.astype(np.uint64), whole.indices.view(np.uint32), whole.data
        view_starts = np.array(
            [*(span.start for span in data.layout.spans.values()), data.features]
        )
        arrays = (
            rows.astype(np.int64),
            or_ones(data.split.weights_of(rows), len(rows)),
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


def _stacked(pieces: Iterable[Matrix], room: int, features: int) -> Matrix:
    """As `sparse.vstack`, which would hold all pieces beside the result."""
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    starts, at = [np.zeros(1, np.int32)], 0
    for piece in map(sparse.csr_array, pieces):
        columns[at : at + piece.nnz], values[at : at + piece.nnz] = piece.indices, piece.data
        starts.append(at + piece.indptr[1:].astype(np.int32))
        at += piece.nnz
    return csr(values[:at], columns[:at], np.concatenate(starts), features)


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
    counts, steps, sizes = _totals(columns, values, features)
    posting_starts = np.zeros(features + 1, np.uint64)
    np.cumsum(counts, out=posting_starts[1:])
    postings = _postings(starts, columns, values, steps, posting_starts)
    return posting_starts, *postings, steps, sizes / np.float32(max(rows, 1))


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
def _postings(
    starts: Array, columns: Array, values: Array, steps: Array, posting_starts: Array
) -> tuple[Array, Array]:
    """By feature, then by falling level, then by row. Two counting sorts need no other memory."""
    postings, levels = np.empty(len(values), np.uint32), np.empty(len(values), np.int8)
    ends = posting_starts.copy()
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            at = ends[columns[k]]
            postings[at], levels[at] = row, np.rint(values[k] / steps[columns[k]])
            ends[columns[k]] += np.uint64(1)
    rows, depths = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint8)
    places = np.empty(2 * LEVELS + 2, np.int64)
    for feature in range(len(steps)):
        first, count = (
            np.int64(posting_starts[feature]),
            np.int64(ends[feature] - posting_starts[feature]),
        )
        if count < 2:
            continue
        places[:] = 0
        for i in range(count):
            rows[i], depths[i] = postings[first + i], LEVELS - levels[first + i]
            places[depths[i] + 1] += 1
        for depth in range(1, len(places)):
            places[depth] += places[depth - 1]
        for i in range(count):
            place = first + places[depths[i]]
            postings[place], levels[place] = rows[i], LEVELS - depths[i]
            places[depths[i]] += 1
    return postings, levels
