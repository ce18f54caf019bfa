"""Where a job came from, what was made of it, and what it is called."""

from collections.abc import Collection

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.job_names import files_in_words
from labelfront_service.tables import jobs, models

MOST_CHILDREN = 50


def by_id(service: Service, project: str, ids: Collection[str]) -> dict[str, Row]:
    """Each of these jobs that still exists."""
    query = jobs.select().where(jobs.c.project == project, jobs.c.id.in_(ids))
    with service.database.read() as connection:
        return {row.id: row for row in connection.execute(query)}


def find(service: Service, job: Row, id: str | None) -> Row | None:
    """A job that this one names, unless it has been deleted."""
    return by_id(service, job.project, [id]).get(id) if id else None


def children(service: Service, job: Row) -> list[Row]:
    """The newest."""
    query = jobs.select().where(jobs.c.parent == job.id).order_by(jobs.c.id.desc())
    with service.database.read() as connection:
        return list(connection.execute(query.limit(MOST_CHILDREN)))


def title(service: Service, job: Row) -> str:
    """A job that has no name is called after its files, unless they have none either."""
    if job.name:
        return str(job.name)
    named = files(service, job)
    if job.model:
        model = find(service, job, job.model)
        return f"{named} scored with {title(service, model) if model else 'a deleted job'}"
    return str(job.id) if named == job.dataset else named


def files(service: Service, job: Row) -> str:
    """The datasets that a job trains on, or the one that it scores."""
    with service.database.read() as connection:
        return files_in_words(connection, [job.test_dataset] if job.model else training_ids(job))


def training_ids(job: Row) -> list[str]:
    given = job.spec["dataset"]
    return [given] if isinstance(given, str) else given


def names(service: Service, job: Row) -> list[str]:
    query = sa.select(models.c.name).where(models.c.job == job.id).order_by(models.c.name)
    with service.database.read() as connection:
        return list(connection.scalars(query))
