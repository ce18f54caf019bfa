"""Pictures of a label's front."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from labelfront.reports.charts.fronts import FrontCharts
from labelfront_api.dependencies import Index
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.work import Work
from labelfront_service import fronts, insights, labels, records, trained
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.label_figures import LabelFigures

router = APIRouter(
    prefix="/jobs/{id}/labels/{index}", tags=["fronts"], responses=documented(404, 409, 410, 413)
)


class Picture(Response):
    media_type = "image/svg+xml"

    def __init__(self, svg: str, status_code: int = 200) -> None:
        inert = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
        super().__init__(svg, status_code, inert | {"X-Content-Type-Options": "nosniff"})


@router.get("/front.svg", response_class=Picture)
async def draw_front(work: Work, job: OwnJob, index: Index) -> Picture:
    """The front's two objectives, with the selected member marked."""
    return Picture(await work.run(_front, job, index, small=True))


@router.get("/errors.svg", response_class=Picture)
async def draw_errors(work: Work, job: OwnJob, index: Index) -> Picture:
    """Training and hold-out error along the front. Where they part, overfitting begins."""
    return Picture(await work.run(_errors, job, index, small=True))


@router.get("/regions.svg", response_class=Picture)
async def draw_regions(
    work: Work,
    job: OwnJob,
    index: Index,
    member: Annotated[int | None, Query(ge=0, description="Draw this member alone.")] = None,
) -> Picture:
    """Decision regions from global to local, with local rows ringed. Needs two number features."""
    return Picture(await work.run(_regions, job, index, member, small=True, job=job.id))


def _front(service: Service, job: Row, index: int) -> str:
    result = fronts.with_front(trained.results_of(service, job), index)
    return FrontCharts(fronts.front_of(result)).objectives(f"{result.name}: the front")


def _errors(service: Service, job: Row, index: int) -> str:
    result = fronts.with_front(trained.results_of(service, job), index)
    return FrontCharts(fronts.front_of(result)).errors(f"{result.name}: error along the front")


def _regions(service: Service, job: Row, index: int, member: int | None) -> str:
    result = fronts.with_front(trained.results_of(service, job), index, member)
    if LabelFigures(service, job).kept[index]:
        raise labels.kept_refusal(result.name, "Draw its regions")
    regions = insights.regions(service, records.check_has_model(job), result)
    return regions.along_front() if member is None else regions.of_member(member)
