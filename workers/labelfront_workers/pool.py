"""A runner's warm workers: kept alive, sized to its share of the cluster, and lent out fairly."""

import itertools
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import ray

from labelfront_workers.worker import RemoteWorker

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
GRACE_SECONDS = 0.75  # an interrupted worker that has not stopped by then is killed
STARVED_SECONDS = 5.0  # a job without any worker then takes one from a job that has several
IDLE_SECONDS = 60.0  # on a shared cluster, an idle worker then gives its CPU back
MAX_DEMAND = 64  # CPUs asked of the autoscaler at a time


@dataclass(eq=False)
class _Slot:
    actor: Any
    warm: Future[None]
    watch: Future[None]
    lent: bool = False
    holds_data: bool = False
    idle_since: float = field(default_factory=time.monotonic)

    @property
    def ready(self) -> bool:
        return self.warm.done() and not self.dead

    @property
    def dead(self) -> bool:
        return any(call.done() and call.exception() for call in (self.warm, self.watch))


@dataclass(eq=False)
class Loan:
    """Workers lent for one task: a trainer first, then its helpers."""

    number: int
    slots: list[_Slot]
    interrupted_at: float | None = None

    @property
    def actors(self) -> list[Any]:
        return [slot.actor for slot in self.slots]


@dataclass(eq=False)
class Borrower:
    """A job's standing with the pool."""

    loans: list[Loan] = field(default_factory=list)
    backlog: int = 0  # how many more workers it could keep busy
    asking: bool = False
    served_at: float = field(default_factory=time.monotonic)

    @property
    def held(self) -> int:
        return sum(len(loan.slots) for loan in self.loans)


@ray.remote(num_cpus=1)
def _ask_for_a_cpu() -> None:
    """While it waits the autoscaler sees it, and unlike a waiting actor it never keeps a CPU."""


