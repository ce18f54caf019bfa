"""Rows copied out of their blocks in batches of bounded size, each with its share of both classes.

Coordinate descent crawls when it meets the classes one after the other, as it would in the blocks
of a file sorted by label. A pass over the batches fetches each block a bounded number of times.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront_runtime.arrays import Array, Matrix

BATCH_VALUES = 1 << 22
_RUNS = 16  # a batch of a sorted file takes at least this many runs of rows
_RUN_ROWS = 1024


class Batch(NamedTuple):
    """CSR rows. Unsigned indices spare compiled code the test for negative ones."""

    indptr: Array  # uint64
    columns: Array  # uint32
    values: Array  # float32
    rows: Array  # int64: each row's index among all training rows


def count_values(data: TrainingData) -> dict[str, Array]:
    """For `Learner.share`: in how many rows each feature is not 0."""
    if "value_counts" in data.shared:
        return {"value_counts": data.shared["value_counts"]}
    counts = np.zeros(data.features, np.int64)
    for index in range(len(data.blocks)):
        block = data.blocks[index]
        if data.sparse:
            counts += np.bincount(block.indices, minlength=data.features)
        else:
            counts += np.count_nonzero(block, axis=0)
    return {"value_counts": counts}


def discreet(data: TrainingData, features: Array) -> Array:
    """Marks the features that a label with one positive may have weights for. On a feature that
    most rows have, its weight would give that row's value away."""
    return np.asarray(
        2 * count_values(data)["value_counts"][features] <= data.rows - len(data.unlabelled)
    )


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
        self._indices = np.full(data.features, -1, np.int32)
        self._indices[self._features] = np.arange(self.features)
        count = -(-values_in(data, self._features) // BATCH_VALUES)
        self._rows = _deal(y, data.starts, count, rng) if count > 1 else [np.flatnonzero(y >= 0)]
        self._only = self._gather(self._rows[0]) if len(self._rows) == 1 else None

    def __iter__(self) -> Iterator[Batch]:
        for rows in self._rows:
            checkpoint()
            yield self._gather(rows) if self._only is None else self._only

    def _gather(self, rows: Array) -> Batch:
        if self._data.sparse and self.features < self._data.features:
            pieces = (
                _select(block.indptr, block.indices, block.data, block_rows, self._indices)
                for block, block_rows in self._data.by_block(rows)
            )
        else:
            pieces = (_cells(piece) for piece in self._data.pieces(rows, self._features))
        lengths, columns, values = (np.concatenate(part) for part in zip(*pieces, strict=True))
        indptr = np.zeros(len(rows) + 1, np.uint64)
        np.cumsum(lengths, dtype=np.uint64, out=indptr[1:])
        return Batch(indptr, columns.astype(np.int32, copy=False).view(np.uint32), values, rows)


def _cells(block: Matrix) -> tuple[Array, Array, Array]:
    """The lengths, columns and values of its rows."""
    if isinstance(block, np.ndarray):
        count, width = block.shape
        columns = np.tile(np.arange(width, dtype=np.int32), count)
        return np.full(count, width), columns, block.ravel()
    return np.diff(block.indptr), block.indices, block.data


@compiled()
def _select(
    indptr: Array, columns: Array, values: Array, rows: Array, indices: Array
) -> tuple[Array, Array, Array]:
    """The `_cells` of some rows, in the columns that have one of the new `indices`."""
    lengths, at, room = np.empty(len(rows), np.int64), np.uint64(0), len(values) + 1
    kept_columns, kept_values = (
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    for i, row in enumerate(rows):
        start = at
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            index = indices[np.uint32(columns[k])]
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
