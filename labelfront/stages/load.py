"""The start of the stage `train`: bring the prepared features to where every trainer finds them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.codec import MAX_ARRAY_BYTES, pack, unpack
from labelfront.dataset.store import Store
from labelfront.learners.base import Learner, TrainingData
from labelfront.selection.bands import Evidence
from labelfront.stages.corpora import Corpora, corpora_of, kept_corpus
from labelfront.stages.outputs import Output, name_after
from labelfront.stages.preparation import Preparation, PreparationSummary
from labelfront.stages.shards import SpreadShards
from labelfront.stages.tasks import Executor, Held, Task, within_task
from labelfront.task_cache import cached
from labelfront_runtime.arrays import Array, Matrix, freeze

# Shared work that yields more bytes per CPU second than this is not worth storing.
STORE_BYTES_PER_SECOND = 10e6
_SHARING = "The work that all labels share"


@dataclass(frozen=True)
class Loaded:
    """All that a worker needs to train any of a job's labels."""

    learner: Learner
    preparation: Preparation
    blocks: Sequence[Held[Matrix]]
    resident: bool  # whether every node has room for all the blocks at once
    shared: Sequence[Held[dict[str, Array]]] = ()
    corpora: Sequence[Held[Any]] = ()

    def data(self) -> TrainingData:
        frozen = {name: freeze(a) for held in self.shared for name, a in held.get().items()}
        return replace(self.preparation.data(_Blocks(self), frozen), corpora=Corpora(self.corpora))


def load(
    executor: Executor,
    preparation: Preparation,
    summary: PreparationSummary,
    learner: Learner,
    shards: int = 1,
    scratch: Store | None = None,
) -> Held[Loaded]:
    """Each block stays on the node that read it or, if they are too many, in storage."""
    blocks: Sequence[Held[Matrix]] = [_Stored(preparation, i) for i in range(summary.blocks)]
    if summary.bytes < executor.capacity:
        blocks = executor.hold(Task(f"Loading block {i}", b.get) for i, b in enumerate(blocks))
    loaded = Loaded(learner, preparation, blocks, summary.bytes < executor.room)
    sharing = partial(_share, loaded, _output("shared", preparation, learner))
    loaded = replace(loaded, shared=executor.hold([Task(_SHARING, sharing)]))
    if learner.features.shortlists:
        room = executor.capacity - (summary.bytes if summary.bytes < executor.capacity else 0)
        data = partial(_data, executor.put(loaded))
        corpora = corpora_of(executor, data, None if loaded.resident else scratch, room)
        loaded = replace(loaded, corpora=corpora)
    if learner.pieces:
        output = _output("joined", preparation, learner)
        joined = _in_pieces(executor, learner, loaded, output, shards)
        loaded = replace(loaded, shared=[*loaded.shared, joined])
    return executor.put(loaded)


def evidence_of(preparation: Preparation, learner: Learner) -> Evidence | None:
    """The scores that the learner pooled, if it pools any. If they are lost, this task does."""
    if not learner.pieces:
        return None
    with suppress(Damaged):
        return Evidence.from_shared(unpack(_output("joined", preparation, learner).read())[1])
    loaded = load(within_task(), preparation, preparation.summary, learner)
    return Evidence.from_shared(loaded.get().shared[-1].get())


def _output(kind: str, preparation: Preparation, learner: Learner) -> Output:
    return Output(preparation.store, f"{kind}-{name_after(learner.version, repr(learner))}")


def _in_pieces(
    executor: Executor, learner: Learner, loaded: Loaded, output: Output, shards: int
) -> Held[dict[str, Array]]:
    held, pieces = executor.put(loaded), []
    if not executor.run(Task(_SHARING, output.is_whole)):
        calls = (partial(_share_piece, learner, held, index) for index in range(learner.pieces))
        pieces = executor.hold([Task(_SHARING, call) for call in calls])
    joining = partial(_join, learner, held, pieces, output, shards)
    return executor.hold([Task(_SHARING, joining, width=shards)])[0]


def opened(held: Held[Loaded]) -> tuple[Loaded, TrainingData]:
    """Within a task. A worker opens a job's data once."""

    def open_now() -> tuple[Loaded, TrainingData]:
        loaded = held.get()
        return loaded, loaded.data()

    return cached(held, open_now)


def shards_of(held: Held[Loaded], size: int | None) -> SpreadShards:
    """Within a task. With no `size`, each of the task's workers has one shard."""
    return SpreadShards(partial(_data, held), size)


def _data(held: Held[Loaded]) -> TrainingData:
    return opened(held)[1]


def _share(loaded: Loaded, output: Output) -> dict[str, Array]:
    with suppress(Damaged):
        return unpack(output.read())[1]
    data, began = loaded.data(), time.thread_time()
    shared = loaded.learner.share(data)
    size = sum(array.nbytes for array in shared.values())
    if 0 < size < min((time.thread_time() - began) * STORE_BYTES_PER_SECOND, MAX_ARRAY_BYTES):
        output.write(pack(None, shared))
    return shared


def _share_piece(learner: Learner, held: Held[Loaded], index: int) -> Any:
    piece = learner.share_piece(opened(held)[1], index)
    kept_corpus().clear()  # The common labels come next, and need the memory.
    return piece


def _join(
    learner: Learner, held: Held[Loaded], pieces: Sequence[Held[Any]], output: Output, shards: int
) -> dict[str, Array]:
    """Join the pieces and store the result. If there are none, it was stored earlier."""
    if not pieces:
        return unpack(output.read())[1]
    parts = [piece.get() for piece in pieces]
    joined = learner.join_pieces(opened(held)[1], parts, shards_of(held, shards))
    output.write(pack(None, joined))
    return joined


@dataclass(frozen=True)
class _Stored:
    preparation: Preparation
    index: int

    def get(self) -> Matrix:
        return self.preparation.block(self.index)


class _Blocks(Sequence[Matrix]):
    """Blocks fetched on use. Ray can evict a block again unless it is kept here."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._kept: dict[int, Matrix] = {}

    def __len__(self) -> int:
        return len(self._loaded.blocks)

    def __getitem__(self, index: Any) -> Any:
        checkpoint()
        if index in self._kept:
            return self._kept[index]
        block = freeze(self._loaded.blocks[index].get())
        if self._loaded.resident:
            self._kept[index] = block
        return block
