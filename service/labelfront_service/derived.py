"""A new finished job from another's results, with other thresholds or members. Nothing is trained.

It runs the stages `decide`, `score` and `publish` in the calling process.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from labelfront.dataset.stored import StoredDataset
from labelfront.spec import JobSpec
from labelfront.stages.derive import Change, Parent, derive
from labelfront.stages.job import StoredJob
from labelfront.stages.score import hashes_in, write_hashes
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.block import RawBlock
from labelfront_service import (
    artifacts,
    datasets,
    fronts,
    insights,
    jobs,
    labels,
    models,
    records,
    runs,
    tables,
    trained,
    trash,
)
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.records import Caller
from labelfront_service.scoring import expected_by

LABELS_IN_BRIEF = 3


def create(service: Service, caller: Caller, id: str, change: Change) -> Row:
    origin, asked = change.step
    brief = {"count": len(asked), "first": dict(islice(asked.items(), LABELS_IN_BRIEF))}

    def make(common: dict[str, Any]) -> Row:
        parent = records.get(service, tables.jobs, caller.project, id)
        check = records.check_has_model if change.members else records.check_usable
        return _create(service, check(parent), change, common | {"origin": origin, "change": brief})

    return records.create_once(service, tables.jobs, caller, [origin, id, asked], make)


def _create(service: Service, row: Row, change: Change, values: dict[str, Any]) -> Row:
    parent, child = trained.open_job(service, row), tables.new_id("job")
    members = fronts.chosen_members(parent, change.members or {})
    results = replace(parent.results, members={**parent.results.members, **members})
    folder = f"jobs/{child}/derived"
    scratch = artifacts.scratch_of(folder)
    storage = service.storage
    job = StoredJob(child, results, storage / folder, storage / scratch, storage)
    with trash.unless_created(service, child):
        model, rows = models.of(service, row).file, _training_rows(service, row)
        if not hashes_in(parent.folder).is_whole():  # Releases up to 0.2.0 kept none.
            with suppress(Conflict), insights.training_data(service, row) as training:
                write_hashes(job.folder, training, model.preprocessor.input_schema)
        test = partial(_test, service, row, scratch) if row.test_dataset else None
        with artifacts.validation(service, row) as scores:
            source = Parent(parent, model, scores, rows, test)
            published = derive(source, job, replace(change, members=members))
        summaries = list(artifacts.summaries(child, published))
        service.storage.remove(scratch)
        values |= {
            name: getattr(row, name) for name in ("dataset", "learner_version", "data_warnings")
        }
        with service.database.write() as connection:
            records.find(connection, tables.jobs, row.project, row.id, lock=True)
            lineage = {"parent": row.id, "started_at": now()}
            jobs.insert(connection, child, JobSpec(**row.spec), values | lineage)
            inherited = labels.inherit(connection, row, child)
            connection.execute(tables.jobs.update().filter_by(id=child).values(inherited))
            for record in summaries:
                record(connection)
            return artifacts.record(connection, child, published, folder)


def _training_rows(service: Service, job: Row) -> Iterator[RawBlock]:
    try:
        dataset = records.get(service, tables.datasets, job.project, job.dataset)
    except NotFound:
        message = (
            "The job's training data has been deleted, and another member of a kernel's front "
            "needs rows of it as support vectors. Upload the data and train again."
        )
        raise Conflict("dataset_deleted", message) from None
    yield from datasets.open_stored(service, dataset).blocks


def _test(service: Service, job: Row, scratch: str) -> StoredDataset | None:
    try:
        test = records.get(service, tables.datasets, job.project, job.test_dataset)
    except NotFound:
        return None
    expected = partial(expected_by, service, job)
    return runs.open_test(LocalExecutor(), service, expected, test, f"{scratch}/test")[0]
