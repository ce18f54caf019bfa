"""The form that starts a job."""

from typing import Any

from fastapi import Request, Response

from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.schemas import Dataset
from labelfront_api.web.pages import page_router, render
from labelfront_service import records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row

router = page_router()

OFFERED_DATASETS = 25


@router.get("/new")
def show_new_job(
    request: Request, service: Backend, project: Project, dataset: Filter = None
) -> Response:
    values: dict[str, Any] = {"dataset": None, "stored": None, "others": []}
    if dataset:
        row = records.get(service, tables.datasets, project, dataset)
        shown = Dataset.of(row)
        values = {"dataset": shown, "stored": _as_read(row, shown), "others": _alike(service, row)}
    names = list(service.settings.encoders)
    encoders = names and {"": "None"} | dict(zip(names, names, strict=True))
    return render(request, "new.html", encoders=encoders, **values)


def _as_read(row: Row, dataset: Dataset) -> dict[str, Any]:
    """What the form starts from: a stored dataset, and what was asked when it was read."""
    options = row.source.get("options", {}) | {"like": None}  # which would overrule the form
    return {
        "dataset": dataset.model_dump(
            include={"id", "name", "state", "error", "sha256", "rows", "label_counts"}
        ),
        "labels": row.source.get("labels") or "",
        "has_label_file": row.source.get("has_label_file", False),
        "options": {name: value for name, value in options.items() if value not in (None, [], {})},
    }


def _alike(service: Service, dataset: Row) -> list[Row]:
    """The newest other files with the same columns."""
    if dataset.state != "ready":
        return []
    query = records.Query(state="ready", limit=OFFERED_DATASETS)
    rows, _ = records.page(service, tables.datasets, dataset.project, query)
    return [row for row in rows if row.sha256 != dataset.sha256 and _shape(row) == _shape(dataset)]


def _shape(dataset: Row) -> object:
    columns = dataset.info["columns"]
    names = {column["name"] for column in columns if column["kind"] not in ("id", "ignore")}
    return names or dataset.info["format"]
