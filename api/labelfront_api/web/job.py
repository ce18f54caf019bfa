"""A job's page."""

import json
from contextlib import suppress
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import f1_overview
from labelfront_api.dependencies import Backend
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.label_table import View, table
from labelfront_api.web.pages import page_router, render
from labelfront_service import label_figures, records, tables
from labelfront_service.errors import NotFound
from labelfront_service.label_figures import Figure

router = page_router()

MOST_NAMES_IN_SPEC = 30


@router.get("/jobs/{id}")
def show_job(
    request: Request, service: Backend, job: OwnJob, view: Annotated[View, Query()]
) -> Response:
    rows = "test" if (job.metrics or {}).get("test") else "validation"
    plotted: list[Figure] = [("positives",), (rows, "f1")] if job.state == "succeeded" else []
    columns = label_figures.of_all(service, job.id, {*plotted, *view.figures})
    overview = []
    if plotted:
        positives, f1 = (np.array(columns[figure], float) for figure in plotted)
        overview = f1_overview(positives[~np.isnan(f1)], f1[~np.isnan(f1)], rows)
    dataset = None
    with suppress(NotFound):
        dataset = records.get(service, tables.datasets, job.project, job.dataset)
    spec = {name: value for name, value in job.spec.items() if value is not None}
    if job.labels_total > MOST_NAMES_IN_SPEC:
        spec["labels"] = f"({job.labels_total:,} names)"
    return render(
        request,
        "job.html",
        job=job,
        dataset=dataset,
        table=table(service, job.id, columns, view),
        overview=overview,
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
    )