class Pool:
    """`changed` guards all state, and is notified whenever a loan might have become possible."""

    def __init__(self, *, shared_cluster: bool, patience: float) -> None:
        self.changed = threading.Condition()
        self.share = 1  # CPUs that this runner may hold
        self.shared_cluster = shared_cluster
        self._patience = patience
        self._rank, self._runners = 0, 1
        self._within_share_at = time.monotonic()
        self._slots: list[_Slot] = []
        self._borrowers: list[Borrower] = []
        self._demand: list[Any] = []
        self._numbers = itertools.count(1)
        self._closed = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="pool", daemon=True)
        self._keeper.start()

    @property
    def ready_workers(self) -> int:
        return sum(slot.ready for slot in self._slots)

    @property
    def alive(self) -> bool:
        return self._keeper.is_alive()

    def divide(self, rank: int | None, runners: int) -> None:
        """Share the cluster among `runners` busy runners. Our rank is None if we are idle."""
        self._rank, self._runners = -1 if rank is None else rank, runners

    def close(self) -> None:
        self._closed.set()
        self._keeper.join(2)

    @contextmanager
    def borrower(self) -> Iterator[Borrower]:
        borrower = Borrower()
        with self.changed:
            self._borrowers.append(borrower)
        try:
            yield borrower
        finally:
            with self.changed:
                self._borrowers.remove(borrower)
                self.changed.notify_all()

    def lend(self, borrower: Borrower, width: int) -> Loan | None:
        """Up to `width` workers, if it is this job's turn: the job that holds fewest goes first."""
        borrower.asking = True
        asking = (other for other in self._borrowers if other.asking)
        if min(asking, key=lambda other: (other.held, other.served_at)) is not borrower:
            return None
        ready = [slot for slot in self._slots if slot.ready]
        free = [slot for slot in ready if not slot.lent]
        # A wide task waits for the job's own workers to come free, but never for another job's.
        fair = max(1, len(ready) // len(self._borrowers))
        width = max(1, min(width, self.share, fair, len(free) + borrower.held))
        if len(free) < width or len(ready) - len(free) + width > max(self.share, 1):
            return None
        loan = Loan(next(self._numbers), free[:width])
        for slot in loan.slots:
            slot.lent = slot.holds_data = True
        borrower.loans.append(loan)
        borrower.served_at = time.monotonic()
        self.changed.notify_all()
        return loan

    def take_back(self, borrower: Borrower, loan: Loan, *, broken: bool) -> None:
        """End a loan. After a crash, none of its workers is trusted again."""
        borrower.loans.remove(loan)
        if not borrower.loans:
            borrower.served_at = time.monotonic()
        for slot in loan.slots:
            slot.lent, slot.idle_since = False, time.monotonic()
            if broken:
                self._discard(slot)
        self.changed.notify_all()

    def interrupt(self, loan: Loan) -> None:
        if loan.interrupted_at is None:
            loan.interrupted_at = time.monotonic()
            for actor in loan.actors:
                actor.interrupt.remote(loan.number)

    def _keep(self) -> None:
        cpus, counted_at = 0, 0.0
        while not self._closed.wait(TICK_SECONDS):
            if time.monotonic() - counted_at > 1:
                cpus = int(ray.cluster_resources().get("CPU", 0))
                counted_at = time.monotonic()
            with self.changed:
                self.share = self._share_of(cpus)
                self._check_workers()
                self._stop_overdue()
                self._resize()
                self.changed.notify_all()

    def _share_of(self, cpus: int) -> int:
        if self._rank < 0:
            return 0 if self._runners else cpus
        return max(1, cpus // self._runners + (self._rank < cpus % self._runners))

    def _check_workers(self) -> None:
        for slot in list(self._slots):
            if slot.dead:
                error = slot.warm.exception() if slot.warm.done() else None
                log.warning("a worker was lost", extra={"cause": str(error or "its process ended")})
                self._discard(slot)
                continue
            if slot.watch.done():
                slot.watch = slot.actor.watch.remote().future()
            if slot.holds_data and not slot.lent and time.monotonic() - slot.idle_since > 2:
                slot.holds_data = False
                slot.actor.forget.remote(next(self._numbers))

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        loans = [loan for borrower in self._borrowers for loan in borrower.loans]
        stopping = [loan for loan in loans if loan.interrupted_at is not None]
        for loan in stopping:
            if now - (loan.interrupted_at or now) > GRACE_SECONDS:
                for slot in loan.slots:
                    self._discard(slot)
        if sum(len(loan.slots) for loan in loans) <= max(self.share, 1):
            self._within_share_at = now
        # When each job here last had a worker, and when other runners last had their due.
        waits = [other.served_at for other in self._borrowers if other.asking and not other.held]
        settled = all(slot.ready for slot in self._slots) and len(self._slots) >= self.share
        since = min([self._within_share_at, *(waits if settled else [])])
        if now - since > STARVED_SECONDS and not stopping:
            richest = max(self._borrowers, key=lambda other: other.held)
            if richest.held > 1:
                self.interrupt(richest.loans[-1])

    def _resize(self) -> None:
        needed = sum(borrower.held + borrower.backlog for borrower in self._borrowers)
        wanted = min(needed, self.share) if self.shared_cluster else self.share
        for slot in [slot for slot in reversed(self._slots) if not slot.lent]:
            long_idle = time.monotonic() - slot.idle_since > IDLE_SECONDS
            if len(self._slots) > (wanted if long_idle else self.share):
                self._discard(slot)
        for _ in range(wanted - len(self._slots)):
            actor = RemoteWorker.remote(self._patience)
            self._slots.append(
                _Slot(actor, actor.warm_up.remote().future(), actor.watch.remote().future())
            )
        if self.shared_cluster:
            full = all(slot.ready for slot in self._slots)
            self._show_demand(min(needed - len(self._slots), MAX_DEMAND) if full else 0)

    def _show_demand(self, cpus: int) -> None:
        if self._demand:
            self._demand = ray.wait(self._demand, num_returns=len(self._demand), timeout=0)[1]
        while len(self._demand) > max(cpus, 0):
            ray.cancel(self._demand.pop())
        self._demand += [_ask_for_a_cpu.remote() for _ in range(cpus - len(self._demand))]

    def _discard(self, slot: _Slot) -> None:
        if slot in self._slots:
            self._slots.remove(slot)
            ray.kill(slot.actor)
