"""Label results in storage. A file holds a batch of them, each with its checksum: a part."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged, has_checksum, verified, with_checksum
from labelfront.dataset.store import Store
from labelfront.learners.packed import Packed
from labelfront.learners.result import LabelResult, PackedResults, read_packed
from labelfront.stages.outputs import name_after
from labelfront.stages.tasks import Executor, Task
from labelfront_runtime.arrays import Array

CHECKED_LABELS = 2**14  # One task checks this many labels.
# Labels train in another order than they are read in. Of the labels that take this many bytes
# together, those that are neighbours in a part share a request.
READ_BYTES = 2**26


class Location(NamedTuple):
    part: str
    start: int
    size: int


def record_of(result: LabelResult) -> bytes:
    return with_checksum(result.to_bytes())


def write_part(store: Store, folder: str, records: Sequence[bytes]) -> list[Location]:
    """The part is named after its content, so a task that runs twice leaves one file."""
    name = f"{folder}/{name_after([[len(record), record[:8].hex()] for record in records])}"
    store.write(name, b"".join(records))
    locations, start = [], 0
    for record in records:
        locations.append(Location(name, start, len(record)))
        start += len(record)
    return locations


@dataclass(frozen=True, eq=False)
class Results(PackedResults):
    """Results that are read on use. A slice is as light, and can be sent to a worker."""

    store: Store
    parts: Sequence[str]
    locations: Array  # a row for each label: its part's number, its start and its size
    folds: Array | None = None  # of each row, which results of earlier formats need

    @classmethod
    def at(cls, store: Store, locations: Iterable[tuple[str, int, int]]) -> "Results":
        numbers: dict[str, int] = {}
        rows = ((numbers.setdefault(part, len(numbers)), *rest) for part, *rest in locations)
        table = np.fromiter(rows, np.dtype((np.int64, 3)))
        return cls(store, list(numbers), table)

    def __len__(self) -> int:
        return len(self.locations)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return next(iter(Results(self.store, self.parts, self.locations[[index]], self.folds)))
        return self.take(index)

    def take(self, labels: Array | slice) -> "Results":
        locations = self.locations[labels].copy()
        used, locations[:, 0] = np.unique(locations[:, 0], return_inverse=True)
        return Results(self.store, [self.parts[number] for number in used], locations, self.folds)

    def __iter__(self) -> Iterator[LabelResult]:
        return map(LabelResult.of, self.packed())

    def packed(self) -> Iterator[Packed]:
        return (self._parse(part, record) for part, record in self._records())

    def damaged(self) -> list[int]:
        """The indices of the results that cannot be read."""
        found = []
        for index, (part, record) in enumerate(self._records()):
            try:
                self._parse(part, record)
            except Damaged:
                found.append(index)
        return found

    def _records(self) -> Iterator[tuple[str, bytes]]:
        windows = self.locations[:, 2].cumsum() // READ_BYTES
        for window in np.split(self.locations, np.flatnonzero(np.diff(windows)) + 1):
            yield from self._read(window) if len(window) else ()

    def _read(self, locations: Array) -> Iterator[tuple[str, bytes]]:
        order = np.lexsort((locations[:, 1], locations[:, 0]))
        numbers, starts, sizes = locations[order].T
        ends = starts + sizes
        apart = (numbers[1:] != numbers[:-1]) | (starts[1:] != ends[:-1])
        records = [("", b"")] * len(order)
        for first, stop in pairwise([0, *(np.flatnonzero(apart) + 1).tolist(), len(order)]):
            checkpoint()
            part, start = self.parts[numbers[first]], int(starts[first])
            try:
                content = self.store.read(part, start, int(ends[stop - 1]))
            except FileNotFoundError:
                content = b""
            cuts = pairwise([0, *(ends[first:stop] - start).tolist()])
            for index, (begin, end) in zip(order[first:stop].tolist(), cuts, strict=True):
                records[index] = part, content[begin:end]
        return iter(records)

    def _parse(self, part: str, record: bytes) -> Packed:
        if has_checksum(record):
            return read_packed(verified(record, self.store, part), self.folds)
        try:
            return read_packed(record, self.folds)
        except (SafetensorError, UnicodeDecodeError, KeyError):
            raise Damaged(self.store, part) from None


def find_damaged(executor: Executor, results: Results) -> list[int]:
    """The labels whose results cannot be read."""
    starts = range(0, len(results), CHECKED_LABELS)
    found = executor.map(
        Task("Checking results", partial(Results.damaged, results[at : at + CHECKED_LABELS]))
        for at in starts
    )
    return [start + index for start, run in zip(starts, found, strict=True) for index in run]
