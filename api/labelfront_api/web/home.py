"""The lists of jobs and datasets."""

from fastapi import Request, Response

from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.web.pages import page_router, render
from labelfront_service import records, tables

router = page_router()

PAGE_ROWS = 25


@router.get("/")
def show_jobs(
    request: Request, service: Backend, project: Project, cursor: Filter = None
) -> Response:
    query = records.Query(cursor=cursor, limit=PAGE_ROWS)
    jobs, older = records.page(service, tables.jobs, project, query)
    return render(request, "jobs.html", jobs=jobs, cursor=cursor, older=older)


@router.get("/datasets")
def show_datasets(
    request: Request, service: Backend, project: Project, cursor: Filter = None
) -> Response:
    query = records.Query(cursor=cursor, limit=PAGE_ROWS)
    datasets, older = records.page(service, tables.datasets, project, query)
    return render(request, "datasets.html", datasets=datasets, cursor=cursor, older=older)
