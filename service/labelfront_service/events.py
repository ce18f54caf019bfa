"""A job's changes, each with the event that tells of it."""

from typing import Any

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.tables import UNFINISHED, events, jobs


def change_job(connection: sa.Connection, id: str, kind: str, **values: Any) -> Row:
    """Update the job and record an event. The row's lock keeps the events' numbers in order."""
    if values.get("state", "running") not in UNFINISHED:
        values["finished_at"] = now()
    update = jobs.update().where(jobs.c.id == id).values(**values, last_event=jobs.c.last_event + 1)
    job = connection.execute(update.returning(jobs)).one()
    data = {name: getattr(job, name) for name in ("state", "labels_done", "labels_total")}
    connection.execute(events.insert().values(job=id, number=job.last_event, kind=kind, data=data))
    return job


def since(service: Service, job: str, number: int) -> tuple[list[Row], bool]:
    """The events after `number`, and whether more can follow."""
    later = events.select().where(events.c.job == job, events.c.number > number)
    with service.database.read() as connection:
        # The state is read first: a job that ends in between still has its last event seen.
        state = connection.scalar(sa.select(jobs.c.state).where(jobs.c.id == job))
        return list(connection.execute(later.order_by(events.c.number))), state in UNFINISHED
