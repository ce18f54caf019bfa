"""Tells a request that failed because its job or dataset was deleted meanwhile from a real fault.

A record is deleted before its files, and nothing holds it for a request. So whatever went wrong,
if a record that the request had found is gone afterwards, that is the cause to report.
"""

from contextvars import ContextVar

import sqlalchemy as sa

from labelfront_service import tables
from labelfront_service.context import Service
from labelfront_service.errors import Conflict, NotFound, Unavailable

# The request's threads get copies of the context, which all share the one dictionary.
_found: ContextVar[dict[str, sa.Table] | None] = ContextVar("found", default=None)


def begin_request() -> None:
    _found.set({})


def note_found(table: sa.Table, id: str) -> None:
    if (found := _found.get()) is not None:
        found[id] = table


def forget(id: str) -> None:
    """A record that the request deletes itself is not the cause of a later failure."""
    if found := _found.get():
        found.pop(id, None)


def raise_if_deleted(service: Service, error: Exception) -> None:
    """If a request failed because its job or dataset was deleted meanwhile, say that instead."""
    found = _found.get()
    if not found or isinstance(error, NotFound | Conflict | Unavailable):
        return
    with service.database.read() as connection:
        for id, table in found.items():
            if connection.scalar(sa.select(sa.exists().where(table.c.id == id))):
                continue
            if table is tables.jobs:
                raise NotFound("job_not_found", f"Job {id} was deleted during the request.")
            raise Conflict("dataset_deleted", f"Dataset {id} was deleted during the request.")
