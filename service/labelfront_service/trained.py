"""A job's results as its model uses them, and its table of decisions."""

from labelfront.checksums import Damaged
from labelfront.learners.in_use import InUse
from labelfront.stages.cohorts import all_members, with_stored
from labelfront.stages.job import StoredJob
from labelfront_runtime.model_file import FORMAT_VERSION
from labelfront_service import labels, models, upgrades
from labelfront_service.context import Service
from labelfront_service.database import Row


def open_job(service: Service, row: Row) -> StoredJob:
    """A succeeded job that has a model. On a base, see `cohorts_of` for the labels that it kept."""
    folder = service.storage / row.folder
    job = StoredJob(row.id, InUse(()), folder, folder, service.storage)
    if row.spec.get("base"):
        return with_stored(job, labels.results(service, row.id, row.labels_total))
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
    if row.state != "succeeded" or row.model:
        return InUse(labels.StoredResults(service, row))
    job = open_job(service, row)
    if not job.record.base:
        return job.results
    return InUse(labels.StoredResults(service, row), all_members(job))
