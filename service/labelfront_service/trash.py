"""Frees the storage of datasets and jobs that were deleted or never came to be, and of folders
that a runner wrote and no row points at.

The intent is recorded in the database first, so a crash or an outage only delays it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial

import sqlalchemy as sa

from labelfront_service import deletions, reserve
from labelfront_service.context import Service
from labelfront_service.database import now
from labelfront_service.errors import DiskFull, ServiceError, StorageRefused
from labelfront_service.tables import UNFINISHED, datasets, jobs, label_runs, trash

log = logging.getLogger(__name__)

BUSY_SECONDS = 60  # until a folder that is still being written is looked at again
REFUSED_SECONDS = 3600  # until a refused deletion is tried again
ABANDONED_SECONDS = 6 * 3600  # no request is still writing after so long


def discard(connection: sa.Connection, owners: Iterable[str], *, delay: float = 0) -> None:
    connection.execute(trash.insert().values(due=now() + delay), [{"owner": o} for o in owners])


@contextmanager
def unless_created(service: Service, owner: str) -> Iterator[None]:
    """Free the files that are written within, unless their record is inserted afterwards."""
    with service.database.write() as connection:
        discard(connection, [owner], delay=ABANDONED_SECONDS)
    try:
        yield
    except Exception:
        free_now(service, [owner])
        raise


def delete(
    service: Service, table: sa.Table, id: str, check: Callable[[sa.Connection], Set[str]]
) -> None:
    """Delete a record, then its files. `check` raises if it must stay, and names their owners."""
    owners: set[str] = set()

    def delete_row() -> None:
        with service.database.write() as connection:
            owners.update(check(connection))
            connection.execute(table.delete().where(table.c.id == id))
            discard(connection, owners)

    def remove_files() -> None:
        if owners and service.storage.path(""):
            _remove_files(service, table, id)

    # On a full disk, SQLite needs room to record the deletion. The files go first as a last resort.
    home, local = service.settings.home, service.database.is_sqlite
    remedies: list[Callable[[], None]] = []
    if local:
        remedies = [partial(reserve.release, home), remove_files]
    while True:
        try:
            delete_row()
            break
        except DiskFull:
            if not remedies:
                raise
            remedies.pop(0)()
    deletions.forget(id)
    free_now(service, owners)
    if local:
        reserve.keep(home)


def free_now(service: Service, owners: Iterable[str]) -> None:
    """Do at once what has been recorded. If that fails, a runner's sweep does it later."""
    with suppress(ServiceError):
        for owner in owners:
            _free(service, owner)


def sweep(service: Service) -> None:
    with service.database.read() as connection:
        due = connection.execute(trash.select().where(trash.c.due <= now()).limit(500)).all()
    refused, busy = set(), set()
    for entry in due:
        try:
            if _free(service, entry.owner):
                busy.add(entry.owner)
        except StorageRefused as error:
            log.warning("files of %s stay", entry.owner, extra={"cause": error.message})
            refused.add(entry.owner)
    if due:
        with service.database.write() as connection:
            for owners, delay in ((refused, REFUSED_SECONDS), (busy, BUSY_SECONDS)):
                if owners:
                    discard(connection, owners, delay=delay)
            connection.execute(trash.delete().where(trash.c.number.in_([e.number for e in due])))


def _free(service: Service, owner: str) -> bool:
    """Returns whether it is too early to tell."""
    if "/" not in owner:
        _free_record(service, owner)
        return False
    with service.database.read() as connection:
        busy, used = _standing(connection, owner)
    if not (busy or used):
        service.storage.remove(owner)
    return busy and not used


def _standing(connection: sa.Connection, folder: str) -> tuple[bool, bool]:
    """Whether a lease's folder or a preparation is being written, and whether a row needs it."""
    kind, id, token, *preparation = folder.split("/")
    table = datasets if kind == datasets.name else jobs
    query = sa.select(*table.c["state", "lease", "folder"]).where(table.c.id == id)
    if (row := connection.execute(query).first()) is None:
        return False, False
    if not preparation:
        return row.lease == token and row.state in (*UNFINISHED, "reading"), row.folder == folder
    past = (sa.func.coalesce(jobs.c.stage, "") != "prepare") | (jobs.c.labels_done > 0)
    users = sa.exists().where(jobs.c.preparation == folder)
    both = sa.select(users.where(jobs.c.state.in_(UNFINISHED)), users.where(past))
    busy, used = connection.execute(both).one()
    return busy, used


def _free_record(service: Service, owner: str) -> None:
    table = datasets if owner.startswith("ds_") else jobs
    with service.database.read() as connection:
        if connection.scalar(sa.select(sa.exists().where(table.c.id == owner))):
            return
    _remove_files(service, table, owner)


def _remove_files(service: Service, table: sa.Table, owner: str) -> None:
    heirs = sa.exists().where(label_runs.c.origin == owner, label_runs.c.job != owner)
    with service.database.read() as connection:
        inherited = connection.scalar(sa.select(heirs))
    service.storage.remove(f"{table.name}/{owner}")
    if table is jobs and not inherited:
        service.storage.remove(f"parts/{owner}")
