"""Prometheus metrics: this process's requests, and the load that the database shows."""

import time
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labelfront_api.schemas import JobState
from labelfront_service.status import Load


class RequestTimer:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry, process: int | None) -> None:
        self._app = app
        # Any of a port's processes may answer a scrape, so each needs series of its own.
        self._process = {} if process is None else {"process": process}
        self._seconds = Histogram(
            "labelfront_request_seconds",
            "Time until the response starts.",
            ["operation", "status", *self._process],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                operation = getattr(scope.get("route"), "name", "none")
                series = self._seconds.labels(operation, message["status"], *self._process.values())
                series.observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, timed)


def exposition(requests: CollectorRegistry, load: Load) -> bytes:
    registry = CollectorRegistry()
    for name, meaning, value in [
        ("runners", "Runners that are alive.", load.runners),
        ("workers", "Workers that runners hold.", load.workers),
        ("labels_waiting", "Untrained labels of unfinished jobs.", load.labels_waiting),
        ("labels_done", "Trained labels of all jobs.", load.labels_done),
        ("oldest_queued_seconds", "Age of the oldest queued job.", load.oldest_queued_seconds),
    ]:
        Gauge(f"labelfront_{name}", meaning, registry=registry).set(value)
    jobs = Gauge("labelfront_jobs", "Jobs by state.", ["state"], registry=registry)
    for state in get_args(JobState):
        jobs.labels(state).set(load.jobs_by_state.get(state, 0))
    return generate_latest(requests) + generate_latest(registry)
