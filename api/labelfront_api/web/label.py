"""A label's page."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from labelfront.learners.mosvm.members import local_rows
from labelfront.learners.result import LabelResult
from labelfront.reports.charts import labels as charts
from labelfront.reports.charts.fronts import FrontCharts
from labelfront_api.dependencies import Index
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import page_router, render_in_child
from labelfront_service import fronts, insights, labels, models
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict

router = page_router()

FEATURES, MISTAKES = 12, 6  # on each side

Member = Annotated[int | None, Query(ge=0)]


@router.get("/jobs/{id}/labels/{index}")
async def show_label(
    request: Request, job: OwnJob, index: Index, member: Member = None
) -> Response:
    return await render_in_child(request, "label.html", _values, job, index, member)


def _values(service: Service, job: Row, index: int, member: int | None) -> dict[str, Any]:
    result = labels.result(service, job.id, index)
    label = labels.page(service, job.id, after=index - 1, limit=1)[0]
    plots = [
        charts.precision_recall(result, label["summary"]["validation"]),
        charts.convergence(result.fit.details),
    ]
    return _explanations(service, job, result) | {
        "job": job,
        "label": label,
        "result": result,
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


def _front(result: LabelResult, member: int | None) -> dict[str, Any]:
    front = fronts.front_of(result, member)
    inspected = front["selected"] if member is None else member
    pictures = FrontCharts(front, inspected)
    return front | {
        "inspected": inspected,
        "plots": [pictures.objectives(), pictures.errors()],
        "local": local_rows(result.fit, inspected).tolist(),
    }
