"""A label's page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse
from scipy.special import expit

from labelfront.learners.mosvm.members import local_rows
from labelfront.learners.parents import brought_rows
from labelfront.learners.result import LabelResult
from labelfront.reports.charts import labels as charts
from labelfront.reports.charts.fronts import FrontCharts
from labelfront_api.dependencies import Index
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_api.web.threshold import stops
from labelfront_service import fronts, insights, labels, models, suspects
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict

router = page_router()

FEATURES, MISTAKES = 12, 6  # on each side
SUSPECTS = 10
_SURE = 1e9  # a score with a probability of 1

Member = Annotated[int | None, Query(ge=0)]


@router.get("/jobs/{id}/labels/{index}")
async def show_label(
    request: Request, job: OwnJob, index: Index, member: Member = None
) -> Response:
    if job.model:  # a scoring job has no results of its own
        return RedirectResponse(f"../../{job.model}/labels/{index}", 303)
    return await render_in_child(request, "label.html", _values, job, index, member)


def _values(service: Service, job: Row, index: int, member: int | None) -> dict[str, Any]:
    result = labels.result(service, job.id, index)
    label = labels.page(service, job.id, after=index - 1, limit=1)[0]
    held = label["summary"]["validation"]
    ranked = _with_descendants(service, job, index, result)
    curve = charts.precision_recall(ranked, held)
    movable = stops(_dense(ranked), held) if curve and job.state == "succeeded" else []
    plots = [None if movable else curve, charts.convergence(result.fit.details)]
    judged = job.state == "succeeded" and held and not result.constant
    doubted = suspects.page(service, job, result.name, 0, SUSPECTS) if judged else None
    # Only the suspects know of the held-out positives that a shortlist has left out.
    missed = [each["row"] for each in doubted or () if each["given"]]
    return _explanations(service, job, _dense(result, missed)) | {
        "job": job,
        "label": label,
        "result": result,
        "curve": curve,
        "stops": movable,
        "least_probability": float(expit(result.calibration[1])),
        "suspects": doubted,
        "plots": [plot for plot in plots if plot],
        "front": _front(result, member) if "front" in result.fit.details else None,
    }


def _explanations(service: Service, job: Row, result: LabelResult) -> dict[str, Any]:
    """Feature names come with the finished model, and rows with the training data."""
    values: dict[str, Any] = {"strongest": None, "mistakes": None, "planar": False}
    if job.state == "succeeded":
        preprocessor = models.of(service, job).preprocessor
        values["strongest"] = insights.strongest(result, preprocessor, FEATURES)
        values["planar"] = insights.is_planar(preprocessor)
    try:
        with insights.training_data(service, job) as dataset:
            return values | {"mistakes": insights.worst_mistakes(result, dataset, MISTAKES)}
    except Conflict:
        return values | {"planar": False}


def _with_descendants(service: Service, job: Row, index: int, result: LabelResult) -> LabelResult:
    """No threshold takes away the rows on which a label under it is predicted, so they lead."""
    if job.state != "succeeded" or result.constant:
        return result
    if not len(under := models.of(service, job).decisions.below[[index]].indices):
        return result
    results, fit = labels.results(service, job.id), result.fit
    rows = brought_rows(result, (results[each] for each in under.tolist()))
    heldout = _dense(result).fit.heldout.copy()
    heldout[rows] = _SURE
    if not fit.shortlist:
        return replace(result, fit=replace(fit, heldout=heldout))
    rows = np.union1d(rows, fit.shortlist.rows)
    listed = replace(fit.shortlist, rows=rows, scores=heldout[rows])
    return replace(result, fit=replace(fit, shortlist=listed))


def _dense(result: LabelResult, missed: Sequence[int] = ()) -> LabelResult:
    """With the scores of its shortlist, if it has one, as those of the held-out rows."""
    if not (listed := result.fit.shortlist):
        return result
    heldout = np.full(result.label.rows, np.nan, np.float32)
    heldout[list(missed)] = -np.inf
    heldout[listed.rows] = listed.scores
    return replace(result, fit=replace(result.fit, heldout=heldout))


def _front(result: LabelResult, member: int | None) -> dict[str, Any]:
    front = fronts.front_of(result, member)
    inspected = front["selected"] if member is None else member
    pictures = FrontCharts(front, inspected)
    return front | {
        "inspected": inspected,
        "plots": [pictures.objectives(), pictures.errors()],
        "local": local_rows(result.fit, inspected).tolist(),
    }
