"""The names that point at models."""

from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from labelfront.checksums import Damaged
from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render, render_in_child
from labelfront_runtime.schema import Schema
from labelfront_service import lineage, model_names, models, records, tables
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
    old = new = _inputs(models.schema_of(service, job))
    with suppress(Damaged):  # A damaged model must not keep its name from moving on.
        old = _inputs(models.schema_of(service, before))
    return {
        "name": name,
        "before": before,
        "job": job,
        "added": [column for column in new if column not in old],
        "dropped": [column for column in old if column not in new],
        "changed": [column for column in new if old.get(column, new[column]) != new[column]],
        "reordered": old == new and list(old) != list(new),
    }


def _inputs(schema: Schema) -> dict[str, str]:
    """The kind of each column that a prediction needs."""
    if schema.width is not None:
        return {f"{schema.first_index} to {schema.first_index + schema.width - 1}": "number"}
    kinds = {column.name: column.kind for column in schema.file_columns}
    return {name: kinds[name] for name in schema.feature_names}
