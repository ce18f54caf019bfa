"""The datasets that a job names, with None for one that has been deleted."""

from contextlib import suppress

from labelfront_service import lineage, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound


def training_datasets(service: Service, job: Row) -> list[Row | None]:
    return [_find(service, job, id) for id in lineage.training_ids(job)]


def scored_datasets(service: Service, job: Row) -> list[Row | None]:
    return [_find(service, job, job.test_dataset)] if job.test_dataset else []


def _find(service: Service, job: Row, id: str) -> Row | None:
    with suppress(NotFound):
        return records.get(service, tables.datasets, job.project, id)
    return None
