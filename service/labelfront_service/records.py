"""What datasets and jobs have in common: a project, lists, and creation that can be repeated."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from labelfront_runtime.errors import InputError
from labelfront_service import deletions
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.tables import UNION_PREFIX


@dataclass(frozen=True)
class Caller:
    project: str
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Query:
    """A page of a list, newest first."""

    state: str | None = None
    name: str | None = None
    cursor: str | None = None
    limit: int = 100


def find(
    connection: sa.Connection, table: sa.Table, project: str, id: str, *, lock: bool = False
) -> Row:
    row = connection.execute(_by_id(table, lock), {"id": id, "project": project}).first()
    if row is None:
        kind = table.name.removesuffix("s")
        raise NotFound(f"{kind}_not_found", f"There is no {kind} {id!r}.")
    deletions.note_found(table, id)
    return row


@cache
def _by_id(table: sa.Table, lock: bool) -> sa.Select[*tuple[Any, ...]]:
    """Nearly every request makes this query, and building it takes as long as running it."""
    named = (table.c[name] == sa.bindparam(name) for name in ("id", "project"))
    query = table.select().where(*named)
    return query.with_for_update() if lock else query


def get(service: Service, table: sa.Table, project: str, id: str) -> Row:
    with service.database.read() as connection:
        return find(connection, table, project, id)


def rename(service: Service, table: sa.Table, project: str, id: str, name: str | None) -> Row:
    with service.database.write() as connection:
        find(connection, table, project, id, lock=True)
        update = table.update().where(table.c.id == id).values(name=name)
        return connection.execute(update.returning(table)).one()


def check_has_model(job: Row) -> Row:
    if job.state != "succeeded":
        raise Conflict("job_not_succeeded", f"Job {job.id} is {job.state}, so it has no model.")
    if job.model:
        raise Conflict("no_model", f"Job {job.id} only scored rows. The model is {job.model}'s.")
    return job


def check_usable(job: Row, *, model: bool = True) -> Row:
    """For a job that is a request's input, which must have succeeded and mostly have a model."""
    try:
        return job if job.state == "succeeded" and not model else check_has_model(job)
    except Conflict as error:
        raise InputError(error.code, error.message) from None


def page(
    service: Service, table: sa.Table, project: str, query: Query
) -> tuple[list[Row], str | None]:
    """The rows, and the next page's cursor."""
    select = table.select().where(table.c.project == project).order_by(table.c.id.desc())
    select = select.where(~table.c.id.startswith(UNION_PREFIX, autoescape=True))
    if query.state is not None:
        select = select.where(table.c.state == query.state)
    if query.name is not None:
        select = select.where(table.c.name == query.name)
    if query.cursor is not None:
        select = select.where(table.c.id < query.cursor)
    with service.database.read() as connection:
        rows = list(connection.execute(select.limit(query.limit + 1)))
    return rows[: query.limit], rows[query.limit - 1].id if len(rows) > query.limit else None


def create_once(
    service: Service,
    table: sa.Table,
    caller: Caller,
    request: Any,
    create: Callable[[dict[str, Any]], Row],
) -> Row:
    """Call `create` with the columns that all records have, unless the caller's key was used.

    `request` is all that the caller asked for, as JSON: a repeated key must come with the same.
    """
    fingerprint = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    if original := _original(service, table, caller, fingerprint):
        return original
    try:
        return create(
            {
                "project": caller.project,
                "idempotency_key": caller.idempotency_key,
                "fingerprint": fingerprint,
                "created_at": now(),
            }
        )
    except sa.exc.IntegrityError:  # the same key, at the same moment
        if original := _original(service, table, caller, fingerprint):
            return original
        raise


def _original(service: Service, table: sa.Table, caller: Caller, fingerprint: str) -> Row | None:
    if caller.idempotency_key is None:
        return None
    query = table.select().where(
        table.c.project == caller.project, table.c.idempotency_key == caller.idempotency_key
    )
    with service.database.read() as connection:
        row = connection.execute(query).first()
    if row is not None and row.fingerprint != fingerprint:
        message = "This Idempotency-Key was already used for a different request."
        raise Conflict("idempotency_conflict", message)
    return row
