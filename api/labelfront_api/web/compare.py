"""Two jobs side by side."""

from typing import Annotated, Any

import numpy as np
from fastapi import Query, Request, Response

from labelfront.reports.charts.labels import comparison
from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Project
from labelfront_api.web.pages import page_router, render
from labelfront_runtime.errors import InputError
from labelfront_service import jobs, label_figures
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
    first, second = (label_figures.of_all(service, each.id, [(rows, "f1")]) for each in pair)
    places = {name: index for index, name in enumerate(second["name"])}
    shared = [(index, places[name]) for index, name in enumerate(first["name"]) if name in places]
    indices = np.array(shared, int).reshape(-1, 2)
    sides = zip((first, second), indices.T, strict=True)
    f1 = np.column_stack([np.array(job[rows, "f1"], float)[own] for job, own in sides])
    scored = ~np.isnan(f1).any(axis=1)
    indices, f1 = indices[scored], f1[scored]
    listed = [
        (
            first["name"][indices[place, 0]],
            *({"index": indices[place, side], "f1": f1[place, side]} for side in (0, 1)),
        )
        for place in np.argsort(-abs(f1[:, 1] - f1[:, 0]), kind="stable")[:LISTED_LABELS]
    ]
    names = f"{rows.capitalize()} F1 in A", f"{rows.capitalize()} F1 in B"
    a, b = map(_settings, pair)
    return render(
        request,
        "compare.html",
        pair=pair,
        rows=rows,
        differences={key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)},
        same_labels=len(shared) == pair[0].labels_total == pair[1].labels_total,
        common=len(f1),
        labels=listed,
        plot=comparison(f1[:, 0], f1[:, 1], names) if listed else None,
    )


def _settings(job: Row) -> dict[str, Any]:
    """The spec as one flat table."""
    spec = dict(job.spec, labels=job.labels_total)
    del spec["name"]
    split = {f"split by {kind}": column for kind, column in (spec.pop("split") or {}).items()}
    params: dict[str, Any] = spec.pop("params")
    return spec | split | params
