"""A job's data in Ray's object store, as the workers read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from labelfront.learners.base import Learner, TrainingData
from labelfront_runtime.arrays import Matrix, freeze


@dataclass(frozen=True)
class Staged:
    """All that a worker needs for a job. It enters the object store once, for every label."""

    learner: Learner
    data: TrainingData  # without its blocks and shared arrays, for which the references stand
    blocks: list[Any]
    shared: Any | None
    resident: bool  # whether every node has room for all the blocks at once

    def open(self, checkpoint: Callable[[], None]) -> TrainingData:
        shared = {} if self.shared is None else ray.get(self.shared)
        split = self.data.split
        for array in (self.data.starts, split.folds, split.trains, split.holdout, *shared.values()):
            freeze(array)
        return replace(self.data, blocks=_Blocks(self, checkpoint), shared=shared)


class _Blocks(Sequence[Matrix]):
    """Blocks fetched on use. Ray can evict a block again unless it is kept here."""

    def __init__(self, staged: Staged, checkpoint: Callable[[], None]) -> None:
        self._staged = staged
        self._checkpoint = checkpoint
        self._kept: dict[int, Matrix] = {}

    def __len__(self) -> int:
        return len(self._staged.blocks)

    def __getitem__(self, index: Any) -> Any:
        self._checkpoint()
        if index in self._kept:
            return self._kept[index]
        block = freeze(ray.get(self._staged.blocks[index]))
        if self._staged.resident:
            self._kept[index] = block
        return block


def measure(block: Matrix) -> tuple[int, int]:
    """The values that a block stores, and its bytes."""
    return block.size, block.size * (8 if hasattr(block, "indices") else 4)


def fits_every_node(size: int) -> bool:
    """Whether `size` bytes leave most of the smallest worker node's object store to other jobs."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    stores = [node.get("object_store_memory", 0) for node in nodes if node.get("CPU")]
    return bool(size < min(stores, default=0) / 4)
