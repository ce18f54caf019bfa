"""A job's page."""

import json
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import overview
from labelfront_api.dependencies import Backend
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.label_table import View, table
from labelfront_api.web.pages import page_router, render
from labelfront_service import labels, records, tables
from labelfront_service.errors import NotFound

router = page_router()

MOST_NAMES_IN_SPEC = 30


@router.get("/jobs/{id}")
def show_job(
    request: Request, service: Backend, job: OwnJob, view: Annotated[View, Query()]
) -> Response:
    rows = labels.page(service, job.id)
    dataset = None
    with suppress(NotFound):
        dataset = records.get(service, tables.datasets, job.project, job.dataset)
    spec = {name: value for name, value in job.spec.items() if value is not None}
    if len(rows) > MOST_NAMES_IN_SPEC:
        spec["labels"] = f"({len(rows):,} names)"
    return render(
        request,
        "job.html",
        job=job,
        dataset=dataset,
        table=table(rows, view),
        overview=overview([row["summary"] for row in rows]) if job.state == "succeeded" else [],
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
    )
