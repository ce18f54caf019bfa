"""The names that point at models."""

from fastapi import Request, Response

from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.web.pages import page_router, render
from labelfront_service import lineage, model_names

router = page_router()

PAGE_ROWS = 25


@router.get("/models")
def show_models(
    request: Request, service: Backend, project: Project, cursor: Filter = None
) -> Response:
    rows = model_names.page(service, project, after=cursor, limit=PAGE_ROWS + 1)
    models = rows[:PAGE_ROWS]
    jobs = lineage.by_id(service, project, {each["job"] for row in models for each in row.history})
    following = models[-1].name if len(rows) > PAGE_ROWS else None
    return render(request, "models.html", models=models, jobs=jobs, following=following)
