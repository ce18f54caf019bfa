"""A job's results as its model uses them, and its table of decisions."""

from labelfront.checksums import Damaged
from labelfront.learners.in_use import InUse
from labelfront.stages.job import StoredJob
from labelfront_runtime.model_file import FORMAT_VERSION
from labelfront_service import labels, models, upgrades
from labelfront_service.context import Service
from labelfront_service.database import Row


def open_job(service: Service, row: Row) -> StoredJob:
    """A succeeded job that has a model."""
    folder = service.storage / row.folder
    job = StoredJob(row.id, InUse(()), folder, folder)
    try:
        members = job.members
    except Damaged:
        if (model := models.of(service, row).file).version == FORMAT_VERSION:
            raise
        upgrades.upgrade(service, row, model)
        members = job.members
    stored = labels.StoredResults(service, row, job.record.setting.known_folds)
    return job.with_results(InUse(stored, members))


def results_of(service: Service, row: Row) -> InUse:
    """Also of a job that is still running, whose finished labels can be asked for."""
    if row.state == "succeeded" and not row.model:
        return open_job(service, row).results
    return InUse(labels.StoredResults(service, row))
