"""Frees the storage of datasets and jobs that were deleted, or never came to be.

The intent is recorded in the database first, so a crash or an outage only delays it.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import now
from labelfront_service.errors import ServiceError, StorageRefused
from labelfront_service.tables import datasets, jobs, labels, trash

log = logging.getLogger(__name__)

REFUSED_SECONDS = 3600  # until a refused deletion is tried again
ABANDONED_SECONDS = 6 * 3600  # no request is still writing after so long


def discard(connection: sa.Connection, owners: Iterable[str], *, delay: float = 0) -> None:
    connection.execute(trash.insert().values(due=now() + delay), [{"owner": o} for o in owners])


@contextmanager
def unless_created(service: Service, owner: str) -> Iterator[None]:
    """For writing the files of a record that is inserted last."""
    with service.database.write() as connection:
        discard(connection, [owner], delay=ABANDONED_SECONDS)
    try:
        yield
    except Exception:
        free_now(service, [owner])
        raise


def free_now(service: Service, owners: Iterable[str]) -> None:
    """Do at once what has been recorded. If that fails, a runner's sweep does it later."""
    with suppress(ServiceError):
        for owner in owners:
            _free(service, owner)


def sweep(service: Service) -> None:
    with service.database.read() as connection:
        due = connection.execute(trash.select().where(trash.c.due <= now()).limit(500)).all()
    refused = set()
    for entry in due:
        try:
            _free(service, entry.owner)
        except StorageRefused as error:
            log.warning("files of %s stay", entry.owner, extra={"cause": error.message})
            refused.add(entry.owner)
    if due:
        with service.database.write() as connection:
            if refused:
                discard(connection, refused, delay=REFUSED_SECONDS)
            connection.execute(trash.delete().where(trash.c.number.in_([e.number for e in due])))


def _free(service: Service, owner: str) -> None:
    table = datasets if owner.startswith("ds_") else jobs
    with service.database.read() as connection:
        if connection.scalar(sa.select(sa.exists().where(table.c.id == owner))):
            return
        inherited = connection.scalar(sa.select(sa.exists().where(labels.c.origin == owner)))
    service.storage.remove(f"{table.name}/{owner}")
    if table is jobs and not inherited:
        service.storage.remove(f"parts/{owner}")
