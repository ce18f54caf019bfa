"""Puts the application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from prometheus_client import CollectorRegistry

from labelfront.readers.options import ReadOptions
from labelfront_api import problems, web
from labelfront_api.access import Gate
from labelfront_api.body_limit import BodyLimit
from labelfront_api.dependencies import reporting_deletions
from labelfront_api.event_feed import EventFeed
from labelfront_api.monitoring import RequestTimer
from labelfront_api.processes.pool import ProcessPool
from labelfront_api.routes import (
    artifacts,
    datasets,
    evaluation,
    fronts,
    health,
    jobs,
    labels,
    models,
    pictures,
    predict,
)
from labelfront_api.schemas import Rows
from labelfront_api.served import ServedJobs
from labelfront_api.strictness import refuse_unread
from labelfront_service.context import Service


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what middleware and hand-read bodies keep FastAPI from seeing."""
        description = super().openapi()
        components = description["components"]
        for model in (problems.Problem, ReadOptions, Rows):
            components["schemas"][model.__name__] = model.model_json_schema()
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        if not self.state.service.settings.all_tokens:
            description["security"].append({})  # OpenAPI's way to say that a token is optional
        return description


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await app.state.processes.release()


def create_app(service: Service, process: int | None = None) -> FastAPI:
    """`process` is its number, where several share a port."""
    app = _App(
        title="Labelfront",
        summary="Post a dataset, post a job, poll, and fetch a multilabel model.",
        version=version("labelfront"),
        lifespan=_lifespan,
        docs_url=None,  # both viewers load their scripts from a CDN
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_part_size": service.settings.max_json_bytes, "max_files": 10},
        dependencies=[Depends(refuse_unread)],
    )
    app.state.service = service
    app.state.requests = CollectorRegistry()
    app.state.closing = asyncio.Event()  # which ends the requests' work
    app.state.processes = ProcessPool(service.settings)
    app.state.served = ServedJobs(service)
    app.state.events = EventFeed(service)
    problems.install(app)
    app.add_middleware(BodyLimit, service.settings)
    app.add_middleware(Gate, service)
    app.add_middleware(RequestTimer, app.state.requests, process)
    app.include_router(health.router)
    common = problems.documented(400, 401, 403, 422, 503)
    guards = [Depends(reporting_deletions)]
    for module in (
        predict,  # Routes are tried in order, and these are asked most.
        datasets,
        jobs,
        labels,
        fronts,
        pictures,
        artifacts,
        models,
        evaluation,
    ):
        app.include_router(module.router, prefix="/v1", responses=common, dependencies=guards)
    app.include_router(web.router)
    return app
