"""How the service is doing."""

from dataclasses import dataclass

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import now
from labelfront_service.errors import StorageRefused, Unavailable
from labelfront_service.tables import UNFINISHED, jobs, runners


@dataclass(frozen=True)
class Load:
    runners: int
    workers: int
    jobs_by_state: dict[str, int]
    labels_waiting: int
    labels_done: int
    oldest_queued_seconds: float


def check_ready(service: Service) -> None:
    """Raise unless a job could start."""
    with service.database.read() as connection:
        ready = sa.exists().where(runners.c.alive_until > now(), runners.c.ready)
        if not connection.scalar(sa.select(ready)):
            raise Unavailable("no_runner", "No runner is ready yet.")
    try:
        service.storage.check()
    except StorageRefused as error:
        raise Unavailable(error.code, error.message) from error


def load(service: Service, project: str) -> Load:
    """Runners are everybody's. Jobs and labels are the project's alone."""
    alive = sa.select(sa.func.count(), sa.func.sum(runners.c.workers))
    by_state = sa.select(
        jobs.c.state,
        sa.func.count().label("jobs"),
        sa.func.sum(jobs.c.labels_done).label("done"),
        sa.func.sum(jobs.c.labels_total).label("total"),
        (now() - sa.func.min(jobs.c.created_at)).label("age"),
    )
    with service.database.read() as connection:
        count, workers = connection.execute(alive.where(runners.c.alive_until > now())).one()
        states = connection.execute(
            by_state.where(jobs.c.project == project).group_by(jobs.c.state)
        ).all()
    return Load(
        runners=count,
        workers=workers or 0,
        jobs_by_state={row.state: row.jobs for row in states},
        labels_waiting=sum(row.total - row.done for row in states if row.state in UNFINISHED),
        labels_done=sum(row.done for row in states),
        oldest_queued_seconds=next((row.age for row in states if row.state == "queued"), 0.0),
    )
