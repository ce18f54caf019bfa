"""Submitting, following and ending jobs."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from labelfront.spec import JobSpec
from labelfront_api.addresses import location
from labelfront_api.dependencies import Backend, Caller, Filter, Id, Limit, Project
from labelfront_api.event_feed import EventStream
from labelfront_api.problems import documented
from labelfront_api.schemas import Job, JobState, Label, LabelState, Page, Renaming
from labelfront_api.work import Work
from labelfront_service import jobs, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.label_figures import LabelFigures

router = APIRouter(prefix="/jobs", tags=["jobs"])

_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"content": {EventStream.media_type: {}}},
    204: {"description": "The job has ended, and there is no later event."},
}


def _job(service: Backend, project: Project, id: Id) -> Row:
    return records.get(service, tables.jobs, project, id)


OwnJob = Annotated[Row, Depends(_job)]


async def _created(request: Request, response: Response) -> Callable[[Row], Job]:
    def created(job: Row) -> Job:
        response.headers["Location"] = location(request, f"/v1/jobs/{job.id}")
        return Job.of(job)

    return created


Created = Annotated[Callable[[Row], Job], Depends(_created)]  # answers with a new job


@router.post("", status_code=202, responses=documented(409, 413, 429, 507))
async def create_job(work: Work, caller: Caller, spec: JobSpec, created: Created) -> Job:
    """Queue a job. Whatever can be known wrong now is refused now."""
    return created(await work.run(jobs.submit, caller, spec, tables.new_id("job"), small=True))


@router.get("")
def list_jobs(
    service: Backend,
    project: Project,
    state: JobState | None = None,
    name: Filter = None,
    cursor: Filter = None,
    limit: Limit = 100,
) -> Page[Job]:
    """The project's jobs, newest first."""
    query = records.Query(state, name, cursor, limit)
    rows, following = records.page(service, tables.jobs, project, query)
    return Page(items=[Job.of(row) for row in rows], next=following)


@router.get("/{id}", responses=documented(404))
async def get_job(job: OwnJob) -> Job:
    """A job's state, progress, and metrics once it has succeeded."""
    return Job.of(job)


@router.patch("/{id}", responses=documented(404, 413, 507))
def rename_job(service: Backend, project: Project, id: Id, body: Renaming) -> Job:
    """Give a job another name, in any state. Its spec and its artifacts stay as they are."""
    return Job.of(records.rename(service, tables.jobs, project, id, body.name))


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
async def delete_job(work: Work, service: Backend, project: Project, job: OwnJob) -> None:
    """Delete a finished job and free its storage."""
    await run_in_threadpool(jobs.delete, service, project, job.id)
    await work.pool.release(job.id)


@router.post("/{id}/cancel", responses=documented(404, 409))
def cancel_job(service: Backend, project: Project, id: Id) -> Job:
    """Stop a job. Its finished labels are kept for `retry`."""
    return Job.of(jobs.cancel(service, project, id))


@router.post("/{id}/retry", status_code=202, responses=documented(404, 409, 429, 507))
def retry_job(service: Backend, caller: Caller, id: Id, created: Created) -> Job:
    """Queue a new job that trains only what a failed or cancelled one is missing."""
    return created(jobs.retry(service, caller, id))


@router.get("/{id}/events", response_class=Response, responses=documented(404) | _EVENTS)
async def stream_events(
    request: Request, job: OwnJob, last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0
) -> Response:
    """`state` and `progress` events, from the job's start or after `Last-Event-ID`, to its end."""
    if job.state not in tables.UNFINISHED and last_event_id >= job.last_event:
        # An EventSource reconnects for ever to a stream that ends, and stops at this status.
        return Response(status_code=204, headers={"Cache-Control": "no-cache"})
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventStream(request.app.state.events.stream(job.id, last_event_id), headers=unbuffered)


@router.get("/{id}/labels", response_model=Page[Label], responses=documented(404))
async def list_labels(
    work: Work,
    job: OwnJob,
    state: LabelState | None = None,
    name: Filter = None,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$")] = None,
    limit: Limit = 1000,
) -> Response:
    """Each label's state and metrics, while the job runs too."""
    after = -1 if cursor is None else int(cursor)
    return await work.answer(_labels, job, state, name, after, limit)


def _labels(
    service: Service, job: Row, state: str | None, name: str | None, after: int, limit: int
) -> Page[Label]:
    rows = LabelFigures(service, job).page(state=state, name=name, after=after, limit=limit + 1)
    following = str(rows[limit - 1]["index"]) if len(rows) > limit else None
    return Page(items=[Label.of(row) for row in rows[:limit]], next=following)
