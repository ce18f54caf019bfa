"""A runner's warm workers: kept alive, sized to its share of the cluster, and lent out fairly."""

import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import ray

from labelfront_workers.nodes import Nodes
from labelfront_workers.worker import RemoteWorker

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
NODES_SECONDS = 1.0
GRACE_SECONDS = 0.75  # an interrupted worker that has not stopped by then is killed
STARVED_SECONDS = 5.0  # a job without any worker then takes one from a job that has several
WAITING_SECONDS = 1.0  # a shorter wait for a worker is not worth telling a user of
KEPT_SECONDS = 1.0  # between its stages, that worker is kept from jobs that have others
FORGET_SECONDS = 2.0  # an idle worker then lets go of the last job's data
IDLE_SECONDS = 60.0  # on a shared cluster, an idle worker then gives its CPU back
MAX_DEMAND = 64  # CPUs asked of the autoscaler beyond those at hand
# Once each worker has failed to start this many times in a row, jobs fail and stop waiting.
FAILED_STARTS = 4
RESTART_SECONDS = 10.0  # between the attempts from then on


@dataclass(eq=False)
class _Slot:
    actor: Any
    node: str | None = None  # known once it is warm
    holds_data: bool = False
    idle_since: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class Loan:
    """Workers lent for one task: the one that runs it, then its helpers."""

    number: int
    slots: list[_Slot]
    memory: float
    interrupted_at: float | None = None

    @property
    def actors(self) -> list[Any]:
        return [slot.actor for slot in self.slots]


@dataclass(eq=False)
class Borrower:
    """A stage's standing with the pool."""

    project: str
    loans: dict[Loan, None] = field(default_factory=dict)  # oldest first
    held: int = 0  # workers in those loans
    backlog: int = 0  # how many more it could keep busy
    lacking: int = 0  # workers that its task on one node did not get, and its next one may
    asking: bool = False
    starved: bool = False  # Its job has had to take a worker from another.
    served_at: float = field(default_factory=time.monotonic)
    inbox: SimpleQueue[Any] = field(default_factory=SimpleQueue)  # None: it is worth asking again


