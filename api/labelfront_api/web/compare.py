"""Two jobs side by side."""

from typing import Annotated, Any
from urllib.parse import urlencode

import numpy as np
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from labelfront.reports.charts import labels as charts
from labelfront.spec import Name
from labelfront_api.dependencies import Backend, Project
from labelfront_api.web.differences import differences
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_runtime.errors import InputError
from labelfront_service import comparison, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.label_figures import LabelFigures

router = page_router()

PAGE_ROWS = 25


class CompareQuery(BaseModel, frozen=True):
    """The page's address."""

    job: list[Name] = []
    search: str = Field("", max_length=1000)
    page: int = Field(1, ge=1)

    def link(self, page: int) -> str:
        return "?" + urlencode(self.model_dump() | {"page": page}, doseq=True)


@router.get("/compare")
async def show_comparison(
    request: Request, service: Backend, project: Project, view: Annotated[CompareQuery, Query()]
) -> Response:
    """The older job is A."""
    if len(view.job) != 2:
        raise InputError("two_jobs", "Tick exactly two finished jobs to compare them.")
    pair = [
        await run_in_threadpool(records.get, service, tables.jobs, project, id)
        for id in sorted(view.job)
    ]
    for job in pair:
        records.check_usable(job, model=False)
    return await render_in_child(request, "compare.html", _values, *pair, view)


def _values(service: Service, first: Row, second: Row, view: CompareQuery) -> dict[str, Any]:
    pair = first, second
    rows: comparison.Rows = "test" if all(j.metrics.get("test") for j in pair) else "validation"
    wanted, limit = view.search.strip(), view.page * PAGE_ROWS
    try:
        found, unpaired = comparison.compare(service, *pair, rows, 0, limit, wanted), None
    except InputError as error:
        found, unpaired = _side_by_side(service, pair, rows, limit, wanted), error.message
    labels, matches = found["labels"], found["matches"]
    f1 = found["f1"][~np.isnan(found["f1"]).any(axis=1)]
    pages = max(1, -(-matches // PAGE_ROWS))
    page = min(view.page, pages)
    titles = f"{rows.capitalize()} F1 in A", f"{rows.capitalize()} F1 in B"
    return {
        "pair": pair,
        "rows": rows,
        "found": found,
        "unpaired": unpaired,
        "differences": differences(service, *pair),
        "view": view,
        "labels": labels[(page - 1) * PAGE_ROWS : page * PAGE_ROWS],
        "paging": (matches, page, pages),
        "plot": charts.comparison(f1[:, 0], f1[:, 1], titles) if len(f1) else None,
    }


def _side_by_side(
    service: Service, pair: tuple[Row, Row], rows: str, limit: int, search: str
) -> dict[str, Any]:
    """As much of a comparison as can be had of jobs that were judged on different rows."""
    shared = comparison.shared_labels(service, *pair)
    sides = zip(pair, shared.indices.T, strict=True)
    f1 = np.column_stack([LabelFigures(service, job).figure(f"{rows}_f1")[at] for job, at in sides])
    order = shared.listed(f1, None, search)
    labels = [
        shared.entry(label) | {"first": {"value": first}, "second": {"value": second}}
        for label, (first, second) in zip(
            order[:limit], np.ma.masked_invalid(f1[order[:limit]]).tolist(), strict=True
        )
    ]
    return shared.unshared | {"metrics": {}, "labels": labels, "matches": len(order), "f1": f1}
