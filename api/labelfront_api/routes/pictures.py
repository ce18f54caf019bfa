"""Pictures of a label's front."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from labelfront.reports.charts.fronts import FrontCharts
from labelfront_api.dependencies import Backend, Index, heavy
from labelfront_api.problems import documented
from labelfront_api.routes.jobs import OwnJob
from labelfront_service import fronts, insights, jobs, labels

router = APIRouter(
    prefix="/jobs/{id}/labels/{index}", tags=["fronts"], responses=documented(404, 409)
)


class Picture(Response):
    media_type = "image/svg+xml"

    def __init__(self, svg: str, status_code: int = 200) -> None:
        inert = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
        super().__init__(svg, status_code, inert | {"X-Content-Type-Options": "nosniff"})


@router.get("/front.svg", response_class=Picture)
def draw_front(service: Backend, job: OwnJob, index: Index) -> Picture:
    """The front's two objectives, with the selected member marked."""
    result = labels.result(service, job.id, index)
    return Picture(FrontCharts(fronts.front_of(result)).objectives(f"{result.name}: the front"))


@router.get("/errors.svg", response_class=Picture)
def draw_errors(service: Backend, job: OwnJob, index: Index) -> Picture:
    """Training and hold-out error along the front. Where they part, overfitting begins."""
    result = labels.result(service, job.id, index)
    title = f"{result.name}: error along the front"
    return Picture(FrontCharts(fronts.front_of(result)).errors(title))


@router.get("/regions.svg", response_class=Picture)
async def draw_regions(
    request: Request,
    service: Backend,
    job: OwnJob,
    index: Index,
    member: Annotated[int | None, Query(ge=0, description="Draw this member alone.")] = None,
) -> Picture:
    """Decision regions from global to local, with local rows ringed. Needs two number features."""

    def draw() -> str:
        result = labels.result(service, job.id, index)
        fronts.front_of(result, member)
        regions = insights.regions(service, jobs.succeeded(service, job.project, job.id), result)
        return regions.along_front() if member is None else regions.of_member(member)

    return Picture(await heavy(request, draw))
