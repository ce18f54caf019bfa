"""Finds the job that a prediction asks for, without a query while the database is unchanged."""

from collections.abc import Callable
from typing import NamedTuple

from fastapi.concurrency import run_in_threadpool

from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.models import ModelArtifact

LookUp = Callable[[Service, str, str], Row]


class ServedJob(NamedTuple):
    id: str
    labels: int
    model: ModelArtifact


class ServedJobs:
    """Any commit, by any process, ends what it remembers. So a change takes effect at once."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._version: int | None = None
        self._found: dict[tuple[LookUp, str, str], ServedJob] = {}

    async def find(self, look_up: LookUp, project: str, name: str) -> ServedJob:
        version = self._service.database.version()
        if version is None or version != self._version:
            self._version, self._found = version, {}
        # An answer that a later commit overtakes goes into a dictionary that is no longer used.
        found, key = self._found, (look_up, project, name)
        if key not in found:
            job = await run_in_threadpool(look_up, self._service, project, name)
            found[key] = ServedJob(job.id, job.labels_total, ModelArtifact.of(job))
        return found[key]
