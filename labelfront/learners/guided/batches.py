"""Rows copied out of their blocks in batches of bounded size, each with its share of both classes.

Coordinate descent crawls when it meets the classes one after the other, as it would in the blocks
of a file sorted by label. A pass over the batches fetches each block a bounded number of times.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.counts import indices_in

BATCH_VALUES = 1 << 22
_RUNS = 16  # a batch of a sorted file takes at least this many runs of rows
_RUN_ROWS = 1024


class Batch(NamedTuple):
    """CSR rows. Unsigned indices spare compiled code the test for negative ones."""

    indptr: Array  # uint64
    columns: Array  # uint32
    values: Array  # float32
    rows: Array  # int64: each row's index among all training rows


class Selection(NamedTuple):
    """Some features, for compiled code."""

    indices: Array  # int32 per feature: its index among those, or -1
    first: int  # They lie in the views that run from this feature up to `stop`.
    stop: int

    @classmethod
    def of(cls, data: TrainingData, features: Array) -> "Selection":
        indices = np.full(data.features, -1, np.int32)
        indices[features] = np.arange(len(features))
        spans = data.layout.spans.values()
        first = max(span.start for span in spans if span.start <= features[0])
        return cls(indices, first, min(span.stop for span in spans if span.stop > features[-1]))


def count_values(data: TrainingData) -> dict[str, Array]:
    """For `Learner.share`: in how many rows each feature is not 0 and, in sparse rows, its mean
    value and mean square. The means are weighted, and rows of weight 0 are not counted."""
    if "value_counts" in data.shared:
        return {name: data.shared[name] for name in ("value_counts", "value_means")}
    counts, sums = np.zeros(data.features, np.int64), np.zeros((2, data.features))
    for index in range(len(data.blocks)):
        block = data.blocks[index]
        weights = data.split.weights_of(slice(*data.starts[index : index + 2]))
        if weights is not None and not weights.all():
            block, weights = block[np.flatnonzero(weights)], weights[weights > 0]
        if data.sparse:
            columns = block.indices.astype(np.intp)
            counts += np.bincount(columns, minlength=data.features)
            terms = (
                block.data
                if weights is None
                else block.data * weights.repeat(np.diff(block.indptr))
            )
            sums += [
                np.bincount(columns, each, data.features) for each in (terms, terms * block.data)
            ]
        else:
            counts += np.count_nonzero(block, axis=0)
    total = data.split.weights.sum(dtype=np.float64) or data.rows
    return {"value_counts": counts, "value_means": (sums.T / total).astype("f4", order="C")}


def discreet(data: TrainingData, features: Array) -> Array:
    """Marks the features that a label with one positive may have weights for. On a code, or on a
    feature that most rows have, its weight would give that row's value away."""
    is_rare = 2 * count_values(data)["value_counts"][features] <= data.rows - len(data.unlabelled)
    return np.asarray(is_rare & (indices_in(data.layout.codes, features) < 0))


def values_in(data: TrainingData, features: Array) -> int:
    if len(features) == data.features or not data.sparse:
        return data.stored * len(features) // data.features
    return int(count_values(data)["value_counts"][features].sum())


class Batches:
    """The rows whose label is known. Only data that makes a single batch is kept in memory."""

    def __init__(
        self, data: TrainingData, y: Array, rng: np.random.Generator, features: Array | None = None
    ) -> None:
        self._data = data
        self._features = np.arange(data.features) if features is None else features
        self.features = len(self._features)
        self.selection = Selection.of(data, self._features)
        values = values_in(data, self._features) * int(np.count_nonzero(y >= 0)) // data.rows
        count = -(-values // BATCH_VALUES)
        self._rows = _deal(y, data.starts, count, rng) if count > 1 else [np.flatnonzero(y >= 0)]
        self._only = self._gather(self._rows[0]) if len(self._rows) == 1 else None

    def __iter__(self) -> Iterator[Batch]:
        for rows in self._rows:
            checkpoint()
            yield self._gather(rows) if self._only is None else self._only

    def _gather(self, rows: Array) -> Batch:
        if self._data.sparse:
            pieces = (
                _select(block.indptr, block.indices, block.data, block_rows, self.selection)
                for block, block_rows in self._data.by_block(rows)
            )
        else:
            pieces = (_cells(piece) for piece in self._data.pieces(rows, self._features))
        lengths, columns, values = (np.concatenate(part) for part in zip(*pieces, strict=True))
        indptr = np.zeros(len(rows) + 1, np.uint64)
        np.cumsum(lengths, dtype=np.uint64, out=indptr[1:])
        return Batch(indptr, columns.view(np.uint32), values, rows)


def _cells(block: Array) -> tuple[Array, Array, Array]:
    """The lengths, columns and values of dense rows."""
    count, width = block.shape
    return np.full(count, width), np.tile(np.arange(width, dtype=np.int32), count), block.ravel()


@compiled(inline="always")
def cells_of(indptr: Array, columns: Array, row: int, selection: Selection) -> tuple[Any, Any]:
    """Where a CSR row has the selection's views, as unsigned indices. It holds them in order."""
    cells = columns[indptr[row] : indptr[row + 1]]
    start, stop = np.searchsorted(cells, selection.first), np.searchsorted(cells, selection.stop)
    return np.uint64(indptr[row] + start), np.uint64(indptr[row] + stop)


@compiled()
def _select(
    indptr: Array, columns: Array, values: Array, rows: Array, selection: Selection
) -> tuple[Array, Array, Array]:
    """The lengths, columns and values of some CSR rows, in the selected features."""
    lengths, at, room = np.empty(len(rows), np.int64), np.uint64(0), 1
    for row in rows:
        room += indptr[row + 1] - indptr[row]
    kept_columns, kept_values = np.empty(room, np.int32), np.empty(room, np.float32)
    for i, row in enumerate(rows):
        start = at
        for k in range(*cells_of(indptr, columns, row, selection)):
            index = selection.indices[np.uint32(columns[k])]
            kept_columns[at], kept_values[at] = index, values[k]
            at += np.uint64(index >= 0)
        lengths[i] = at - start
    return lengths, kept_columns[:at], kept_values[:at]


def _deal(y: Array, starts: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Divide the rows into at most `count` batches, each in ascending order.

    They are whole blocks where that mixes the classes. Otherwise each class is dealt by itself, in
    runs from all over the file.
    """
    if _mixed(y, starts):
        known = [start + np.flatnonzero(y[start:stop] >= 0) for start, stop in pairwise(starts)]
        hands = np.array_split(rng.permutation(len(known)), min(count, len(known)))
        batches = [np.concatenate([known[block] for block in sorted(hand)]) for hand in hands]
    else:
        run_rows = min(_RUN_ROWS, max(1, len(y) // (_RUNS * count)))
        turn = rng.permutation(len(y) // run_rows + 1)
        order = np.argsort(np.repeat(turn, run_rows)[: len(y)], kind="stable")
        shares = [np.array_split(order[y[order] == kind], count) for kind in (0, 1)]
        batches = [np.sort(np.concatenate(pair)) for pair in zip(*shares, strict=True)]
    return [rows for rows in batches if len(rows)]


def _mixed(y: Array, starts: Array) -> bool:
    """Whether every block has its share of each class, to within a half and chance."""
    counts = np.array([np.add.reduceat(y == kind, starts[:-1], dtype=int) for kind in (0, 1)])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool((np.abs(counts - expected) <= expected / 2 + 4 * np.sqrt(expected) + 2).all())
