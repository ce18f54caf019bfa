"""A label's page."""

from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse
from scipy.special import expit

from labelfront.decisions.table import MODEL
from labelfront.learners.in_use import InUse
from labelfront.learners.mosvm.members import local_rows
from labelfront.reports import preview
from labelfront.reports.charts import labels as charts
from labelfront.reports.charts.fronts import FrontCharts
from labelfront.reports.charts.regions import why_not_planar
from labelfront.reports.places import Place
from labelfront.reports.ranking import BEST_LABELS
from labelfront.reports.stored_scores import Cells, ValidationScores
from labelfront.reports.suspects import suspects
from labelfront.selection.params import Target
from labelfront.stages.cohorts import cohort_of
from labelfront.stages.job import StoredJob
from labelfront_api.dependencies import Index
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_service import artifacts, fronts, insights, lineage, models, trained
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict
from labelfront_service.label_figures import LabelFigures
from labelfront_service.suspects import located

router = page_router()

FEATURES, MISTAKES = 12, 6  # on each side
SUSPECTS = 10
LOCAL_ROWS = 20

Member = Annotated[int | None, Query(ge=0)]

_last: dict[str, tuple[StoredJob, Preprocessor]] = {}


@router.get("/jobs/{id}/labels/{index}")
async def show_label(
    request: Request, job: OwnJob, index: Index, member: Member = None
) -> Response:
    if job.model:  # a scoring job has no results of its own
        return RedirectResponse(f"../../{job.model}/labels/{index}", 303)
    return await render_in_child(request, "label.html", _values, job, index, member)


def _values(service: Service, job: Row, index: int, member: int | None) -> dict[str, Any]:
    decided = _opened(service, job)[0] if job.state == "succeeded" else None
    if decided and 0 <= index < job.labels_total:
        label = LabelFigures(service, job).rows([index])[0]
        decided, index = cohort_of(decided, index)
        results, result = decided.results, decided.results[index]
    else:
        results = trained.results_of(service, job)
        result, label = results[index], LabelFigures(service, job).rows([index])[0]
    values = {"job": job, "label": label, "result": result, "notices": result.fit.notices}
    fit = results.trained(index).fit  # Of two classes, one has the model that serves both.
    values |= {"convergence": charts.convergence(fit.details), "planar": False}
    values["base"] = lineage.find(service, job, job.spec.get("base"))
    values["has_kernel"] = fit.predictor.expansion is not None
    values |= dict.fromkeys(("curve", "stops", "suspects", "mistakes", "strongest"))
    if decided:
        values |= _decided(service, job, decided, index, label)
    if front := _front(results, index, member):
        rows = [] if label.get("kept") else front["local"][:LOCAL_ROWS]
        front["places"] = _places(service, job, rows)
    return values | {"front": front}


def _places(service: Service, job: Row, rows: list[int]) -> dict[int, Place]:
    return dict(zip(rows, insights.places_of(service, job, rows), strict=True))


def _opened(service: Service, row: Row) -> tuple[StoredJob, Preprocessor]:
    """A child keeps the job that it showed last, since opening one grows with its labels."""
    if row.id not in _last:
        _last.clear()
        _last[row.id] = trained.open_job(service, row), models.preprocessor_of(service, row)
    return _last[row.id]


def _decided(
    service: Service, row: Row, job: StoredJob, index: int, label: dict[str, Any]
) -> dict[str, Any]:
    """What follows from the finished model. Every held-out figure is `validation.parquet`'s."""
    result, preprocessor = job.results[index], _opened(service, row)[1]
    values: dict[str, Any] = {
        "notices": job.notices_of(index),
        "strongest": insights.strongest(result, preprocessor, FEATURES),
    }
    if result.label.constant or result.label.by_name:
        return values
    metrics = label["summary"]["validation"]
    if label.get("kept"):  # Its held-out rows are those of another job, and not in this one's file.
        points = preview.by_probability(job.table, job.results, index)
        return values | _threshold(job, index, metrics, points, None)
    with artifacts.validation(service, row) as file:
        cells = file.of_labels([index])
        if metrics:
            values["suspects"] = located(service, row, suspects(file, index, slice(SUSPECTS)))
        points = _preview(job, file, index)
    with suppress(Conflict), insights.training_data(service, row) as dataset:
        values["mistakes"] = insights.worst_mistakes(cells, dataset, MISTAKES)
        values["planar"] = not why_not_planar(preprocessor)
        rows = [each.row.number - 1 for side in values["mistakes"] for each in side]
        values["places"] = _places(service, row, rows)
    return values | _threshold(job, index, metrics, points, cells)


def _threshold(
    job: StoredJob,
    index: int,
    metrics: dict[str, Any] | None,
    points: dict[str, Array],
    cells: Cells | None,
) -> dict[str, Any]:
    if job.table.banned[index]:  # Its scores are all the same, so they make no curve.
        return {}
    stops = _stops(points)
    return {
        "curve": charts.precision_recall(cells, metrics, points if stops else None),
        "stops": stops,
        "least_probability": _least_probability(job, index),
    }


def _preview(job: StoredJob, file: ValidationScores, index: int) -> dict[str, Array]:
    table = job.table
    if not table.scales_probabilities:
        return preview.by_probability(table, job.results, index)
    labels = preview.contenders(table, index)
    if job.record.grid.dense:
        # A class that is not among a row's best has at most this probability.
        cells, floor = file.of_labels(labels), 1 / (BEST_LABELS + 1) if file.lists_best else 0
    else:  # Release 0.2.0 scaled the file's probabilities otherwise than a new job does.
        runs = map(job.held_out, range(job.record.grid.row_runs))
        cells, floor = preview.listed_cells(table, runs, labels), 0
    return preview.by_scaled_probability(table, cells, index, floor)


def _stops(points: dict[str, Array]) -> list[dict[str, float]]:
    """The slider's thresholds from the strictest on, each with its position in the plot."""
    x, y = charts.precision_recall_plot().pixels(points["recall"], points["precision"])
    columns = points | {"x": x, "y": y}
    return [{name: column[at].item() for name, column in columns.items()} for at in range(len(x))]


def _least_probability(job: StoredJob, index: int) -> float | None:
    """The probability at the label's threshold, or None where no such threshold decides."""
    if job.table.scales_probabilities:
        target: Target | None = job.table.targets[index]
        return target.probability if target else None
    rule, threshold = job.table.rule, job.table.thresholds[index, MODEL]
    competes_always = not rule.abstains or (rule.exempt is not None and rule.exempt[index])
    if np.isinf(threshold) or (job.record.setting.exclusive and competes_always):
        return None
    slope, intercept = job.table.calibration[index, MODEL]
    return float(expit(slope * threshold + intercept))


def _front(results: InUse, index: int, member: int | None) -> dict[str, Any] | None:
    if "front" not in results.trained(index).fit.details:
        return None
    result = fronts.with_front(results, index, member)
    front = fronts.front_of(result)
    inspected = front["selected"] if member is None else member
    pictures = FrontCharts(front, inspected)
    return front | {
        "inspected": inspected,
        "plots": [pictures.objectives(), pictures.errors()],
        "local": local_rows(result.fit, inspected).tolist(),
    }
