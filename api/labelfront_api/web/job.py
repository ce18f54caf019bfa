"""A job's page."""

import json
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import f1_overview
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.job_data import scored_datasets, training_datasets
from labelfront_api.web.label_table import TableQuery, table
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_api.web.score import drift_of
from labelfront_service import lineage, remedies
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.label_figures import LabelFigures

router = page_router()

MOST_NAMES_IN_SPEC = 30
NAMED_AS_TRAINED = 8


@router.get("/jobs/{id}")
async def show_job(request: Request, job: OwnJob, view: Annotated[TableQuery, Query()]) -> Response:
    return await render_in_child(request, "job.html", _values, job, view)


def _values(service: Service, job: Row, view: TableQuery) -> dict[str, Any]:
    rows = "test" if (job.metrics or {}).get("test") else "validation"
    labels, overview = LabelFigures(service, job), []
    if job.state == "succeeded":
        positives, f1 = labels.figure("positives"), labels.figure(f"{rows}_f1")
        known = ~np.isnan(positives + f1)
        counted = "scored" if job.model else "training"
        overview = f1_overview(positives[known], f1[known], rows, counted)
    spec = {name: value for name, value in job.spec.items() if value is not None}
    if job.labels_total > MOST_NAMES_IN_SPEC and "labels" not in spec:
        spec["labels"] = f"({job.labels_total:,} names)"
    return {
        "job": job,
        "training": training_datasets(service, job),
        "testing": scored_datasets(service, job),
        "drift": drift_of(service, job) if job.model and job.state == "succeeded" else None,
        "parent": lineage.find(service, job, job.parent),
        "model": lineage.find(service, job, job.model),
        "on_base": _on_base(labels) if job.spec.get("base") and not job.model else None,
        "base": lineage.find(service, job, job.spec.get("base")),
        "children": lineage.children(service, job),
        "names": lineage.names(service, job),
        "advice": remedies.advice(job.error["code"]) if job.error else None,
        "table": table(labels, view, scoring=bool(job.model)),
        "overview": overview,
        "spec": json.dumps(spec, indent=2, ensure_ascii=False),
    }


def _on_base(labels: LabelFigures) -> dict[str, Any]:
    """How many labels the job keeps and trains, and the first that it trains."""
    trained = np.flatnonzero(~labels.kept)
    first = labels.rows(trained[:NAMED_AS_TRAINED])
    return {"kept": len(labels) - len(trained), "trained": len(trained), "first": first}
