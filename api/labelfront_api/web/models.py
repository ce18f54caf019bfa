"""The names that point at models."""

from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render, render_in_child
from labelfront_service import lineage, model_columns, model_names, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound

router = page_router()

PAGE_ROWS = 25


@router.get("/models")
def show_models(
    request: Request, service: Backend, project: Project, cursor: Filter = None
) -> Response:
    rows = model_names.page(service, project, after=cursor, limit=PAGE_ROWS + 1)
    if cursor and not rows:  # The last name of this page has been deleted.
        return show_models(request, service, project)
    named = rows[:PAGE_ROWS]
    jobs = lineage.by_id(service, project, {each["job"] for row in named for each in row.history})
    following = named[-1].name if len(rows) > PAGE_ROWS else None
    return render(request, "models.html", models=named, jobs=jobs, cursor=cursor, more=following)


@router.get("/jobs/{id}/naming")
async def ask_before_naming(request: Request, job: OwnJob, name: Filter = None) -> Response:
    """What to ask the user before a name points at this job. A free name needs no question."""
    return await render_in_child(
        request, "naming.html", _naming, records.check_has_model(job), name
    )


def _naming(service: Service, job: Row, name: str | None) -> dict[str, Any]:
    before = None
    with suppress(NotFound):
        pointed_at = model_names.get(service, job.project, name or "").job
        before = records.get(service, tables.jobs, job.project, pointed_at)
    if before is None or before.id == job.id:
        return {"before": None}
    changes = model_columns.changes(service, before, job)
    return {"name": name, "before": before, "job": job, "changes": changes}
