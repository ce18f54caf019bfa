"""Liveness, readiness and Prometheus metrics."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from labelfront_api import monitoring
from labelfront_api.dependencies import Backend, Project
from labelfront_api.problems import documented
from labelfront_api.schemas import Health
from labelfront_service import status

router = APIRouter(tags=["health"], responses=documented(400, 403, 422))


@router.get("/healthz", openapi_extra={"security": [{}]})
async def check_alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", responses=documented(503), openapi_extra={"security": [{}]})
def check_ready(service: Backend) -> Health:
    """A job could start: the database and the storage answer, and a runner is ready."""
    status.check_ready(service)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=documented(401, 503))
def get_metrics(request: Request, service: Backend, project: Project) -> PlainTextResponse:
    """Prometheus metrics. Those of jobs and labels cover the token's project."""
    text = monitoring.exposition(request.app.state.requests, status.load(service, project))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
