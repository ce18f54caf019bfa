"""Where a job came from, what was made of it, and what it is called."""

from collections.abc import Collection

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.tables import datasets, jobs, models

MOST_CHILDREN = 50
FILES_IN_TITLE = 3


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
    """A job that has no name is called after its files."""
    if job.name:
        return str(job.name)
    if job.model:
        model = find(service, job, job.model)
        scorer = title(service, model) if model else "a deleted job"
        return f"{files(service, job) or 'Rows'} scored with {scorer}"
    return files(service, job) or str(job.id)


def files(service: Service, job: Row) -> str:
    """The names of the first datasets that a job trains on, or of the one that it scores."""
    ids = [job.test_dataset] if job.model else training_ids(job)
    query = sa.select(datasets.c.id, datasets.c.name).where(datasets.c.id.in_(ids))
    with service.database.read() as connection:
        named = {row.id: row.name for row in connection.execute(query)}
    first = [named[id] for id in ids if named.get(id)][:FILES_IN_TITLE]
    more = len(ids) - len(first)
    return " + ".join([*first, f"{more} more"] if first and more else first)


def training_ids(job: Row) -> list[str]:
    given = job.spec["dataset"]
    return [given] if isinstance(given, str) else given


def names(service: Service, job: Row) -> list[str]:
    query = sa.select(models.c.name).where(models.c.job == job.id).order_by(models.c.name)
    with service.database.read() as connection:
        return list(connection.scalars(query))
