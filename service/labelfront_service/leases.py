"""Leases on jobs and datasets. Only the holder of the newest one can write."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from labelfront_service import trash
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.events import change_job
from labelfront_service.tables import UNFINISHED, dataset_parts, datasets, jobs

_ACTIVE = (*UNFINISHED, "reading")


class LeaseLost(Exception):
    """The work was cancelled, deleted, or taken over by another runner."""


@dataclass(frozen=True)
class Lease:
    table: sa.Table
    row: Row  # as it was when claimed

    @property
    def id(self) -> str:
        return str(self.row.id)

    @property
    def token(self) -> str:
        return str(self.row.lease)

    @property
    def folder(self) -> str:
        """The holder's folder in storage.

        A stale holder writes only here, where no record will ever point.
        """
        return f"{self.table.name}/{self.id}/{self.token}"


def claim(
    service: Service,
    table: sa.Table,
    runner: str,
    busy: Collection[str],
    *,
    age: float = 0,
    passed_over: Collection[str] = (),
) -> Lease | None:
    """A job or dataset that has needed a runner for `age` seconds and is not in `busy`.

    Projects take turns, and each one's oldest goes first. Those `passed_over` get no turn.
    """
    given = {"busy": list(busy), "age": age}
    with service.database.read() as connection:
        projects = [*{*connection.scalars(_waiting_projects(table), given)}.difference(passed_over)]
        if not projects:
            return None
        project = projects[0] if len(projects) == 1 else _in_turn(connection, table, projects)
    query = sa.select(table.c.id).where(_unclaimed(table), table.c.project == project)
    query = query.order_by(table.c.id).limit(1)
    values = {
        "runner": runner,
        "lease": secrets.token_hex(8),
        "lease_until": now() + service.settings.lease_seconds,
        "claims": table.c.claims + 1,
    }
    with service.database.write() as connection:
        id = connection.scalar(query.with_for_update(of=table, skip_locked=True), given)
        if id is None:
            return None
        if table is jobs:
            values |= {"state": "running", "started_at": sa.func.coalesce(jobs.c.started_at, now())}
            lease = Lease(table, change_job(connection, id, "state", waiting=False, **values))
        else:
            update = table.update().where(table.c.id == id).values(values)
            lease = Lease(table, connection.execute(update.returning(table)).one())
        trash.discard(connection, [lease.folder], delay=trash.BUSY_SECONDS)
        return lease


@contextmanager
def fenced(service: Service, lease: Lease) -> Iterator[sa.Connection]:
    """A transaction that happens only while the lease is ours, and that nobody can overtake."""
    with service.database.write() as connection:
        query = sa.select(lease.table.c.id).where(_holding(lease.table, [lease]))
        if connection.scalar(query.with_for_update()) is None:
            raise LeaseLost
        yield connection


def still_held(service: Service, table: sa.Table, leases: Collection[Lease]) -> set[str]:
    with service.database.read() as connection:
        return set(connection.scalars(sa.select(table.c.id).where(_holding(table, leases))))


def renew(
    connection: sa.Connection, table: sa.Table, leases: Collection[Lease], seconds: float
) -> None:
    if leases:
        update = table.update().where(_holding(table, leases))
        connection.execute(update.values(lease_until=now() + seconds))


def release(service: Service, runner: str, *, orderly: bool) -> None:
    """Let others claim at once what this runner held. An orderly stop counts against nothing."""
    with service.database.write() as connection:
        for table in (jobs, datasets):
            update = table.update().where(table.c.runner == runner, table.c.state.in_(_ACTIVE))
            update = update.values(runner=None, lease=None, lease_until=0)
            update = update.values(waiting=True) if table is jobs else update
            connection.execute(update.values(claims=0) if orderly else update)


@cache  # runners ask many times a second, and building the query costs more than running it
def _waiting_projects(table: sa.Table) -> sa.Select[str]:
    return sa.select(table.c.project).where(_unclaimed(table)).distinct()


@cache
def _unclaimed(table: sa.Table) -> sa.ColumnElement[bool]:
    waiting = sa.and_(
        table.c.state.in_(_ACTIVE),
        table.c.lease_until < now(),
        table.c.created_at <= now() - sa.bindparam("age"),
        table.c.id.not_in(sa.bindparam("busy", expanding=True)),
    )
    if table is not jobs:
        parts = datasets.alias("parts")
        of_it = (dataset_parts.c.whole == table.c.id) & (dataset_parts.c.part == parts.c.id)
        return waiting & ~sa.exists().where(of_it, parts.c.state == "reading")
    used = datasets.c.id.in_([jobs.c.dataset, jobs.c.test_dataset])
    return waiting & ~sa.exists().where(used, datasets.c.state == "reading")


def _in_turn(connection: sa.Connection, table: sa.Table, projects: Collection[str]) -> str:
    """The project with the fewest under way, and of those the one that was served longest ago."""
    held = table.c.state.in_(_ACTIVE) & (table.c.lease_until >= now())
    order = sa.func.sum(sa.case((held, 1), else_=0)), sa.func.max(table.c.lease_until)
    query = sa.select(table.c.project).where(table.c.project.in_(projects))
    query = query.group_by(table.c.project).order_by(*order, sa.func.min(table.c.id))
    return connection.scalar(query.limit(1)) or ""


def _holding(table: sa.Table, leases: Collection[Lease]) -> sa.ColumnElement[bool]:
    return sa.and_(
        table.c.id.in_([lease.id for lease in leases]),
        table.c.lease.in_([lease.token for lease in leases]),
        table.c.state.in_(_ACTIVE),
    )
