"""The lists of jobs and datasets."""

from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Query, Request, Response

from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.web.pages import page_router, render
from labelfront_service import lineage, records, tables
from labelfront_service.context import Service

router = page_router()

PAGE_ROWS = 25


@router.get("/")
def show_jobs(
    request: Request,
    service: Backend,
    project: Project,
    job: Annotated[list[Name], Query(max_length=1000, default_factory=list)],
    cursor: Filter = None,
) -> Response:
    """The jobs in `job` are ticked for comparing. Those of other pages lead the list."""
    page = _page(service, tables.jobs, project, cursor)
    elsewhere = lineage.by_id(service, project, set(job) - {row.id for row in page["rows"]})
    page["rows"] = [*elsewhere.values(), *page["rows"]]
    titles = {row.id: lineage.title(service, row) for row in page["rows"]}
    return render(request, "jobs.html", ticked=job, titles=titles, **page)


@router.get("/datasets")
def show_datasets(
    request: Request, service: Backend, project: Project, cursor: Filter = None
) -> Response:
    return render(request, "datasets.html", **_page(service, tables.datasets, project, cursor))


def _page(service: Service, table: sa.Table, project: str, cursor: str | None) -> dict[str, Any]:
    """Once all rows of an older page have been deleted, the newest take its place."""
    query = records.Query(cursor=cursor, limit=PAGE_ROWS)
    rows, older = records.page(service, table, project, query)
    if cursor and not rows:
        return _page(service, table, project, None)
    return {"rows": rows, "cursor": cursor, "older": older}
