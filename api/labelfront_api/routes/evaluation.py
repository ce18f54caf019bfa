"""Checking a finished job: on new rows, for labelling mistakes, and against another job."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Caller, Filter, Limit
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import Created, OwnJob
from labelfront_api.schemas import Job, Page, Title
from labelfront_api.work import Work
from labelfront_service import comparison, records, scoring, suspects, tables
from labelfront_service.context import Service
from labelfront_service.database import Row

router = APIRouter(prefix="/jobs/{id}", tags=["evaluation"], responses=documented(404))

Offset = Annotated[str | None, Query(pattern=r"^[0-9]{1,7}$")]


class ScoringRequest(BaseModel, extra="forbid"):
    dataset: Name = Field(description="The id of the rows to score.")
    top_k: int | None = Field(
        None, ge=1, lt=2**31, strict=True, description="List the most probable labels of each row."
    )


class Suspect(BaseModel):
    row: int = Field(description="Of the training data, from 0.")
    file: str | None = Field(None, description="The upload, or its part, that has the row.")
    line: int | None = Field(None, description="Its line or sheet row in that file, from 1.")
    text: str | None = Field(None, description="The start of the row's text.")
    ids: dict[str, Any] = Field(description="The row's id columns.")
    label: str
    title: Title = None
    given: bool = Field(description="Whether the data gives the row this label.")
    probability: float = Field(description="That it applies, by a model that never saw the row.")


class Figure(BaseModel):
    """A figure and its 95% interval. All are null for a label with no positive among the rows."""

    value: float | None
    low: float | None
    high: float | None


class Difference(BaseModel):
    first: Figure
    second: Figure
    difference: Figure = Field(description="The second less the first.")
    real: bool = Field(description="Whether neither chance nor `duplicate_rows` explains it.")


class LabelDifference(Difference):
    name: str
    title: Title = None
    indices: tuple[int, int] = Field(description="The label's index in each job.")


class Comparison(BaseModel):
    rows: Literal["test", "validation"]
    count: int = Field(description="Of those rows.")
    grouped: bool = Field(description="Whether the intervals take related rows as one.")
    basis: Literal["all_labels", "common_labels"] = Field(description="What `metrics` count.")
    common_labels: int
    only_first: list[str] = Field(description="Up to 1,000 labels that the second job lacks.")
    only_second: list[str] = Field(description="Up to 1,000 labels that the first job lacks.")
    only_counts: tuple[int, int] = Field(description="How many labels only each job has.")
    duplicate_rows: tuple[int, int] = Field(description="Rows that each model was trained on.")
    metrics: dict[str, Difference]
    labels: list[LabelDifference] = Field(description="F1: real differences first, then by size.")
    next: str | None = Field(None, description="Pass it as `cursor` for the next labels.")


@router.post("/score", status_code=202, responses=documented(409, 429, 507))
async def score(
    work: Work, created: Created, caller: Caller, job: OwnJob, body: ScoringRequest
) -> Job:
    """Queue a job that scores a dataset with this job's model. With labels, it is evaluated."""
    given = caller, job.id, body.dataset, body.top_k, tables.new_id("job")
    return created(await work.run(scoring.submit, *given, small=True))


@router.get("/suspects")
async def list_suspects(
    work: Work, job: OwnJob, label: Filter = None, cursor: Offset = None, limit: Limit = 100
) -> Page[Suspect]:
    """Label values of the training data that are probably wrong, likeliest first."""
    offset = int(cursor or 0)
    found = await work.run(suspects.page, job, label, offset, limit + 1, small=label is not None)
    following = str(offset + limit) if len(found) > limit else None
    return Page(items=[Suspect(**each) for each in found[:limit]], next=following)


@router.get("/comparison", response_model=Comparison, responses=documented(409, 410))
async def compare_jobs(
    work: Work,
    service: Backend,
    job: OwnJob,
    to: Annotated[Name, Query(description="The second job's id.")],
    rows: Literal["test", "validation"] | None = None,
    cursor: Offset = None,
    limit: Limit = 100,
) -> Response:
    """Whether another job does better than this one on the same rows, and by how much."""
    other, offset = (
        await run_in_threadpool(records.get, service, tables.jobs, job.project, to),
        int(cursor or 0),
    )
    return await work.answer(_comparison, job, other, rows, offset, limit, small=False)


def _comparison(
    service: Service, job: Row, other: Row, rows: comparison.Rows | None, offset: int, limit: int
) -> Comparison:
    found = comparison.compare(service, job, other, rows, offset, limit)
    following = str(offset + limit) if offset + limit < found["common_labels"] else None
    return Comparison(**found, next=following)
