"""Names that point at a job's model, so that programs need not know which job is in use."""

from typing import Any

import sqlalchemy as sa

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_service import records
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.model_columns import ColumnChanges, changes
from labelfront_service.tables import jobs, models

KEPT_VERSIONS = 100

_NAMED = [models.c[name] == sa.bindparam(name) for name in ("project", "name")]
_MODEL = models.select().where(*_NAMED)
_SERVED_COLUMNS = jobs.c.id, jobs.c.state, jobs.c.labels_total, jobs.c.folder, jobs.c.artifacts
_SERVED_JOB = sa.select(*_SERVED_COLUMNS).join(models).where(*_NAMED)


def point(service: Service, project: str, name: str, job: str) -> Row:
    if name.startswith("job_"):
        message = "A model's name cannot start with `job_`, as it would be taken for a job's id."
        raise InputError("bad_name", message)
    try:
        return _point(service, project, name, job)
    except sa.exc.IntegrityError:  # another request made the name at the same moment
        return _point(service, project, name, job)


def get(service: Service, project: str, name: str) -> Row:
    return _one(service, _MODEL, project, name)


def job_of(service: Service, project: str, name: str) -> Row:
    """Only the columns that a prediction needs."""
    return _one(service, _SERVED_JOB, project, name)


def column_changes(service: Service, project: str, name: str, id: str) -> ColumnChanges:
    """How the job's model differs from the one that the name points at."""
    before = job_of(service, project, name)
    with service.database.read() as connection:
        after = _target(connection, project, id)
    return changes(service, before, after)


def page(service: Service, project: str, *, after: str | None, limit: int) -> list[Row]:
    query = models.select().where(models.c.project == project, models.c.name > (after or ""))
    with service.database.read() as connection:
        return list(connection.execute(query.order_by(models.c.name).limit(limit)))


def delete(service: Service, project: str, name: str) -> None:
    with service.database.write() as connection:
        if not connection.execute(models.delete().where(_named(project, name))).rowcount:
            raise _not_found(name)


def check_unnamed(connection: sa.Connection, job: str) -> None:
    if name := connection.scalar(sa.select(models.c.name).where(models.c.job == job).limit(1)):
        message = f"The model {shown(name)} points at this job. Point it elsewhere, or delete it."
        raise Conflict("job_in_use", message)


def _point(service: Service, project: str, name: str, id: str) -> Row:
    with service.database.write() as connection:
        _target(connection, project, id, lock=True)
        query = models.select().where(_named(project, name)).with_for_update()
        before = connection.execute(query).first()
        if before and before.job == id:
            return before
        version = {"job": id, "since": connection.scalar(sa.select(now()))}
        history = [version, *(before.history if before else [])][:KEPT_VERSIONS]
        change = models.update().where(_named(project, name)) if before else models.insert()
        values = {"project": project, "name": name, "job": id, "history": history}
        return connection.execute(change.values(values).returning(models)).one()


def _target(connection: sa.Connection, project: str, id: str, *, lock: bool = False) -> Row:
    try:
        return records.check_usable(records.find(connection, jobs, project, id, lock=lock))
    except NotFound as error:
        raise InputError(error.code, error.message) from None


def _one(service: Service, query: sa.Select[*tuple[Any, ...]], project: str, name: str) -> Row:
    with service.database.read() as connection:
        row = connection.execute(query, {"project": project, "name": name}).first()
    if row is None:
        raise _not_found(name)
    return row


def _named(project: str, name: str) -> sa.ColumnElement[bool]:
    return sa.and_(models.c.project == project, models.c.name == name)


def _not_found(name: str) -> NotFound:
    return NotFound("model_not_found", f"There is no model {shown(name)}.")
