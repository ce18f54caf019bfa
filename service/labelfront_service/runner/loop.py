"""The runner's main loop: claim work, keep its leases, and stop what is no longer wanted."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from labelfront_service import leases, trash
from labelfront_service.context import Service
from labelfront_service.database import now
from labelfront_service.errors import ServiceError
from labelfront_service.leases import Lease
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.job import run_job
from labelfront_service.runner.reading import read_dataset
from labelfront_service.runner.warmup import warm_up_worker
from labelfront_service.tables import datasets, jobs, runners
from labelfront_workers.executor import RayExecutor
from labelfront_workers.nodes import request_cpus
from labelfront_workers.pool import Pool

log = logging.getLogger(__name__)

POLL_SECONDS = 0.04
BUSY_POLL_SECONDS = 0.15  # while work runs, since each look takes a core from a worker
CHECK_SECONDS = 0.25
SWEEP_SECONDS = 5.0
COLD_SECONDS = 0.3
MAX_READING = 2


class Runner:
    def __init__(self, service: Service, name: str) -> None:
        settings = service.settings
        self._service = service
        self._name = name
        self._pool = Pool(
            warm_up_worker,
            shared_cluster=settings.ray_address is not None,
            orphan_seconds=settings.lease_seconds + 10,
        )
        self._attempts: list[Attempt] = []
        self._unchanged: tuple[float, int] = 0.0, 0  # until when, and with how many attempts

    def run(self, stop: threading.Event) -> None:
        # Nobody else has this name, so whatever it holds was held by a process that has died.
        leases.release(self._service, self._name, orderly=False)
        chores: dict[Callable[[], None], float] = {
            self._beat: min(1.0, self._service.settings.lease_seconds / 4),
            self._check: CHECK_SECONDS,
            self._record_waiting: CHECK_SECONDS,
            self._request_cpus: 1.0,
            partial(trash.sweep, self._service): SWEEP_SECONDS,
        }
        threads = [_repeat(chore, seconds, stop) for chore, seconds in chores.items()]
        try:
            log.info("the runner has started", extra={"runner": self._name})
            threads.append(_repeat(self._claim, POLL_SECONDS, stop))
            while not stop.wait(0.5):
                if not self._pool.alive:
                    raise ServiceError("ray_lost", "The connection to Ray was lost.")
        finally:
            stop.set()
            self._leave(threads)

    def _leases(self, table: sa.Table) -> list[Lease]:
        return [a.lease for a in self._attempts if a.lease.table is table and a.is_alive()]

    def _claim(self) -> None:
        until, count = self._unchanged
        if time.monotonic() < until and 0 < count == sum(a.is_alive() for a in self._attempts):
            return
        # A runner with warm workers starts a job seconds sooner, so it gets the first pick.
        age = 0 if self._pool.ready_workers else COLD_SECONDS
        most = self._service.settings.max_running_jobs
        self._take(jobs, most, run_job, age)
        self._take(datasets, MAX_READING, read_dataset, age)
        self._unchanged = time.monotonic() + BUSY_POLL_SECONDS, len(self._attempts)

    def _take(
        self, table: sa.Table, most: int, work: Callable[[Attempt], None], age: float
    ) -> None:
        self._attempts = [attempt for attempt in self._attempts if attempt.is_alive()]
        while len(held := self._leases(table)) < 2 * most:
            busy = [lease.id for lease in held]
            # One project's long work may reach the limit. Another project may still start one.
            served = {lease.row.project for lease in held} if len(held) >= most else ()
            lease = leases.claim(
                self._service, table, self._name, busy, age=age, passed_over=served
            )
            if lease is None:
                return
            on_ray = partial(RayExecutor, self._pool, project=lease.row.project)
            attempt = Attempt(self._service, lease, work, on_ray)
            attempt.start()
            self._attempts = [*self._attempts, attempt]
            self._divide()

    def _check(self) -> None:
        attempts = list(self._attempts)
        for table in (jobs, datasets):
            running = [attempt for attempt in attempts if attempt.lease.table is table]
            held = running and leases.still_held(self._service, table, [a.lease for a in running])
            for attempt in running:
                if attempt.lease.id not in held:
                    attempt.stop.set()
        self._divide()

    def _record_waiting(self) -> None:
        for attempt in self._attempts:
            if attempt.lease.table is jobs:
                attempt.record_waiting()

    def _divide(self) -> None:
        if not self._pool.shared_cluster:
            return
        query = sa.union(
            *(
                sa.select(table.c.runner).where(table.c.state == state, table.c.lease_until > now())
                for table, state in ((jobs, "running"), (datasets, "reading"))
            )
        )
        with self._service.database.read() as connection:
            busy = sorted(connection.scalars(query))
        self._pool.divide(busy.index(self._name) if self._name in busy else None, len(busy))

    def _beat(self) -> None:
        seconds, workers = self._service.settings.lease_seconds, self._pool.ready_workers
        # A shared cluster may have no node yet: its autoscaler waits for a job.
        ready = workers >= self._pool.share or (
            self._pool.shared_cluster and not self._pool.start_failure
        )
        stale = (runners.c.name == self._name) | (runners.c.alive_until < now() - 3600)
        with self._service.database.write() as connection:
            for table in (jobs, datasets):
                leases.renew(connection, table, self._leases(table), seconds)
            connection.execute(runners.delete().where(stale))
            connection.execute(
                runners.insert().values(
                    name=self._name,
                    alive_until=now() + seconds,
                    workers=workers,
                    ready=ready,
                    demand=self._pool.demand,
                )
            )

    def _request_cpus(self) -> None:
        """Ray keeps one request for the whole cluster, so each runner asks on behalf of all."""
        if not self._pool.shared_cluster:
            return
        query = sa.select(sa.func.sum(runners.c.demand)).where(runners.c.alive_until > now())
        with self._service.database.read() as connection:
            request_cpus(connection.scalar(query) or 0)

    def _leave(self, threads: list[threading.Thread]) -> None:
        deadline = time.monotonic() + 3
        for attempt in self._attempts:
            attempt.stop.set()
        for thread in [*threads, *self._attempts]:
            thread.join(max(0, deadline - time.monotonic()))
        connected = self._pool.alive
        self._pool.close()
        with suppress(ServiceError):
            leases.release(self._service, self._name, orderly=True)
            with self._service.database.write() as connection:
                connection.execute(runners.delete().where(runners.c.name == self._name))
            if connected:
                self._request_cpus()


def _repeat(chore: Callable[[], None], seconds: float, stop: threading.Event) -> threading.Thread:
    """Each chore has a thread, so that slow storage never costs a lease."""

    def run() -> None:
        failing = False
        while not stop.is_set():
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing:
                    trace = None if isinstance(error, ServiceError) else error
                    log.warning("a chore failed", extra={"cause": str(error)}, exc_info=trace)
                failing = True
            stop.wait(1 if failing else seconds)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
