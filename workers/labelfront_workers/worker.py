"""The Ray actor. It holds one CPU, and serves as a label trainer or as a fitness shard.

One class plays both parts so that a shard needs no process start and no CPU of its own: a
sharded label borrows warm workers, and its trainer evaluates a share too. No number of shards
can then wait for a CPU that a trainer holds.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ray
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that its threads are limited too)
from threadpoolctl import threadpool_limits

from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Evaluator, Label, Learner, LocalShards, TrainingData
from labelfront.learners.result import train_label
from labelfront.stages.warmup import warm_up_worker
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_workers.staged import measure

WATCH_SECONDS = 3.0


class Interrupted(Exception):
    """The runner has called the task off."""


@dataclass(frozen=True)
class Task:
    """What every call about a job's data carries."""

    number: int  # unique in the pool: `interrupt` names it
    staged: Any  # a reference to the job's `Staged`


@dataclass(frozen=True)
class Trained:
    """A finished label, as the runner stores it."""

    summary: dict[str, Any]
    content: bytes
    seconds: float


class Worker:
    def __init__(self, patience: float) -> None:
        threadpool_limits(1)  # a product's rounding depends on the number of threads
        self._opened: tuple[Any, Learner, TrainingData] | None = None
        self._shards: LocalShards | None = None
        self._running = 0
        self._interrupted = -1
        self._watched = time.monotonic()
        threading.Thread(target=self._leave_when_forgotten, args=[patience], daemon=True).start()

    # Called by the pool, also while a task runs.

    def warm_up(self) -> None:
        warm_up_worker()

    def watch(self) -> None:
        """Return after a while. The pool learns that we live, and we that the runner does."""
        self._watched = time.monotonic()
        time.sleep(WATCH_SECONDS)

    def interrupt(self, number: int) -> None:
        self._interrupted = number

    def forget(self, before: int) -> None:
        """Let go of the last job's data, so that Ray can free it, unless a later task has come."""
        if self._running < before:
            self._opened = self._shards = None

    # Once per job.

    def preprocess(
        self, dataset: StoredDataset, preprocessor: Preprocessor, index: int
    ) -> tuple[tuple[int, int], Matrix]:
        block = preprocessor.transform(dataset.blocks[index])
        return measure(block), block

    def share(self, task: Task) -> tuple[bool, dict[str, Array]]:
        learner, data = self._open(task)
        shared = learner.share(data)
        return bool(shared), shared

    # As a label trainer.

    def train(
        self, task: Task, labels: Sequence[Label], count: int, helpers: Sequence[Any]
    ) -> list[Trained]:
        learner, data = self._open(task)
        shards = _RemoteShards(self, task, count, helpers)
        trained = []
        for label in labels:
            self.checkpoint()
            began = time.perf_counter()
            result = train_label(learner, data, label, shards)
            trained.append(
                Trained(result.summary(), result.to_bytes(), time.perf_counter() - began)
            )
        self._shards = None
        return trained

    # As one or more fitness shards.

    def start_shards(
        self, task: Task, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]
    ) -> None:
        self._shards = LocalShards(self._open(task)[1], len(arguments))
        self._shards.start(make, arguments)

    def evaluate(self, requests: Sequence[Any]) -> list[Any]:
        self.checkpoint()
        if self._shards is None:
            raise Interrupted
        return self._shards.ask(requests)

    def checkpoint(self) -> None:
        if self._running == self._interrupted:
            raise Interrupted

    def _open(self, task: Task) -> tuple[Learner, TrainingData]:
        self._running = task.number
        opened = self._opened
        if opened is None or opened[0] != task.staged:
            opened = self._opened = None  # the old job's data goes before the new one's comes
            staged = ray.get(task.staged)
            opened = self._opened = task.staged, staged.learner, staged.open(self.checkpoint)
        return opened[1:]

    def _leave_when_forgotten(self, patience: float) -> None:
        """A paused runner would hold our CPU for ever, and starve the one that takes over."""
        while time.monotonic() - self._watched < patience:
            time.sleep(1)
        os._exit(0)


class _RemoteShards:
    """A label's shards, dealt out among its trainer and the workers that help it."""

    def __init__(self, trainer: Worker, task: Task, size: int, helpers: Sequence[Any]) -> None:
        self.size = size
        self._trainer = trainer
        self._task = task
        self._helpers = helpers

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        own, theirs = self._deal(arguments)
        calls = [helper.start_shards.remote(self._task, make, hand) for helper, hand in theirs]
        self._trainer.start_shards(self._task, make, own)
        if calls:
            ray.get(calls)

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        own, theirs = self._deal(requests)
        if not theirs:
            return self._trainer.evaluate(own)
        calls = [helper.evaluate.remote(hand) for helper, hand in theirs]
        hands = [self._trainer.evaluate(own), *ray.get(calls)]
        return [hands[i % len(hands)][i // len(hands)] for i in range(len(requests))]

    def _deal(self, items: Sequence[Any]) -> tuple[Sequence[Any], list[tuple[Any, Sequence[Any]]]]:
        step = len(self._helpers) + 1
        return items[::step], [
            (helper, items[i::step]) for i, helper in enumerate(self._helpers, 1)
        ]


# Threads: the task, `watch`, and `interrupt` or `forget`. The pool replaces a worker that dies.
RemoteWorker: Any = ray.remote(Worker).options(num_cpus=1, max_concurrency=4)
