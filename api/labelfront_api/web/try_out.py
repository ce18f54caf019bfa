"""The page on which a row or a sentence is put to a job's model."""

import json
import random
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Query, Request, Response

from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_runtime.rows.dialect import Dialect
from labelfront_runtime.schema import NO_FEATURES
from labelfront_service import insights, models, records
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound

router = page_router()

MOST_FIELDS = 40  # a wider row is typed as JSON
MOST_SUGGESTIONS = 200


@router.get("/jobs/{id}/try")
async def show_try_out(
    request: Request, job: OwnJob, row: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    return await render_in_child(request, "try.html", _values, records.check_has_model(job), row)


def _values(service: Service, job: Row, row: int | None) -> dict[str, Any]:
    model = models.of(service, job)
    columns = [c for c in model.schema.file_columns if c.kind not in NO_FEATURES]
    wide = model.schema.width is not None or len(columns) > MOST_FIELDS
    shown = row or (1 if wide else None)
    cells, another = _example(service, job, shown)
    suggestions = {
        part.column: part.terms[:MOST_SUGGESTIONS].to_pylist()
        for part in model.preprocessor.terms
        if part.kind == "category"
    }
    return {
        "job": job,
        "columns": None if wide else columns,
        "suggestions": suggestions,
        "decimals": {c.name: Dialect().marks(c.name, model.schema)[0] or "." for c in columns},
        "row": shown if another else None,
        "place": shown and another and insights.places_of(service, job, [shown - 1])[0],
        "cells": cells,
        "as_json": json.dumps(cells, ensure_ascii=False),
        "another": another,
    }


def _example(service: Service, job: Row, row: int | None) -> tuple[dict[str, Any], int | None]:
    """A training row's cells, and the number of some other row. Nothing once the data is gone."""
    with suppress(Conflict), insights.training_data(service, job) as dataset:
        rows = dataset.info.rows
        if row and row > rows:
            raise NotFound("row_not_found", f"The training data has {rows:,} rows.")
        cells = insights.row_cells(dataset, [row - 1])[row - 1] if row else {}
        return cells, random.randint(1, rows)
    return {}, None
