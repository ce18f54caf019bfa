"""Names that point at a job's model."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Filter, Id, Limit, Project
from labelfront_api.problems import documented
from labelfront_api.schemas import ModelName, ModelTarget, Page
from labelfront_api.work import Work
from labelfront_service import model_names
from labelfront_service.model_columns import ColumnChanges

router = APIRouter(prefix="/models", tags=["models"])

NewName = Annotated[str, Path(pattern=r"^\w[\w.-]{0,99}$")]


@router.put("/{name}", responses=documented(404, 413, 507))
def point_model(service: Backend, project: Project, name: NewName, body: ModelTarget) -> ModelName:
    """Point a name at a succeeded job. To roll back, point it at an earlier one."""
    return ModelName(**model_names.point(service, project, name, body.job)._asdict())


@router.get("")
def list_models(
    service: Backend, project: Project, cursor: Filter = None, limit: Limit = 100
) -> Page[ModelName]:
    """The project's names, in order."""
    rows = model_names.page(service, project, after=cursor, limit=limit + 1)
    following = rows[limit - 1].name if len(rows) > limit else None
    return Page(items=[ModelName(**row._asdict()) for row in rows[:limit]], next=following)


@router.get("/{name}", responses=documented(404))
def get_model(service: Backend, project: Project, name: Id) -> ModelName:
    """The job that a name points at, and those before it."""
    return ModelName(**model_names.get(service, project, name)._asdict())


@router.get("/{name}/changes", response_model=ColumnChanges, responses=documented(404, 410))
async def get_column_changes(
    work: Work,
    project: Project,
    name: Id,
    job: Annotated[Name, Query(description="A succeeded job's id.")],
) -> Response:
    """How the columns that a prediction needs would change if the name pointed at this job."""
    return await work.answer(model_names.column_changes, project, name, job)


@router.delete("/{name}", status_code=204, responses=documented(404))
def delete_model(service: Backend, project: Project, name: Id) -> None:
    """Delete a name. Its jobs stay."""
    model_names.delete(service, project, name)