class Pool:
    """Lending and taking back cost the same however many workers there are."""

    def __init__(
        self, warm_up: Callable[[], None], *, shared_cluster: bool, orphan_seconds: float
    ) -> None:
        self.shared_cluster = shared_cluster
        self.nodes = Nodes()
        self.share = 1  # CPUs that this runner may hold
        self.ready_workers = 0
        self.demand = 0  # CPUs that it holds, and that it would add
        self.start_failure: str | None = None  # why no worker starts, once that is sure
        self._warm_up = warm_up
        self._orphan_seconds = orphan_seconds
        self._lock = threading.Lock()
        self._rank, self._runners = 0, 1
        self._within_share_at = time.monotonic()
        self._kept_until = 0.0
        self._slots: set[_Slot] = set()
        self._free: dict[_Slot, None] = {}  # warm and not lent
        self._reserved: Counter[str | None] = Counter()  # bytes, by node
        self._answers: SimpleQueue[tuple[_Slot, Future[Any]]] = SimpleQueue()
        self._failed_starts, self._start_after = 0, 0.0
        self._borrowers: list[Borrower] = []
        self._numbers = itertools.count(1)
        self._last_loan: Counter[str] = Counter()  # its number, by project
        self._closed = threading.Event()
        chores = self._keep, self._watch_nodes
        self._threads = [threading.Thread(target=chore, daemon=True) for chore in chores]
        for thread in self._threads:
            thread.start()

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def divide(self, rank: int | None, runners: int) -> None:
        """Share the cluster among `runners` busy runners. Our rank is None if we are idle."""
        self._rank, self._runners = -1 if rank is None else rank, runners

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join(1)

    @contextmanager
    def borrower(self, project: str, *, starved: bool = False) -> Iterator[Borrower]:
        borrower = Borrower(project, starved=starved)
        with self._lock:
            self._borrowers.append(borrower)
        try:
            yield borrower
        finally:
            with self._lock:
                self._borrowers.remove(borrower)
                self._wake()

    def lend(
        self, borrower: Borrower, width: int, memory: float, *, one_node: bool = False
    ) -> Loan | None:
        """Up to `width` workers, if it is this borrower's turn and a node has the memory."""
        with self._lock:
            borrower.asking = True
            if not self._free or self._next_in_turn() is not borrower:
                return None
            if borrower.held and len(self._free) == 1 and time.monotonic() < self._kept_until:
                return None
            # A wide task waits for the job's own workers to come free, but never for another job's.
            asked, fair = width, max(1, self.ready_workers // len(self._borrowers))
            width = max(1, min(width, self.share, fair, len(self._free) + borrower.held))
            lent = self.ready_workers - len(self._free)
            if len(self._free) < width or lent + width > max(self.share, 1):
                return None
            slots = self._roomiest_first(memory) if one_node else self._free
            first = next((slot for slot in slots if self._fits(slot, memory)), None)
            if first is None:  # smaller tasks may use the free workers meanwhile
                borrower.asking = False
                self._wake()
                return None
            near = (slot for slot in self._free if slot.node == first.node or not one_node)
            helpers = itertools.islice((slot for slot in near if slot is not first), width - 1)
            loan = Loan(next(self._numbers), [first, *helpers], memory)
            borrower.lacking = asked - len(loan.slots) if one_node else 0
            for slot in loan.slots:
                del self._free[slot]
                slot.holds_data = True
            self._reserved[first.node] += int(memory)
            self._kept_until = 0.0
            borrower.loans[loan] = None
            borrower.held += len(loan.slots)
            borrower.served_at = time.monotonic()
            self._last_loan[borrower.project] = loan.number
            self._wake(but=borrower)
            return loan

    def keeps_waiting(self, borrower: Borrower) -> bool:
        """Whether it has had tasks and no worker for a while, as others here or elsewhere work."""
        with self._lock:
            others = self._runners > 1 or any(other.held for other in self._borrowers)
            idle = time.monotonic() - borrower.served_at > WAITING_SECONDS
            return others and idle and borrower.backlog > 0 and not borrower.held

    def stop_asking(self, borrower: Borrower) -> None:
        with self._lock:
            borrower.asking = False
            self._wake()

    def take_back(self, borrower: Borrower, loan: Loan, *, broken: bool) -> None:
        """End a loan. After a crash, none of its workers is trusted again."""
        with self._lock:
            del borrower.loans[loan]
            borrower.held -= len(loan.slots)
            if not borrower.loans:
                borrower.served_at = time.monotonic()
                if borrower.starved:
                    self._kept_until = borrower.served_at + KEPT_SECONDS
            self._reserved[loan.slots[0].node] -= int(loan.memory)
            for slot in loan.slots:
                slot.idle_since = time.monotonic()
                if broken:
                    self._discard(slot)
                elif slot in self._slots:
                    self._free[slot] = None
            self._wake(but=borrower)

    def interrupt(self, loan: Loan) -> None:
        if loan.interrupted_at is None:
            loan.interrupted_at = time.monotonic()
            for actor in loan.actors:
                actor.stop.remote(loan.number)

    def _next_in_turn(self) -> Borrower:
        """The job with the fewest workers, in the project with the fewest workers.

        A tie goes to the one that was served longest ago, first among projects and then among jobs,
        so that a project gains nothing from having more jobs.
        """
        held, last = self._held_by_project(), self._last_loan
        asking = (other for other in self._borrowers if other.asking)
        return min(
            asking, key=lambda job: (held[job.project], last[job.project], job.held, job.served_at)
        )

    def _held_by_project(self) -> Counter[str]:
        held: Counter[str] = Counter()
        for borrower in self._borrowers:
            held[borrower.project] += borrower.held
        return held

    def _roomiest_first(self, memory: float) -> list[_Slot]:
        """The free workers: first on nodes that have the memory, and there where most are free."""
        free, size = Counter(slot.node for slot in self._free), self.nodes.memory
        return sorted(self._free, key=lambda slot: (size(slot.node) < memory, -free[slot.node]))

    def _fits(self, slot: _Slot, memory: float) -> bool:
        """A task that is too large for any company runs alone."""
        reserved = self._reserved[slot.node]
        return not (memory and reserved) or reserved + memory <= self.nodes.memory(slot.node)

    def _wake(self, but: Borrower | None = None) -> None:
        for borrower in self._borrowers if self._free else ():
            if borrower.asking and borrower is not but:
                borrower.inbox.put(None)

    def _watch_nodes(self) -> None:
        """It asks the head alone. Any other call to Ray may hang while our own node is silent."""
        while not self._closed.wait(NODES_SECONDS):
            self.nodes.refresh()
            if self.nodes.given_up:
                log.error("the head has given up this runner's node")
                return

    def _keep(self) -> None:
        while not self._closed.wait(TICK_SECONDS) and not self.nodes.given_up:
            with self._lock:
                self.share = self._share_of(self.nodes.cpus)
                while not self._answers.empty():
                    self._hear(*self._answers.get())
                self._stop_overdue()
                self._resize()
                self._wake()

    def _share_of(self, cpus: int) -> int:
        if self._rank < 0:
            return 0 if self._runners else cpus
        return max(1, cpus // self._runners + (self._rank < cpus % self._runners))

    def _expect(self, slot: _Slot, call: Any) -> None:
        # Ray's own thread calls back. It must not wait for a lock that is held around calls to Ray.
        call.future().add_done_callback(lambda answer: self._answers.put((slot, answer)))

    def _hear(self, slot: _Slot, answer: Future[Any]) -> None:
        """The end of a `watch`, which gives nothing, or of the `warm_up`, which gives a node."""
        if slot not in self._slots:
            return
        if error := answer.exception():
            log.warning("a worker was lost", extra={"cause": str(error)[-2000:]})
            if slot.node is None:
                self._count_failed_start(error)
            self._discard(slot)
        elif answer.result() is None:
            self._expect(slot, slot.actor.watch.remote())
        else:
            slot.node, slot.idle_since, self._free[slot] = answer.result(), time.monotonic(), None
            self.ready_workers += 1
            self._failed_starts, self.start_failure = 0, None

    def _count_failed_start(self, error: BaseException) -> None:
        # Ray says this once it has itself tried for minutes to get a process that answers.
        self._failed_starts += FAILED_STARTS if "Failed to startup worker" in str(error) else 1
        if not self.ready_workers and self._failed_starts >= FAILED_STARTS * len(self._slots):
            self.start_failure = str(error).strip().splitlines()[-1][:300]
            self._start_after = time.monotonic() + RESTART_SECONDS
            log.error("no worker can start", extra={"cause": self.start_failure})

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        loans = [loan for borrower in self._borrowers for loan in borrower.loans]
        stopping = [loan for loan in loans if loan.interrupted_at is not None]
        for loan in stopping:
            if now - (loan.interrupted_at or now) > GRACE_SECONDS:
                for slot in loan.slots:
                    self._discard(slot)
        held = self._held_by_project()
        if held.total() <= max(self.share, 1):
            self._within_share_at = now
        # When each job here last had a worker, and when other runners last had their due.
        waiting = [other for other in self._borrowers if other.asking and not other.held]
        settled = self.ready_workers == len(self._slots) >= self.share
        since = min([self._within_share_at, *(other.served_at for other in waiting if settled)])
        if now - since > STARVED_SECONDS and not stopping and (giver := self._richest(held)):
            self.interrupt(next(reversed(giver.loans)))
            for other in waiting:
                other.starved = True

    def _richest(self, held: Counter[str]) -> Borrower | None:
        """Who gives a worker up: a job that has several, or a project whose rival has none."""
        rival = any(other.asking and not held[other.project] for other in self._borrowers)
        able = [
            other
            for other in self._borrowers
            if other.held > 1 or (other.held and rival and held[other.project] > 1)
        ]
        return max(able, key=lambda other: (held[other.project], other.held), default=None)

    def _resize(self) -> None:
        now = time.monotonic()
        needed = sum(each.held + each.backlog + each.lacking for each in self._borrowers)
        self.demand = min(needed, len(self._slots) + MAX_DEMAND)
        needed = max(needed, self.start_failure is not None)  # to learn when the cause has gone
        wanted = min(needed, self.share) if self.shared_cluster else self.share
        for slot in [*(slot for slot in self._slots if slot.node is None), *self._free]:
            idle = now - slot.idle_since
            if len(self._slots) > (wanted if idle > IDLE_SECONDS else self.share):
                self._discard(slot)
            elif slot.holds_data and idle > FORGET_SECONDS:
                slot.holds_data = False
                slot.actor.forget.remote(next(self._numbers))
        for _ in range(wanted - len(self._slots) if now >= self._start_after else 0):
            slot = _Slot(RemoteWorker.remote(self._orphan_seconds))
            self._slots.add(slot)
            self._expect(slot, slot.actor.warm_up.remote(self._warm_up))
            self._expect(slot, slot.actor.watch.remote())

    def _discard(self, slot: _Slot) -> None:
        if slot in self._slots:
            self._slots.remove(slot)
            self._free.pop(slot, None)
            self.ready_workers -= slot.node is not None
            ray.kill(slot.actor)
