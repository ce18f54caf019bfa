"""Tasks, and what runs them.

A stage is a function that takes an `Executor`, hands it tasks, and merges the little that they
report. It runs in the runner, so whatever touches rows, features or weights is a task. A task may
run twice or be killed half way: it must give the same output each time, under the same name.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from labelfront.cancel import checkpoint, stopped_by

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_CACHED_VALUES = 4
_cache: ContextVar[dict[Hashable, Any] | None] = ContextVar("cache", default=None)


@dataclass(frozen=True)
class Task(Generic[T_co]):
    title: str  # begins the message if it fails every attempt: "Reading block 3"
    call: Callable[[], T_co]  # a `functools.partial` of a module's function, with small arguments
    memory: int = 0  # roughly its peak in bytes, where that is large: a node runs what fits


class Held(Protocol[T_co]):
    """A task's result that stays on the cluster, for later tasks to take as an argument."""

    def get(self) -> T_co:
        """Only within a task. The value may be shared with others, so it must not be changed."""


class Executor(ABC):
    """Runs tasks, and tries again those whose worker died. A `CodedError` ends the stage."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks can run at once. It may shape tasks, and never their results."""

    @abstractmethod
    def completed(self, tasks: Iterable[Task[T]]) -> Iterator[tuple[int, T]]:
        """Each task's place and result, as it ends. Tasks are drawn as workers come free."""

    @abstractmethod
    def hold(self, tasks: Iterable[Task[T]]) -> list[Held[T]]:
        """As `map`, for results that are too large for the runner and not worth storing."""

    def map(self, tasks: Iterable[Task[T]]) -> list[T]:
        """The results, in the tasks' order."""
        results = dict(self.completed(tasks))
        return [results[place] for place in range(len(results))]

    def run(self, task: Task[T]) -> T:
        return self.map([task])[0]


class LocalExecutor(Executor):
    """Runs tasks one after another in the calling thread, until `stop` is set."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self._stop = stop or threading.Event()
        self._cache: dict[Hashable, Any] = {}

    @property
    def workers(self) -> int:
        return 1

    def completed(self, tasks: Iterable[Task[T]]) -> Iterator[tuple[int, T]]:
        for place, task in enumerate(tasks):
            yield place, perform(task.call, self._stop, self._cache)

    def hold(self, tasks: Iterable[Task[T]]) -> list[Held[T]]:
        return [_Value(result) for result in self.map(tasks)]


@dataclass(frozen=True)
class _Value(Generic[T]):
    value: T

    def get(self) -> T:
        return self.value


def perform(call: Callable[[], T], stop: threading.Event, cache: dict[Hashable, Any]) -> T:
    """How an executor makes a task's call, so that `checkpoint` and `cached` work within it."""
    token = _cache.set(cache)
    try:
        with stopped_by(stop):
            checkpoint()
            return call()
    finally:
        _cache.reset(token)


def cached(key: Hashable, load: Callable[[], T]) -> T:
    """`load()`, which a busy worker keeps for its next tasks: a preprocessor, or a model."""
    cache = _cache.get()
    if cache is None:
        return load()
    value: T = cache.pop(key) if key in cache else load()
    cache[key] = value
    while len(cache) > _CACHED_VALUES:
        del cache[next(iter(cache))]
    return value
