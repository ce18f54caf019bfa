"""The fronts of mo-svm jobs."""

from fastapi import APIRouter

from labelfront.learners.mosvm.members import local_rows
from labelfront.stages.derive import Change
from labelfront_api.dependencies import Caller, Index
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import Created, OwnJob
from labelfront_api.schemas import Front, Job, LocalModel, Reselection
from labelfront_api.work import Work
from labelfront_service import derived, fronts, trained
from labelfront_service.context import Service
from labelfront_service.database import Row

router = APIRouter(prefix="/jobs/{id}", tags=["fronts"], responses=documented(404, 409, 410, 413))


@router.get("/labels/{index}/front")
async def get_front(work: Work, job: OwnJob, index: Index) -> Front:
    """Every trade-off between margin and training error for one label."""
    return await work.run(_front, job, index, small=True)


@router.get("/labels/{index}/front/{member}/local")
async def get_local_model(work: Work, job: OwnJob, index: Index, member: Index) -> LocalModel:
    """The training rows that this member gets right and the more global one before it does not."""
    return await work.run(_local_model, job, index, member, small=True)


@router.post("/reselect", status_code=201, responses=documented(507))
async def reselect(
    work: Work, created: Created, caller: Caller, job: OwnJob, body: Reselection
) -> Job:
    """Make a new finished job with other members of the fronts, without training."""
    given = caller, job.id, Change(members=body.members)
    return created(await work.run_to_end(derived.create, *given, job=job.id))


def _front(service: Service, job: Row, index: int) -> Front:
    result = fronts.with_front(trained.results_of(service, job), index)
    return Front.model_validate(fronts.front_of(result))


def _local_model(service: Service, job: Row, index: int, member: int) -> LocalModel:
    result = fronts.with_front(trained.results_of(service, job), index, member)
    return LocalModel(member=member, rows=local_rows(result.fit, member).tolist())
