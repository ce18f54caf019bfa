"""The start of the stage `train`: bring the prepared features to where every trainer finds them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.learners.base import Learner, TrainingData
from labelfront.stages.prepare import Preparation, Summary
from labelfront.stages.store import Output, name_after, pack, unpack
from labelfront.stages.tasks import Executor, Held, Task, cached
from labelfront_runtime.arrays import Array, Matrix, freeze
from labelfront_runtime.errors import Notice

STORE_BYTES_PER_SECOND = 50e6  # shared work that comes faster than this is not worth storing


@dataclass(frozen=True)
class Loaded:
    """All that a worker needs to train any of a job's labels."""

    learner: Learner
    preparation: Preparation
    blocks: Sequence[Held[Matrix]]
    resident: bool  # whether every node has room for all the blocks at once
    shared: Held[dict[str, Array]] | None = None

    def data(self) -> TrainingData:
        shared = self.shared.get() if self.shared else {}
        frozen = {name: freeze(array) for name, array in shared.items()}
        return self.preparation.data(_Blocks(self), frozen)


@dataclass(frozen=True)
class Outlook:
    """What the learner expects of the data, from its shape."""

    notices: list[Notice]
    round_seconds: float
    views: Sequence[str]


def outlook(executor: Executor, preparation: Preparation, learner: Learner) -> Outlook:
    return executor.run(Task("Looking at the features", partial(_outlook, preparation, learner)))


def load(
    executor: Executor, preparation: Preparation, summary: Summary, learner: Learner, params: Any
) -> Held[Loaded]:
    """Each block stays on the node that read it. `params` are the learner's, as JSON."""
    blocks = executor.hold(
        Task(f"Loading block {index}", partial(preparation.block, index))
        for index in range(summary.blocks)
    )
    loaded = Loaded(learner, preparation, blocks, summary.bytes < executor.room)
    output = Output(preparation.store, f"shared-{name_after(learner.version, params)}")
    (shared,) = executor.hold(
        [Task("The work that all labels share", partial(_share, loaded, output))]
    )
    return executor.put(replace(loaded, shared=shared))


def opened(held: Held[Loaded]) -> tuple[Loaded, TrainingData]:
    """Within a task. A worker opens a job's data once."""

    def open_now() -> tuple[Loaded, TrainingData]:
        loaded = held.get()
        return loaded, loaded.data()

    return cached(held, open_now)


def _outlook(preparation: Preparation, learner: Learner) -> Outlook:
    data = preparation.data((), {})
    return Outlook(learner.notices(data), learner.round_seconds(data), data.layout.views)


def _share(loaded: Loaded, output: Output) -> dict[str, Array]:
    with suppress(Damaged):
        return unpack(output.read())[1]
    data, began = loaded.data(), time.perf_counter()
    shared = loaded.learner.share(data)
    size = sum(array.nbytes for array in shared.values())
    if 0 < size < (time.perf_counter() - began) * STORE_BYTES_PER_SECOND:
        output.write(pack(None, shared))
    return shared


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
