"""Scoring a file with a finished job, and the drift that a scoring job has found."""

import json
from typing import Any

from fastapi import Request, Response

from labelfront_api.dependencies import Backend
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render
from labelfront_api.web.picker import stored_datasets
from labelfront_service import records
from labelfront_service.context import Service
from labelfront_service.database import Row

router = page_router()

LISTED_DRIFT = 50


@router.get("/jobs/{id}/score")
def show_scoring_form(request: Request, service: Backend, job: OwnJob) -> Response:
    records.check_has_model(job)
    return render(request, "score.html", job=job, stored=stored_datasets(service, job.project))


def drift_of(service: Service, job: Row) -> dict[str, Any]:
    """A succeeded scoring job's columns and labels: how many, and the first that drifted."""
    document = json.loads(service.storage.read(f"{job.folder}/drift.json"))
    drift: dict[str, Any] = {"known": all(c["drifted"] is not None for c in document["columns"])}
    for kind in ("columns", "labels"):
        moved = [entry for entry in document[kind] if entry["drifted"]]
        drift[kind] = {"all": len(document[kind]), "moved": len(moved)}
        drift[kind]["listed"] = moved[:LISTED_DRIFT]
    drift["labels"]["all"] = document.get("label_count", drift["labels"]["all"])
    return drift
