"""Offspring are spread over the shards. What each becomes depends on nothing but itself."""

from collections.abc import Sequence
from typing import Any

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.mosvm.dual import Dual
from labelfront.learners.mosvm.spaces import space_of
from labelfront_runtime.arrays import Array


class Shard:
    """Answers a list of tasks: a method of `Dual` by name, and its arguments."""

    def __init__(self, data: TrainingData, signs: Array) -> None:
        self._dual = Dual(space_of(data), signs)

    def __call__(self, tasks: list[tuple[Any, ...]]) -> list[Any]:
        return [getattr(self._dual, name)(*arguments) for name, *arguments in tasks]


def spread(shards: Shards, tasks: Sequence[tuple[Any, ...]], per_shard: int) -> list[Any]:
    """The tasks' answers, in order. No shard is given more than `per_shard` at a time."""
    answers: list[Any] = []
    for start in range(0, len(tasks), shards.size * per_shard):
        wave = list(tasks[start : start + shards.size * per_shard])
        replies = shards.ask([wave[shard :: shards.size] for shard in range(shards.size)])
        for shard, reply in enumerate(replies):
            wave[shard :: shards.size] = reply
        answers += wave
    return answers
