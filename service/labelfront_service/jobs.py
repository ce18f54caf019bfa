"""What users do with jobs: submit, retry, cancel and delete them."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.compare import check_test
from labelfront.spec import JobSpec
from labelfront.stages.base_checks import BaseOutline, labels_on_base
from labelfront.stages.checks import check_spec, expected_of_test
from labelfront.views.settings import source_of
from labelfront_service import bases, infos, labels, model_names, records, trash, unions
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound, QueueFull
from labelfront_service.events import change_job
from labelfront_service.job_names import name_for
from labelfront_service.records import Caller
from labelfront_service.tables import UNFINISHED, jobs, new_id

_SCORING = ("model", "top_k", "rows_done", "rows_total")


def submit(service: Service, caller: Caller, spec: JobSpec, id: str | None = None) -> Row:
    """It holds all labels for a moment. With the new job's `id`, it can safely be run again."""
    if made := already_made(service, caller, id):
        return made

    def create(common: dict[str, Any]) -> Row:
        whole, base, dataset, union = _settled(service, caller.project, spec)
        values = common | {"dataset": dataset}
        values |= {"parent": spec.base, "origin": "base"} if base else {}
        with service.database.read() as connection:
            train, test = datasets_of(connection, caller.project, whole, dataset)
        info = union.info if union else train.info and infos.load(service, train)
        listing = _checked_labels(service, whole, base, info, test) if info else None
        with service.database.write() as connection:
            job = enqueue(service, connection, whole, values, id, union)
            planned = labels.plan(connection, job, whole, listing) if listing else {}
            return change_job(connection, job, "state", **planned)

    return records.create_once(service, jobs, caller, spec.asked(), create)


def _settled(
    service: Service, project: str, spec: JobSpec
) -> tuple[JobSpec, BaseOutline | None, str, unions.Planned | None]:
    """The whole spec, its base's outline, and a stored dataset or the union to take its place."""
    if not spec.base:
        if spec.encoder:
            source_of(spec.encoder, service.settings.encoders)
        return spec, None, spec.datasets[0], unions.plan(service, project, spec)
    with service.database.read() as connection:
        row = bases.usable(connection, project, spec.base)
    spec, base = bases.checked(service, row, spec)
    if bases.has_rows_of(row, spec):
        return spec, base, row.dataset, None
    union = unions.plan(service, project, spec, base.reading(spec.split_column))
    return spec, base, spec.datasets[0], union


def already_made(service: Service, caller: Caller, id: str | None) -> Row | None:
    with suppress(NotFound):
        return records.get(service, jobs, caller.project, id) if id else None
    return None


def retry(service: Service, caller: Caller, id: str) -> Row:
    """A new job that inherits the finished labels, or scored rows, of a failed or cancelled one."""

    def create(common: dict[str, Any]) -> Row:
        with service.database.write() as connection:
            parent = records.find(connection, jobs, caller.project, id, lock=True)
            if parent.state not in ("failed", "cancelled"):
                message = (
                    f"Only a failed or cancelled job can be retried. This one is {parent.state}."
                )
                raise Conflict("job_not_retryable", message)
            lineage = {"parent": id, "learner_version": parent.learner_version}
            lineage |= {"preparation": parent.preparation, "origin": "retry"}
            lineage |= {name: getattr(parent, name) for name in ("dataset", *_SCORING)}
            child = enqueue(service, connection, JobSpec(**parent.spec), common | lineage)
            inherited = labels.inherit(connection, parent, child)
            return change_job(connection, child, "state", **inherited)

    return records.create_once(service, jobs, caller, ["retry", id], create)


def cancel(service: Service, project: str, id: str) -> Row:
    """Final at once: the runner can write no more, and stops the workers when it notices."""
    with service.database.write() as connection:
        job = records.find(connection, jobs, project, id, lock=True)
        if job.state == "cancelled":
            return job
        if job.state not in UNFINISHED:
            raise Conflict("job_finished", f"The job has already {job.state}.")
        return change_job(connection, id, "state", state="cancelled")


