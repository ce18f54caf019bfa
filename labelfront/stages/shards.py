"""A label's fitness shards, spread over its trainer and the workers that help it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from labelfront.cancel import checkpoint
from labelfront.learners.base import Evaluator, LocalShards, TrainingData
from labelfront.stages.tasks import helpers
from labelfront.task_cache import cached


class SpreadShards:
    """The trainer evaluates a share itself, and shards beyond the workers take turns on them."""

    def __init__(self, open_data: Callable[[], TrainingData], size: int | None) -> None:
        """`open_data` is sent to the helpers. With no `size`, each worker has one shard."""
        self._open_data = open_data
        self._helpers = helpers()
        self.size = size or len(self._helpers) + 1
        self._local = LocalShards(open_data())

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        local, *theirs = self._shares(arguments)
        calls = [
            helper.submit(partial(_start, self._open_data, make, share))
            for helper, share in zip(self._helpers, theirs, strict=True)
        ]
        self._local.start(make, local)
        for call in calls:
            call.get()

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        checkpoint()
        if not self._helpers:
            return self._local.ask(requests)
        local, *theirs = self._shares(requests)
        calls = [
            helper.submit(partial(_evaluate, share))
            for helper, share in zip(self._helpers, theirs, strict=True)
        ]
        shares = [self._local.ask(local), *(call.get() for call in calls)]
        return [shares[i % len(shares)][i // len(shares)] for i in range(len(requests))]

    def _shares(self, items: Sequence[Any]) -> list[Sequence[Any]]:
        workers = len(self._helpers) + 1
        return [items[first::workers] for first in range(workers)]


def _start(
    open_data: Callable[[], TrainingData],
    make: Callable[..., Evaluator],
    arguments: Sequence[tuple[Any, ...]],
) -> None:
    shards = LocalShards(open_data(), len(arguments))
    _started()[:] = [shards]
    shards.start(make, arguments)


def _evaluate(requests: Sequence[Any]) -> list[Any]:
    return _started()[0].ask(requests)


def _started() -> list[LocalShards]:
    """A helper's shards stay with it from one call to the next."""
    return cached("shards", list)
