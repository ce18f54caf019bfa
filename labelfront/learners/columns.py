"""Many labels' results as columns, so that no label costs a call of NumPy."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from labelfront.dataset.codec import unpack
from labelfront.learners.packed import Packed
from labelfront_runtime.arrays import Array
from labelfront_runtime.scorer import compress

BATCH_LABELS, BATCH_BYTES = 4096, 2**22  # that are unpacked at a time


class Ragged(NamedTuple):
    """Label i has the values from `starts[i]` to `starts[i + 1]`."""

    values: Array
    starts: Array

    @classmethod
    def of(cls, cells: Sequence[bytes], kind: type) -> Self:
        values: Array = np.frombuffer(b"".join(cells), kind)
        return cls(values, np.cumsum([0, *map(len, cells)]) // values.itemsize)

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        return np.arange(len(self.starts) - 1).repeat(self.lengths)

    def at(self, label: int) -> Array:
        return self.values[self.starts[label] : self.starts[label + 1]]


class ResultColumns:
    """The properties are those of `Label` and `LabelFit`, with an entry for each label."""

    def __init__(self, labels: Sequence[Packed]) -> None:
        self.labels = labels
        self.positives = Ragged.of(self.cells("positives"), np.uint32)
        self.missing = Ragged.of(self.cells("missing"), np.uint32)
        self.listed = Ragged.of(list(map(Packed.listed_rows, labels)), np.uint32)
        self.scores = Ragged.of(self.cells("scores"), np.float32)
        self.bias = Ragged.of(self.cells("bias"), np.float64)
        remarks, self.remark_indices = distinct(self.cells("remarks"))
        # These are the different pairs of details and notices.
        self.remarks: list[Any] = [unpack(each)[0] for each in remarks]

    @classmethod
    def batches(cls, labels: Iterable[Packed]) -> Iterator[Self]:
        batch, size = [], 0
        for label in labels:
            batch.append(label)
            size += len(label.scores) + len(label.positives) + len(label.extras)
            for voter in label.voters:
                size += len(voter[3])
            if size >= BATCH_BYTES or len(batch) == BATCH_LABELS:
                yield cls(batch)
                batch, size = [], 0
        if batch:
            yield cls(batch)

    def __len__(self) -> int:
        return len(self.labels)

    def cells(self, field: str) -> list[Any]:
        return list(map(attrgetter(field), self.labels))

    def column(self, field: str) -> Array:
        return np.array(self.cells(field))

    def has_detail(self, name: str) -> Array:
        return np.array([name in details for details, _ in self.remarks])[self.remark_indices]

    @cached_property
    def negatives(self) -> Array:
        known = self.column("rows") - self.column("unlabelled") - self.missing.lengths
        return np.asarray(known - self.positives.lengths)

    @property
    def constant(self) -> Array:
        both = (self.positives.lengths > 0) & (self.negatives > 0)
        return np.asarray(~(self.column("by_name") | both))

    @property
    def log_odds(self) -> Array:
        return np.asarray(np.log((self.positives.lengths + 1) / (self.negatives + 1)))

    @cached_property
    def unlisted(self) -> Array:
        """The held-out rows that each label does not list."""
        return np.asarray(self.column("unlisted_negatives") + self.column("unlisted_positives"))

    @property
    def floors(self) -> Array:
        first = self.bias.values[self.bias.starts[:-1]]
        return np.where(self.column("compressed"), compress(first), first).astype(np.float32)

    @cached_property
    def truth(self) -> Ragged:
        """int8 for each listed row: 1 where it is positive, and otherwise 0."""
        listed, true = (each.owners << 32 | each.values for each in (self.listed, self.positives))
        indices, y = listed.searchsorted(true), np.zeros(len(listed), np.int8)
        y[indices[listed.searchsorted(true, "right") > indices]] = 1
        return Ragged(y, self.listed.starts)


def distinct(cells: Iterable[Any]) -> tuple[list[Any], Array]:
    """The different cells in the order of their first appearance, and each cell's index there."""
    numbers: dict[Any, int] = {}
    indices = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int32)
    return list(numbers), indices
