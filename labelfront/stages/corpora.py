"""Each partition's rows with their index, where every trainer finds them.

If no node holds all blocks, the rows are first dealt out in storage. Otherwise every partition
would read all blocks.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.checksums import verified, with_checksum
from labelfront.dataset.store import Store
from labelfront.learners.base import TrainingData
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.partitions import PARTITION_VALUES, Partitions
from labelfront.stages.preparation import matrix_bytes, matrix_from
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.task_cache import cached
from labelfront_runtime.arrays import Array, Matrix, freeze

_BYTES_PER_VALUE, _BYTES_WHILE_INDEXING = 13, 16
_ON_USE_BATCH = 2**15  # labels, which take several times as long as making their corpus
_TITLE = "Indexing the rows"

Open = Callable[[], TrainingData]  # It is small, and works within a task.


def corpora_of(
    executor: Executor, data: Open, scratch: Store | None, room: float
) -> Sequence[Held[Corpus]]:
    """With `scratch`, the rows go through it. Corpora that pass `room` are made on use."""
    count, values, runs = executor.run(Task(_TITLE, partial(_sizes, data)))
    memory, tiles = _BYTES_WHILE_INDEXING * values, None
    if scratch and count > 1:
        dealing = (Task(_TITLE, partial(_deal, data, run, scratch), memory) for run in runs)
        tiles = executor.put(_Tiles(scratch, runs, np.array(executor.map(dealing))))
    corpora = [_OnUse(data, partition, tiles) for partition in range(count)]
    if _BYTES_PER_VALUE * values * count > room:
        return corpora
    return executor.hold(Task(_TITLE, corpus.get, memory) for corpus in corpora)


class Corpora(Sequence[Corpus]):
    """A worker keeps only the last that it used, whichever of a job's steps asked for it."""

    def __init__(self, held: Sequence[Held[Corpus]]) -> None:
        self._held = held

    def __len__(self) -> int:
        return len(self._held)

    def __getitem__(self, index: Any) -> Any:
        kept = kept_corpus()
        if (self, index) not in kept:
            kept.clear()
            kept[self, index] = Corpus._make(map(freeze, self._held[index].get()))
        return kept[self, index]


def kept_corpus() -> dict[tuple[Corpora, int], Corpus]:
    return cached("corpus", dict)


class Stretch(NamedTuple):
    """Labels that train one after another. No batch has labels of two stretches."""

    labels: Array
    least_batch: int = 1


def stretches(corpora: Sequence[Held[Corpus]], labels: Array, partitions: Array) -> list[Stretch]:
    """The labels by their partitions. Those that train on all rows take longest, and come first."""
    order = np.argsort(partitions, kind="stable")
    found, starts = np.unique(partitions[order], return_index=True)
    return [
        Stretch(part, _ON_USE_BATCH if at >= 0 and isinstance(corpora[at], _OnUse) else 1)
        for at, part in zip(found, np.split(labels[order], starts[1:]), strict=True)
    ]


@dataclass(frozen=True)
class _Tiles:
    """A file for each run of blocks, with a tile of its rows for each partition."""

    store: Store
    runs: Sequence[range]
    starts: Array  # runs × (partitions + 1)

    def of(self, partition: int) -> Iterator[Matrix]:
        for run, (start, end) in zip(
            self.runs, self.starts[:, partition : partition + 2].tolist(), strict=True
        ):
            checkpoint()
            content = b""
            with suppress(FileNotFoundError):
                content = self.store.read(_name(run), start, end)
            yield matrix_from(verified(content, self.store, _name(run)))


@dataclass(frozen=True)
class _OnUse:
    data: Open
    partition: int
    tiles: Held[_Tiles] | None

    def get(self) -> Corpus:
        data = self.data()
        partitions = Partitions.from_shared(data.shared)
        rows = partitions.rows_of(self.partition)
        pieces = self.tiles.get().of(self.partition) if self.tiles else data.pieces(rows)
        return Corpus.of(data, rows, pieces, partitions.partition_values[self.partition])


def _sizes(open_data: Open) -> tuple[int, int, list[range]]:
    """How many partitions there are, the values of the largest, and runs of half as many."""
    data = open_data()
    partitions, blocks = Partitions.from_shared(data.shared), range(len(data.blocks))
    values = int(partitions.partition_values.max())
    step = 1 + PARTITION_VALUES * len(blocks) // (2 * max(data.stored, 1))
    return partitions.size, values, [blocks[first : first + step] for first in blocks[::step]]


def _deal(open_data: Open, run: range, store: Store) -> list[int]:
    """Returns where each partition's tile starts in the run's file, and the end."""
    data = open_data()
    partitions, ends = Partitions.from_shared(data.shared), data.starts[[run.start, run.stop]]
    whole, starts = sparse.vstack([sparse.csr_array(data.blocks[index]) for index in run]), [0]
    with TemporaryDirectory() as folder:
        with Path(folder, "tiles").open("wb") as file:
            for rows in map(partitions.rows_of, range(partitions.size)):
                tile = whole[rows[slice(*rows.searchsorted(ends.astype(rows.dtype)))] - ends[0]]
                starts.append(starts[-1] + file.write(with_checksum(matrix_bytes(tile))))
        store.write(_name(run), Path(file.name))
    return starts


def _name(run: range) -> str:
    return f"partitions-{run.start}"
