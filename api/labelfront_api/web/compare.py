"""Two jobs side by side."""

from typing import Annotated, Any

import numpy as np
from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import comparison
from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Project
from labelfront_api.web.pages import page_router, render
from labelfront_runtime.errors import InputError
from labelfront_service import jobs, labels
from labelfront_service.context import Service
from labelfront_service.database import Row

router = page_router()

LISTED_LABELS = 25


@router.get("/compare")
def show_comparison(
    request: Request,
    service: Backend,
    project: Project,
    job: Annotated[list[Name], Query(default_factory=list)],
) -> Response:
    """The older job is A."""
    if len(job) != 2:
        raise InputError("two_jobs", "Tick exactly two finished jobs to compare them.")
    pair = [jobs.succeeded(service, project, id) for id in sorted(job)]
    rows = "test" if all(each.metrics.get("test") for each in pair) else "validation"
    first, second = (_scores(service, each, rows) for each in pair)
    common = [(name, first[name], second[name]) for name in first if name in second]
    common.sort(key=lambda label: -abs(label[2]["f1"] - label[1]["f1"]))
    f1 = np.array([[a["f1"], b["f1"]] for _, a, b in common])
    names = f"{rows.capitalize()} F1 in A", f"{rows.capitalize()} F1 in B"
    a, b = map(_settings, pair)
    return render(
        request,
        "compare.html",
        pair=pair,
        rows=rows,
        differences={key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)},
        same_labels=len(common) == pair[0].labels_total == pair[1].labels_total,
        common=len(common),
        labels=common[:LISTED_LABELS],
        plot=comparison(f1[:, 0], f1[:, 1], names) if common else None,
    )


def _scores(service: Service, job: Row, rows: str) -> dict[str, dict[str, Any]]:
    return {
        label["name"]: {"index": label["index"], "f1": metrics["f1"]}
        for label in labels.page(service, job.id)
        if (metrics := label["summary"].get(rows))
    }


def _settings(job: Row) -> dict[str, Any]:
    """The spec as one flat table."""
    spec = dict(job.spec, labels=job.labels_total)
    del spec["name"]
    split = {f"split by {kind}": column for kind, column in (spec.pop("split") or {}).items()}
    params: dict[str, Any] = spec.pop("params")
    return spec | split | params
