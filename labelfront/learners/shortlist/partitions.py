"""Rare labels in partitions, each with no more rows than one worker can index.

A partition has related labels, all their positives, the held-out rows, and as many other rows of
the same topics as fit. Those hold most of the negatives that its labels could get wrong.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from labelfront.learners.base import TrainingData
from labelfront.learners.shortlist.topics import topics_of
from labelfront_runtime.arrays import Array, Matrix

# Beside those of the held-out rows. It shapes the model, so it may not follow a node's memory.
PARTITION_VALUES = 24_000_000
# Partitions overlap, so data of up to so many partitions' worth takes less as one.
_UNDIVIDED = 2.5
_POSITIVES_SHARE = 0.8  # of a partition. The rest is kept for rows that have none of its labels.
_TOPICS, _LEAST_SHARE = 64, 0.3


class Partitions(NamedTuple):
    partition_of_label: Array  # for each of the dataset's labels; -1 where it is in none
    partition_starts: Array  # in `partition_rows`, and the end
    partition_rows: Array  # ascending within each, and all labelled
    partition_values: Array  # the most that each one's rows hold

    @classmethod
    def of(cls, data: TrainingData, least_common: int) -> Self:
        """Labels with `least_common` positives train on all rows, and need no partition."""
        labelled = np.delete(np.arange(data.rows, dtype=np.int32), data.unlabelled)
        partition_of_label = np.zeros(data.labels.shape[1], np.int32)
        members, values = [labelled], [data.stored]
        if data.stored > _UNDIVIDED * PARTITION_VALUES:
            topics, sizes = topics_of(data, _TOPICS)
            members = _divide(data, labelled, topics, sizes, least_common, partition_of_label)
            values = [int(sizes[rows].sum()) for rows in members]
        starts = np.cumsum([0, *map(len, members)])
        return cls(partition_of_label, starts, np.concatenate(members), np.array(values))

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))

    @property
    def size(self) -> int:
        return len(self.partition_starts) - 1

    def rows_of(self, partition: int) -> Array:
        return self.partition_rows[slice(*self.partition_starts[partition : partition + 2])]


def _divide(
    data: TrainingData, labelled: Array, topics: Array, sizes: Array, least_common: int, out: Array
) -> list[Array]:
    """Each partition's rows. `out` gets each label's partition."""
    held = labelled[data.split.holdout[labelled]]
    sizes = np.where(data.split.holdout, 0, sizes)
    rng, ones = np.random.default_rng(data.seed), sparse.csc_array(data.labels > 0)
    order = _related_order(ones, topics, rng)
    order = order[np.diff(ones.indptr)[order] < least_common]
    cutter, near = _Cutter(ones[:, order], sizes), _Neighbours(labelled, topics, sizes, rng)
    members: list[Array] = []
    out[:] = -1
    while cutter.done < len(order) or not members:
        first, (rows, room) = cutter.done, cutter.next_rows()
        out[order[first : cutter.done]] = len(members)
        members.append(np.unique(np.concatenate([held, rows, near.draw(rows, room)])))
    return members


def _related_order(ones: Matrix, topics: Array, rng: np.random.Generator) -> Array:
    """The labels by the commonest topic of their rows. Their columns' order has no part in it."""
    by_topic = sparse.csr_array((np.ones(len(topics), np.float32), (range(len(topics)), topics)))
    votes = ones.T @ by_topic
    # A label has few rows to go by, so the labels that it shares them with vote too.
    shares = sparse.diags_array(1 / votes.sum(axis=1).clip(1)) @ votes
    shares.data[shares.data < _LEAST_SHARE] = 0  # This keeps the rows' votes sparse.
    shares.eliminate_zeros()
    agreed = _largest(ones @ shares + _LEAST_SHARE * by_topic)
    by_topic = sparse.csr_array((by_topic.data, agreed, by_topic.indptr))
    marks = rng.integers(2**40, size=len(topics))
    return np.lexsort((ones.T @ marks, _largest(ones.T @ by_topic)))


def _largest(votes: Matrix) -> Array:
    """The column of each row's largest value, or 0."""
    votes = sparse.csr_array(votes)
    width, voted = votes.shape[1], np.diff(votes.indptr) > 0
    keys = np.rint(1024 * votes.data).astype(np.int64) * width + votes.indices
    columns = np.zeros(len(voted), np.int32)
    columns[voted] = np.maximum.reduceat(keys, votes.indptr[:-1][voted]) % width
    return columns


class _Cutter:
    """Takes the labels in order, as many at a time as have their positives fit in a partition."""

    def __init__(self, ones: Matrix, sizes: Array) -> None:
        self.done = 0
        self._ones, self._sizes = ones, sizes
        self._taken = np.zeros(len(sizes), bool)
        self._ends = np.cumsum(np.append(0, ones.T @ sizes.astype(np.int64)))

    def next_rows(self) -> tuple[Array, int]:
        """The next labels' positives, and the values that the partition still has room for."""
        first, used, parts = self.done, 0, [np.zeros(0, np.int32)]
        while self.done < self._ones.shape[1]:
            # So many labels fit even if they share no row. What they do share leaves room for more.
            most = self._ends[self.done] + _POSITIVES_SHARE * PARTITION_VALUES - used
            stop = max(int(np.searchsorted(self._ends, int(most), "right")) - 1, first + 1)
            if stop <= self.done:
                break
            rows = self._ones.indices[self._ones.indptr[self.done] : self._ones.indptr[stop]]
            parts.append(np.unique(rows[~self._taken[rows]]))
            self._taken[parts[-1]] = True
            self.done, used = stop, used + int(self._sizes[parts[-1]].sum())
        rows = np.concatenate(parts).astype(np.int32)
        self._taken[rows] = False
        return rows, PARTITION_VALUES - used


class _Neighbours:
    """Rows of the same topics as some others."""

    def __init__(self, rows: Array, topics: Array, sizes: Array, rng: np.random.Generator) -> None:
        self._rows = rows[np.argsort(topics[rows], kind="stable")]
        self._counts = np.bincount(topics[rows])
        self._topics, self._sizes, self._rng = topics, sizes, rng

    def draw(self, like: Array, values: int) -> Array:
        """Further rows, with up to so many values. Half of the draws are from any topic."""
        draws = 1 + int(2 * PARTITION_VALUES / max(self._sizes.mean(), 1))
        places = self._rng.integers(len(self._rows), size=draws)
        if len(like):
            topics = self._topics[self._rng.choice(like, len(places[::2]))]
            ends = self._counts.cumsum()[topics]
            places[::2] = self._rng.integers(ends - self._counts[topics], ends)
        rows = self._rows[places]
        rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        rows = rows[~np.isin(rows, like)]
        return np.asarray(rows[self._sizes[rows].cumsum() <= values])
