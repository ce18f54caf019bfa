"""Runs a job's tasks on borrowed workers, and tries again what a crash has cost."""

import errno
import itertools
import logging
import operator
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import ray
from ray.exceptions import (
    ObjectLostError,
    ObjectStoreFullError,
    OutOfDiskError,
    OutOfMemoryError,
    RayError,
    RayTaskError,
)

from labelfront.cancel import Cancelled
from labelfront.stages.tasks import DataLost, Executor, Held, Task, TasksFailed
from labelfront_runtime.errors import CodedError
from labelfront_workers.pool import Borrower, Loan, Pool
from labelfront_workers.worker import Reference, Ticket, on_gpu

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_ATTEMPTS = 4
MAX_GIVEN_UP = 10  # with so many tasks failing, the rest are not worth the wait
WAIT_SECONDS = 0.05
_numbers = itertools.count(1)
_NO_MEMORY = (MemoryError, OutOfMemoryError, ObjectStoreFullError)


class RayExecutor(Executor):
    """One for each job or dataset. It raises `Cancelled` soon after `stop` is set."""

    def __init__(self, pool: Pool, stop: threading.Event, project: str) -> None:
        self._pool = pool
        self._stop = stop
        self._project = project
        self._number = next(_numbers)
        self._starved = False
        self._borrower: Borrower | None = None  # of the latest stage

    @property
    def workers(self) -> int:
        return max(self._pool.share, 1)

    @property
    def room(self) -> float:
        """Most of every node's object store is left to other jobs."""
        return min(self._pool.nodes.stores, default=0) / 4

    @property
    def capacity(self) -> float:
        return sum(self._pool.nodes.stores) / 2

    @property
    def node_memory(self) -> float:
        return self._pool.nodes.most_memory

    @property
    def waiting(self) -> bool:
        return self._borrower is not None and self._pool.keeps_waiting(self._borrower)

    def completed(self, tasks: Iterable[Task[T]]) -> Generator[tuple[int, T]]:
        return self._results(tasks, hold=False)

    def hold(self, tasks: Iterable[Task[T]]) -> list[Held[T]]:
        held = dict(self._results(tasks, hold=True))
        return [held[index] for index in range(len(held))]

    def put(self, value: T) -> Held[T]:
        return Reference(ray.put(value))

    def _results(self, tasks: Iterable[Task[Any]], *, hold: bool) -> Generator[tuple[int, Any]]:
        """However this ends, the workers are free by then."""
        with self._pool.borrower(self._project, starved=self._starved) as borrower:
            self._borrower = borrower
            run = _Run(self._pool, borrower, iter(tasks), job=self._number, hold=hold)
            try:
                while not run.finished:
                    yield from run.next_results(self._stop)
            finally:
                run.call_off()
                self._starved = borrower.starved
        if run.given_up:
            raise TasksFailed(run.given_up, MAX_ATTEMPTS)


@dataclass(frozen=True)
class _Waiting:
    index: int
    task: Task[Any]
    failures: int = 0


@dataclass(frozen=True)
class _Running:
    waiting: _Waiting
    loan: Loan
    outcome: Future[Any]
    held: Reference[Any] | None


