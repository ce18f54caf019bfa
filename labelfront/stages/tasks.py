"""Tasks, and what runs them.

A stage is a function that takes an `Executor`, hands it tasks, and merges the little that they
report. It runs in the runner, so whatever touches rows, features or weights is a task. A task may
run twice or be killed half way: it must give the same output each time, under the same name.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import psutil

from labelfront.cancel import checkpoint, current_stop, stopped_by
from labelfront.task_cache import caching_in
from labelfront_runtime.errors import CodedError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Task(Generic[T_co]):
    title: str  # begins the message if it fails every attempt: "Reading block 3"
    call: Callable[[], T_co]  # a `functools.partial` of a module's function, with small arguments
    memory: int = 0  # roughly its peak in bytes, where that is large: a node runs what fits
    width: int = 1  # workers that it can keep busy: its own, and its `helpers`
    # It runs threads on those workers' cores, so they must share a node. It can also use a GPU.
    one_node: bool = False

    def pieces(self) -> Sequence["Task[T_co]"]:
        """Smaller tasks that take its place once it has failed, to single out the cause."""
        return ()


class TasksFailed(CodedError):
    """Some tasks failed every attempt. The stage's other tasks were run, unless many failed."""

    def __init__(self, causes: Sequence[tuple[Task[Any], str]], attempts: int) -> None:
        task, cause = causes[0]
        super().__init__("task_failed", f"{task.title} failed {attempts} times: {cause}.")
        self.causes = causes
        self.attempts = attempts


class DataLost(Exception):
    """A node took held results with it."""


class Held(Protocol[T_co]):
    """A task's result that stays on the cluster, for later tasks to take as an argument."""

    def get(self) -> T_co:
        """The value, which can be had only within a task.

        The value may be shared with others, so it must not be changed.
        """


class Helper(Protocol):
    """Another worker, which a wide task has to itself."""

    def submit(self, call: Callable[[], T]) -> Held[T]:
        """Start the call there."""


class Executor(ABC):
    """Runs tasks, and tries again those whose worker died. A `CodedError` ends the stage."""

    in_one_process = False  # If so, a task finds what earlier ones left in a held value.

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks can run at once. It may shape tasks, and never their results."""

    @property
    @abstractmethod
    def room(self) -> float:
        """The bytes of held results that a job's tasks may keep in use at once."""

    @property
    @abstractmethod
    def capacity(self) -> float:
        """The bytes that a job may hold on all nodes together, of which none then goes to disk."""

    @property
    def node_memory(self) -> float:
        """The most bytes that one task can have, or 0 while no node is known."""
        return float(psutil.virtual_memory().total)

    @property
    def waiting(self) -> bool:
        """Whether no task runs because other work holds the workers. Any thread may ask."""
        return False

    @abstractmethod
    def completed(self, tasks: Iterable[Task[T]]) -> Generator[tuple[int, T]]:
        """Each task's index and result, as it ends. Tasks are drawn as workers come free.

        Closing the generator stops those that still run.
        """

    @abstractmethod
    def hold(self, tasks: Iterable[Task[T]]) -> list[Held[T]]:
        """As `map`, for results that are too large for the runner and not worth storing."""

    @abstractmethod
    def put(self, value: T) -> Held[T]:
        """Hold an argument that many tasks take, so that it is not sent with each."""

    def map(self, tasks: Iterable[Task[T]]) -> list[T]:
        """The results, in the tasks' order."""
        results = dict(self.completed(tasks))
        return [results[index] for index in range(len(results))]

    def run(self, task: Task[T]) -> T:
        return self.map([task])[0]


class LocalExecutor(Executor):
    """Runs tasks in this process until `stop` is set: in the calling thread, or in several."""

    in_one_process = True

    def __init__(self, stop: threading.Event | None = None, threads: int = 1) -> None:
        self._context = TaskContext(stop or threading.Event())
        self._threads = threads

    @property
    def workers(self) -> int:
        return self._threads

    @property
    def room(self) -> float:
        return math.inf

    @property
    def capacity(self) -> float:
        return math.inf

    def completed(self, tasks: Iterable[Task[T]]) -> Generator[tuple[int, T]]:
        if self._threads == 1:
            yield from enumerate(self._context.perform(task.call) for task in tasks)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            context = partial(TaskContext, self._context.stop, cores=self._threads)
            yield from enumerate(pool.map(lambda task: context().perform(task.call), tasks))

    def hold(self, tasks: Iterable[Task[T]]) -> list[Held[T]]:
        return [self.put(result) for result in self.map(tasks)]

    def put(self, value: T) -> Held[T]:
        return _Value(value)


@dataclass(frozen=True, eq=False)
class _Value(Generic[T]):
    value: T

    def get(self) -> T:
        return self.value


@dataclass(frozen=True)
class TaskContext:
    """What an executor gives a running task, for `checkpoint`, `cached` and `helpers`."""

    stop: threading.Event
    cache: dict[object, Any] = field(default_factory=dict)
    helpers: Sequence[Helper] = ()
    cores: int = 1
    gpu: bool = True  # whether it may use one that it finds

    def perform(self, call: Callable[[], T]) -> T:
        token = _context.set(self)
        try:
            with stopped_by(self.stop), caching_in(self.cache):
                checkpoint()
                return call()
        finally:
            _context.reset(token)


_context: ContextVar[TaskContext | None] = ContextVar("task", default=None)


def within_task() -> Executor:
    """An executor for a task that runs a small stage itself.

    Its steps stop when the task is stopped.
    """
    return LocalExecutor(current_stop())


def changeable(held: Held[T]) -> T:
    """The value, for the last task that needs it to change.

    A worker gets a copy, since its task may run again.
    """
    return held.get() if isinstance(held, _Value) else deepcopy(held.get())


def allowance() -> tuple[int, bool]:
    """For a running task on `one_node`: its cores, and whether it may use a GPU."""
    context = _context.get()
    return (context.cores, context.gpu) if context else (1, True)


def helpers() -> Sequence[Helper]:
    """The running task's helpers. There may be fewer than its `width` asks for, or none."""
    context = _context.get()
    return context.helpers if context else ()
