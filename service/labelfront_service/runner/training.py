"""Sees one job through: trains the labels that are missing, then publishes the artifacts."""

import logging
from contextlib import closing
from dataclasses import replace

import sqlalchemy as sa

from labelfront.learners.choose import make_learner
from labelfront.reports.run import Run
from labelfront.spec import JobSpec
from labelfront_runtime.errors import Notice
from labelfront_service import artifacts, jobs, labels, runs, tables
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError
from labelfront_service.events import change_job
from labelfront_service.runner.errand import Errand
from labelfront_workers.cluster_job import ClusterJob
from labelfront_workers.dispatch import MAX_ATTEMPTS, DataLost, GaveUp
from labelfront_workers.pool import Pool
from labelfront_workers.worker import Trained

log = logging.getLogger(__name__)

MAX_STAGINGS = 5  # with no label finished between them


def run_job(pool: Pool, errand: Errand) -> None:
    service, lease = errand.service, errand.lease

    def look_up() -> tuple[JobSpec, Row, Row | None]:
        with service.database.read() as connection:
            spec = jobs.spec_of(connection, lease.row)
            return spec, *jobs.datasets_of(connection, lease.row.project, spec)

    spec, train, test = errand.patiently(look_up)
    names = jobs.label_names(spec, train, test)
    spec = _plan(errand, spec, names, jobs.is_exclusive(train, names))
    with runs.open_run(service, lease.id, spec, train, test) as run:
        run = replace(run, notices=_train(pool, errand, run))
        results = errand.patiently(lambda: labels.Results(service, lease.id))
        errand.commit(artifacts.publish(service, run, results, lease.folder).record)


def _plan(errand: Errand, spec: JobSpec, names: list[str], exclusive: bool) -> JobSpec:
    """List the labels if the data was still being read, or again if the learner has changed."""
    job, version = errand.lease.row, runs.version_of(make_learner(spec.params))

    def record(connection: sa.Connection) -> None:
        values = {"learner_version": version, "exclusive": exclusive}
        if job.labels_done or not job.labels_total:
            values |= labels.plan(connection, job.id, spec, names)
        change_job(connection, job.id, "progress", **values)

    if job.learner_version != version:
        errand.commit(record)
    return spec.model_copy(update={"labels": names})


def _train(pool: Pool, errand: Errand, run: Run) -> list[Notice]:
    """Returns the warnings about the data."""
    fewest, stagings = None, 0
    while True:
        missing = errand.patiently(lambda: labels.unfinished(errand.service, run.job_id))
        stagings = stagings + 1 if len(missing) == fewest else 1
        fewest = len(missing)
        try:
            return _stage_and_train(pool, errand, run, missing)
        except DataLost as error:
            log.warning("staged data was lost", extra={"cause": str(error.__cause__)[:500]})
            if stagings == MAX_STAGINGS:
                message = f"The nodes that held the job's data died {MAX_STAGINGS} times in a row."
                raise ServiceError("data_lost", message) from error


def _stage_and_train(pool: Pool, errand: Errand, run: Run, missing: dict[int, str]) -> list[Notice]:
    cluster = ClusterJob(pool, errand.stop, make_learner(run.spec.params), run.preparation)
    try:
        notices = [*run.notices, *cluster.stage(run.dataset)]
    except GaveUp as error:
        cause = next(iter(error.causes.values()))
        message = f"Preparing the data failed {MAX_ATTEMPTS} times: {cause}."
        raise ServiceError("preparation_failed", message) from None
    known = [notice.model_dump() for notice in notices]
    update = tables.jobs.update().where(tables.jobs.c.id == run.job_id)
    errand.commit(lambda c: c.execute(update.values(data_warnings=known, warnings=known)))
    try:
        with closing(cluster.train(missing, run.spec.fitness_shards)) as batches:
            for batch in batches:
                _save(errand, batch)
    except GaveUp as error:
        failed = {i: {"state": "failed", "error": cause} for i, cause in error.causes.items()}
        errand.commit(lambda connection: labels.update(connection, run.job_id, failed))
        named = "; ".join(f"{missing[i]!r} ({cause})" for i, cause in sorted(error.causes.items()))
        message = f"Failed {MAX_ATTEMPTS} times: {named}. `retry` trains only what is missing."
        raise ServiceError("label_failed", message) from None
    return notices


def _save(errand: Errand, batch: dict[int, Trained]) -> None:
    job, table = errand.lease.id, tables.labels
    places = labels.write_part(
        errand.service.storage, job, {i: t.content for i, t in batch.items()}
    )
    finished = {
        index: {**place, "state": "succeeded", "summary": batch[index].summary, "error": None}
        for index, place in places.items()
    }
    fresh = sa.select(sa.func.count()).where(
        table.c.job == job, table.c.index.in_(batch), table.c.state != "succeeded"
    )

    def record(connection: sa.Connection) -> None:
        if count := connection.execute(fresh).scalar_one():
            labels.update(connection, job, finished)
            done = tables.jobs.c.labels_done + count
            change_job(connection, job, "progress", labels_done=done, claims=0)

    errand.commit(record)