class _Run:
    """The tasks of one call to the executor."""

    def __init__(
        self, pool: Pool, borrower: Borrower, tasks: Iterator[Task[Any]], *, job: int, hold: bool
    ) -> None:
        self.given_up: list[tuple[Task[Any], str]] = []
        self._pool = pool
        self._borrower = borrower
        self._job = job
        self._hold = hold
        self._tasks = tasks
        self._numbered = enumerate(tasks)
        self._waiting: deque[_Waiting] = deque()
        self._least_memory = 0.0  # grows when tasks run out of it, so that fewer share a node

    @property
    def finished(self) -> bool:
        return not self._borrower.loans and self._next() is None

    def next_results(self, stop: threading.Event) -> list[tuple[int, Any]]:
        """Wait for tasks to end. Their workers get new ones before the caller gets the results."""
        while not stop.is_set():
            self._launch()
            if ended := self._take_ended():
                results = [_result(running) for running in ended if self._went_well(running)]
                self._launch()
                self._pool.stop_asking(self._borrower)
                return results
            if cause := self._pool.start_failure:
                raise CodedError("no_workers", f"No worker can start: {cause}")
        raise Cancelled

    def call_off(self) -> None:
        self._pool.stop_asking(self._borrower)
        self._borrower.backlog = 0
        for loan in self._borrower.loans:
            self._pool.interrupt(loan)
        while self._borrower.loans and self._pool.alive:
            self._take_ended()

    def _next(self) -> _Waiting | None:
        if len(self.given_up) >= MAX_GIVEN_UP:
            return None
        if not self._waiting and (drawn := next(self._numbered, None)):
            self._waiting.append(_Waiting(*drawn))
        return self._waiting[0] if self._waiting else None

    def _launch(self) -> None:
        while waiting := self._next():
            task = waiting.task
            if task.one_node and self._pool.nodes.has_gpu:
                task = replace(task, call=partial(on_gpu, task.call), width=1, one_node=False)
                self._waiting[0] = replace(waiting, task=task)
            memory = max(task.memory, self._least_memory)
            loan = self._pool.lend(self._borrower, task.width, memory, one_node=task.one_node)
            if loan is None:
                undrawn = operator.length_hint(self._tasks, 2 * self._pool.share)
                self._borrower.backlog = (len(self._waiting) + undrawn) * task.width
                return
            self._start(self._waiting.popleft(), loan)
        self._borrower.backlog = 0
        self._pool.stop_asking(self._borrower)

    def _start(self, waiting: _Waiting, loan: Loan) -> None:
        first, *helpers = loan.actors
        arguments = Ticket(loan.number, self._job), waiting.task.call, helpers
        held: Reference[Any] | None = None
        try:
            if self._hold:
                result, outcome = first.hold.remote(*arguments)
                held = Reference(result)
            else:
                outcome = first.run.remote(*arguments)
        except BaseException:
            self._pool.take_back(self._borrower, loan, broken=False)
            raise
        running, inbox = _Running(waiting, loan, outcome.future(), held), self._borrower.inbox
        running.outcome.add_done_callback(partial(_post, inbox, [running]))

    def _take_ended(self) -> list[_Running]:
        inbox, news = self._borrower.inbox, []
        with suppress(Empty):
            news.append(inbox.get(timeout=WAIT_SECONDS))
            while True:
                news.append(inbox.get_nowait())
        ended = [running for running in news if running]
        for running in ended:
            error = _cause(running.outcome.exception())
            broken = isinstance(error, RayError) and not isinstance(error, ObjectLostError)
            self._pool.take_back(self._borrower, running.loan, broken=broken)
        return ended

    def _went_well(self, running: _Running) -> bool:
        error = _cause(running.outcome.exception())
        if error is None:
            return True
        _raise_if_hopeless(error)
        if running.loan.interrupted_at is not None:
            waiting = running.waiting
            if waiting.task.one_node:  # On one core it cannot be interrupted again.
                waiting = replace(waiting, task=replace(waiting.task, width=1))
            self._waiting.append(waiting)
            return False
        log.warning("a task failed", extra={"cause": str(running.outcome.exception())[-2000:]})
        if isinstance(error, _NO_MEMORY):
            share = self._pool.nodes.memory_per_cpu(running.loan.slots[0].node)
            self._least_memory = 2 * max(running.loan.memory, share)
        self._try_again(running.waiting, error)
        return False

    def _try_again(self, waiting: _Waiting, error: BaseException) -> None:
        if pieces := waiting.task.pieces():
            self._waiting.extendleft(_Waiting(waiting.index, piece) for piece in reversed(pieces))
        elif waiting.failures + 1 < MAX_ATTEMPTS:
            self._waiting.appendleft(replace(waiting, failures=waiting.failures + 1))
        else:
            self.given_up.append((waiting.task, _describe(error)))


def _post(inbox: SimpleQueue[Any], once: list[_Running], _: Future[Any]) -> None:
    """Popping it leaves no cycle that would keep the task's held arguments from being freed."""
    inbox.put(once.pop())


def _result(running: _Running) -> tuple[int, Any]:
    return running.waiting.index, running.held or running.outcome.result()


def _cause(error: BaseException | None) -> BaseException | None:
    while isinstance(error, RayTaskError):
        error = error.cause
    return error


def _raise_if_hopeless(error: BaseException) -> None:
    """Raise the failures that another attempt would only repeat."""
    if isinstance(error, ObjectLostError):
        raise DataLost from error
    if isinstance(error, CodedError):
        raise error
    if isinstance(error, OutOfDiskError) or getattr(error, "errno", None) == errno.ENOSPC:
        message = "The disk that holds a worker's temporary files is full. Free some space."
        raise CodedError("disk_full", message) from error


def _describe(error: BaseException) -> str:
    if isinstance(error, _NO_MEMORY):
        return "its worker ran out of memory"
    if isinstance(error, RayError):
        return "its worker died"
    return f"{type(error).__name__}: {error}"
