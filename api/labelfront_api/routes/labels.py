"""What a job's training left of each label: the course of its search, and its threshold."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from labelfront.learners.in_use import InUse
from labelfront.selection.params import Target
from labelfront.stages.derive import Change
from labelfront_api.dependencies import Caller, Index
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import Created, OwnJob
from labelfront_api.schemas import Job
from labelfront_api.work import Work
from labelfront_service import derived, labels
from labelfront_service.context import Service
from labelfront_service.database import Row

router = APIRouter(prefix="/jobs/{id}", tags=["jobs"], responses=documented(404, 409, 410, 413))


class Targets(BaseModel, extra="forbid"):
    labels: dict[str, Target] = Field(min_length=1, description='By label. "*" names all others.')


class Convergence(BaseModel):
    measure: Literal["fitness", "hypervolume"] = Field(
        description="A generation's best fitness, or for `mo-svm` its front's hypervolume."
    )
    values: list[float] = Field(description="At even steps. Empty for a label with no search.")
    generations: list[int] | None = Field(description="The paper's search: where each was taken.")
    kappa: list[float] | None = Field(description="The paper's search: κ at those generations.")
    voters: list[int] | None = Field(description="The paper's search: each voter's generation.")


@router.post("/thresholds", status_code=201, responses=documented(507))
async def set_thresholds(
    work: Work, created: Created, caller: Caller, job: OwnJob, body: Targets
) -> Job:
    """Make a new finished job whose labels have other thresholds, without training."""
    given = caller, job.id, Change(targets=body.labels)
    return created(await work.run_to_end(derived.create, *given, job=job.id))


@router.get("/labels/{index}/convergence")
async def get_convergence(work: Work, job: OwnJob, index: Index) -> Convergence:
    """The course of one label's search."""
    return await work.run(_convergence, job, index, small=True)


def _convergence(service: Service, job: Row, index: int) -> Convergence:
    details = InUse(labels.StoredResults(service, job)).trained(index).fit.details
    return Convergence(
        measure="hypervolume" if "front" in details else "fitness",
        values=details.get("convergence", []),
        generations=details.get("measured_at"),
        kappa=details.get("kappa"),
        voters=details.get("voters"),
    )
