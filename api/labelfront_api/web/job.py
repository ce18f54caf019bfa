"""A job's page."""

import json
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import f1_overview
from labelfront_api.dependencies import Backend
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.job_data import scored_datasets, training_datasets
from labelfront_api.web.label_table import TableQuery, table
from labelfront_api.web.pages import page_router, render
from labelfront_api.web.score import drift_of
from labelfront_service import label_figures, lineage
from labelfront_service.label_figures import Figure

router = page_router()

MOST_NAMES_IN_SPEC = 30

# Failures that a retry would only repeat, and what to change.
REMEDIES = {
    "bad_split": "Choose another way or column under `split`.",
    **dict.fromkeys(
        ("unknown_column", "no_features", "missing_column", "bad_number", "bad_date"),
        "Change how the columns are read, or choose another file.",
    ),
    **dict.fromkeys(
        ("unknown_label", "unknown_labels", "no_labels", "too_few_labels", "bad_label_value"),
        "Choose other labels.",
    ),
    **dict.fromkeys(
        ("dataset_failed", "source_changed", "damaged_file", "options_differ", "format_mismatch"),
        "Upload the data again.",
    ),
    **dict.fromkeys(
        ("too_few_rows", "limit_exceeded", "model_too_large"), "Change the data or the method."
    ),
}


@router.get("/jobs/{id}")
def show_job(
    request: Request, service: Backend, job: OwnJob, view: Annotated[TableQuery, Query()]
) -> Response:
    if job.model and view.sort in ("precision", "recall", "f1"):  # it has test figures only
        view = view.model_copy(update={"sort": "test_f1"})
    rows = "test" if (job.metrics or {}).get("test") else "validation"
    plotted: list[Figure] = [("positives",), (rows, "f1")] if job.state == "succeeded" else []
    columns = label_figures.of_all(service, job.id, {*plotted, *view.figures})
    overview = []
    if plotted:
        positives, f1 = (np.array(columns[figure], float) for figure in plotted)
        known = ~np.isnan(positives + f1)
        overview = f1_overview(positives[known], f1[known], rows)
    spec = {name: value for name, value in job.spec.items() if value is not None}
    if job.labels_total > MOST_NAMES_IN_SPEC and "labels" not in spec:
        spec["labels"] = f"({job.labels_total:,} names)"
    return render(
        request,
        "job.html",
        job=job,
        training=training_datasets(service, job),
        testing=scored_datasets(service, job),
        drift=drift_of(service, job) if job.model and job.state == "succeeded" else None,
        parent=lineage.by_id(service, job.project, [job.parent or ""]).get(job.parent),
        children=lineage.children(service, job),
        names=lineage.names(service, job),
        remedy=REMEDIES.get((job.error or {}).get("code", "")),
        table=table(service, job.id, columns, view),
        overview=overview,
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
    )
