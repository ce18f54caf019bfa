"""Where a job came from, what was made of it, and what it is called."""

from collections.abc import Collection

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.tables import jobs, models

MOST_CHILDREN = 50

_BRIEF = jobs.c["id", "name", "state", "origin", "metrics", "labels_total", "created_at"]


def by_id(service: Service, project: str, ids: Collection[str]) -> dict[str, Row]:
    """The main columns of each of these jobs that still exists."""
    query = sa.select(*_BRIEF).where(jobs.c.project == project, jobs.c.id.in_(ids))
    with service.database.read() as connection:
        return {row.id: row for row in connection.execute(query)}


def children(service: Service, job: Row) -> list[Row]:
    """The newest, in brief."""
    query = sa.select(*_BRIEF).where(jobs.c.parent == job.id).order_by(jobs.c.id.desc())
    with service.database.read() as connection:
        return list(connection.execute(query.limit(MOST_CHILDREN)))


def names(service: Service, job: Row) -> list[str]:
    query = sa.select(models.c.name).where(models.c.job == job.id).order_by(models.c.name)
    with service.database.read() as connection:
        return list(connection.scalars(query))
