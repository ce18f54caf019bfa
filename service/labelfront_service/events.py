"""A job's changes, each with the event that tells of it."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.tables import UNFINISHED, events, jobs

EVENTS_AT_ONCE = 1000


def change_job(connection: sa.Connection, id: str, kind: str, **values: Any) -> Row:
    """Update the job and record an event. The row's lock keeps the events' numbers in order."""
    if values.get("state", "running") not in UNFINISHED:
        values["finished_at"] = now()
    update = jobs.update().where(jobs.c.id == id).values(**values, last_event=jobs.c.last_event + 1)
    job = connection.execute(update.returning(jobs)).one()
    told = ["state", "labels_done", "labels_total"]
    if job.model:
        told += ["rows_done", "rows_total"]
    data = {name: getattr(job, name) for name in told}
    if job.fine_tuning and job.state == "running":
        data["fine_tuning"] = job.fine_tuning
    if is_waiting(job):
        data["waiting"] = True
    connection.execute(events.insert().values(job=id, number=job.last_event, kind=kind, data=data))
    return job


def is_waiting(job: Row) -> bool:
    """Whether the job waits for a runner, or for workers that other jobs hold."""
    if job.state == "queued":  # While its total is unknown, it waits for its data to be read.
        return bool(job.rows_total if job.model else job.labels_total)
    return job.state == "running" and bool(job.waiting)


def since(service: Service, numbers: Mapping[str, int]) -> dict[str, tuple[list[Row], bool]]:
    """For each job, its next events after that number, and whether more can follow."""
    heads = sa.select(jobs.c.id, jobs.c.state, jobs.c.last_event).where(jobs.c.id.in_(numbers))
    found: dict[str, tuple[list[Row], bool]] = {id: ([], False) for id in numbers}
    with service.database.read() as connection:
        for id, state, last in connection.execute(heads).all():
            new, until = [], min(last, numbers[id] + EVENTS_AT_ONCE)
            if until > numbers[id]:
                later = events.c.number.between(numbers[id] + 1, until)
                query = events.select().where(events.c.job == id, later).order_by(events.c.number)
                new = list(connection.execute(query))
            found[id] = new, state in UNFINISHED or until < last
    return found
