"""Runs one job's tasks on borrowed workers, and tries again what a crash has cost."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ray.exceptions import ObjectLostError, RayError, RayTaskError

from labelfront_runtime.errors import InputError
from labelfront_workers.pool import Borrower, Loan, Pool

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 4
MAX_GIVEN_UP = 10  # with so many items failing, the rest are not worth the wait


class Stopped(Exception):
    """The job was cancelled or taken over, or the runner is shutting down."""


class DataLost(Exception):
    """A node took staged data with it."""


class GaveUp(Exception):
    """Some items failed every attempt."""

    def __init__(self, causes: dict[int, str]) -> None:
        super().__init__(causes)
        self.causes = causes


@dataclass(frozen=True)
class Work:
    """How to run numbered items: labels, or blocks."""

    # Start a task for these items, and give a reference that is ready when it ends.
    launch: Callable[[Loan, list[int]], Any]
    # From the number of waiting items: how many go in the next task, and on how many workers.
    shape: Callable[[int], tuple[int, int]] = lambda waiting: (1, 1)


@dataclass(frozen=True)
class _Flight:
    items: list[int]
    loan: Loan
    outcome: Future[Any]


def dispatch(
    pool: Pool, stop: threading.Event, items: Iterable[int], work: Work
) -> Generator[tuple[list[int], Any]]:
    """Yield each task's items and result as it ends. Closing the iterator frees the workers."""
    with pool.borrower() as borrower:
        run = _Run(pool, borrower, work, deque(items))
        try:
            while run.flights or (run.waiting and len(run.given_up) < MAX_GIVEN_UP):
                yield from run.next_results(stop)
        finally:
            run.call_off()
    if run.given_up:
        raise GaveUp(run.given_up)


class _Run:
    def __init__(self, pool: Pool, borrower: Borrower, work: Work, waiting: deque[int]) -> None:
        self.waiting = waiting
        self.flights: list[_Flight] = []
        self.given_up: dict[int, str] = {}
        self._pool = pool
        self._borrower = borrower
        self._work = work
        self._suspects: set[int] = set()  # were in a task that failed, and now run alone
        self._failures: Counter[int] = Counter()

    def next_results(self, stop: threading.Event) -> list[tuple[list[int], Any]]:
        """Wait for tasks to end. Their workers get new ones before the caller gets the results."""
        with self._pool.changed:
            try:
                while not stop.is_set():
                    landed = self._land()
                    results = [(f.items, f.outcome.result()) for f in landed if self._went_well(f)]
                    self._launch()
                    if landed:
                        return results
                    self._pool.changed.wait(0.1)
            finally:
                self._borrower.asking = False
        raise Stopped

    def call_off(self) -> None:
        with self._pool.changed:
            self._borrower.backlog = 0
            for flight in self.flights:
                self._pool.interrupt(flight.loan)
            while self.flights and self._pool.alive:
                if not self._land():
                    self._pool.changed.wait(0.1)

    def _launch(self) -> None:
        self._borrower.backlog = 0
        while self.waiting and len(self.given_up) < MAX_GIVEN_UP:
            size, width = self._work.shape(len(self.waiting))
            loan = self._pool.lend(self._borrower, width)
            if loan is None:
                self._borrower.backlog = len(self.waiting) * width // size
                return
            items = [self.waiting.popleft()]
            # Suspects wait at the front, so none is picked up behind another item.
            while self.waiting and len(items) < size and items[0] not in self._suspects:
                items.append(self.waiting.popleft())
            outcome = self._work.launch(loan, items).future()
            outcome.add_done_callback(self._wake)
            self.flights.append(_Flight(items, loan, outcome))
        self._borrower.asking = False

    def _wake(self, _: Future[Any]) -> None:
        # Ray's own thread calls this. It must not wait for a lock that is held around calls to Ray.
        threading.Thread(target=self._notify, daemon=True).start()

    def _notify(self) -> None:
        with self._pool.changed:
            self._pool.changed.notify_all()

    def _land(self) -> list[_Flight]:
        landed = [flight for flight in self.flights if flight.outcome.done()]
        for flight in landed:
            self.flights.remove(flight)
            error = _cause(flight.outcome.exception())
            broken = isinstance(error, RayError) and not isinstance(error, ObjectLostError)
            self._pool.take_back(self._borrower, flight.loan, broken=broken)
        return landed

    def _went_well(self, flight: _Flight) -> bool:
        error = _cause(flight.outcome.exception())
        if error is None:
            return True
        if isinstance(error, ObjectLostError):
            raise DataLost from error
        if isinstance(error, InputError):
            raise error
        if flight.loan.interrupted_at is not None:
            self.waiting.extend(flight.items)
            return False
        log.warning("a task failed", extra={"cause": str(flight.outcome.exception())[-2000:]})
        self._suspects.update(flight.items)
        if len(flight.items) == 1:
            self._failures.update(flight.items)
        for item in flight.items:
            if self._failures[item] < MAX_ATTEMPTS:
                self.waiting.appendleft(item)
            else:
                self.given_up[item] = _describe(error)
        return False


def _cause(error: BaseException | None) -> BaseException | None:
    while isinstance(error, RayTaskError):
        error = error.cause
    return error


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "its worker ran out of memory"
    if isinstance(error, RayError):
        return "its worker died"
    return f"{type(error).__name__}: {error}"