def delete(service: Service, project: str, id: str) -> None:
    def check(connection: sa.Connection) -> set[str]:
        job = records.find(connection, jobs, project, id, lock=True)
        if job.state in UNFINISHED:
            raise Conflict("job_unfinished", "The job has not finished. Cancel it first.")
        model_names.check_unnamed(connection, id)
        users = sa.select(*jobs.c["id", "model", "spec"]).where(
            jobs.c.project == project, jobs.c.state.in_(UNFINISHED), jobs.c.parent.is_not(None)
        )
        for user in connection.execute(users).all():
            if id == (user.model or user.spec.get("base")):
                message = f"Job {user.id} uses this job's model and has not finished."
                raise Conflict("job_in_use", message)
        owners = {id, *labels.origins(connection, id), job.preparation or id}
        return owners | unions.release(connection, job)

    trash.delete(service, jobs, id, check)


def succeeded(service: Service, project: str, id: str) -> Row:
    return records.check_has_model(records.get(service, jobs, project, id))


def datasets_of(
    connection: sa.Connection, project: str, spec: JobSpec, train: str, *, lock: bool = False
) -> tuple[Row, Row | None]:
    """The training and the test dataset. Locked, they cannot be deleted under a new job."""
    ids = sorted({*spec.datasets, spec.test_dataset or train, train})  # a union after its parts
    found = {id: unions.usable(connection, project, id, lock=lock) for id in ids}
    return found[train], found.get(spec.test_dataset or "")


def scoring_inputs(
    connection: sa.Connection, project: str, model: str, dataset: str, *, lock: bool = False
) -> tuple[Row, Row]:
    """The job that has a scoring job's model, and the dataset that it scores."""
    job = records.check_usable(records.find(connection, jobs, project, model, lock=lock))
    return job, unions.usable(connection, project, dataset, lock=lock)


def _checked_labels(
    service: Service, spec: JobSpec, base: BaseOutline | None, info: DatasetInfo, test: Row | None
) -> labels.Listing:
    """The job's labels, after every check that can be made now."""
    if base:
        names, trained, schema = labels_on_base(base, info, spec)
    else:
        names, trained, schema = check_spec(info, spec), None, info.reading
    if test is not None and test.info is not None:
        expected = base.expected_of_test(info) if base else expected_of_test(info, spec)
        check_test(expected, infos.load(service, test))
    return labels.Listing.of(names, schema, trained)


def insert(connection: sa.Connection, id: str, spec: JobSpec, values: dict[str, Any]) -> None:
    connection.execute(
        jobs.insert().values(
            **values,
            name=name_for(connection, spec, values),
            test_dataset=spec.test_dataset,
            id=id,
            state="queued",
            spec=spec.model_dump(),
        )
    )


def enqueue(
    service: Service,
    connection: sa.Connection,
    spec: JobSpec,
    values: dict[str, Any],
    id: str | None = None,
    union: unions.Planned | None = None,
) -> str:
    project, limit = values["project"], service.settings.max_queued_jobs
    if values.get("model") and spec.test_dataset:
        model, _ = scoring_inputs(
            connection, project, values["model"], spec.test_dataset, lock=True
        )
        values = values | {"dataset": model.dataset}
    else:
        if spec.base:
            bases.usable(connection, project, spec.base, lock=True)
        datasets_of(connection, project, spec, values["dataset"], lock=True)
        if union:
            values = values | {"dataset": unions.ensure(connection, project, union)}
    waiting = sa.select(sa.func.count()).where(jobs.c.state == "queued", jobs.c.project == project)
    if connection.execute(waiting).scalar_one() >= limit:
        raise QueueFull("queue_full", f"The project already has {limit:,} jobs waiting.")
    id = id or new_id("job")
    insert(connection, id, spec, values)
    return id
