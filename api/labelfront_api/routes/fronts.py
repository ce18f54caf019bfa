"""The fronts of mo-svm jobs."""

from fastapi import APIRouter, Request

from labelfront.learners.mosvm.members import local_rows
from labelfront_api.dependencies import Backend, Caller, Id, Index, heavy
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import Created, OwnJob
from labelfront_api.schemas import Front, Job, LocalModel, Reselection
from labelfront_service import fronts, labels

router = APIRouter(prefix="/jobs/{id}", tags=["fronts"], responses=documented(404, 409))


@router.get("/labels/{index}/front")
def get_front(service: Backend, job: OwnJob, index: Index) -> Front:
    """Every trade-off between margin and training error for one label."""
    return Front.model_validate(fronts.front_of(labels.result(service, job.id, index)))


@router.get("/labels/{index}/front/{member}/local")
def get_local_model(service: Backend, job: OwnJob, index: Index, member: Index) -> LocalModel:
    """The training rows that this member gets right and the more global one before it does not."""
    result = labels.result(service, job.id, index)
    fronts.front_of(result, member)
    return LocalModel(member=member, rows=local_rows(result.fit, member).tolist())


@router.post("/reselect", status_code=201, responses=documented(413, 507))
async def reselect(
    request: Request,
    created: Created,
    service: Backend,
    caller: Caller,
    id: Id,
    body: Reselection,
) -> Job:
    """Make a new finished job with other members of the fronts, without training."""
    job = await heavy(request, lambda: fronts.reselect(service, caller, id, body.members))
    return created(job)
