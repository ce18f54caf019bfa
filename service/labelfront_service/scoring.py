"""Scoring jobs: a finished job's model on another dataset.

Such a job has its model's spec, with the dataset as its test set, and `model` names that job.
"""

from typing import Any

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.compare import check_test
from labelfront.spec import JobSpec
from labelfront.stages.outputs import name_after
from labelfront_service import infos, jobs, labels, models, records, runs, tables
from labelfront_service.context import Files, Service
from labelfront_service.database import Row
from labelfront_service.events import change_job
from labelfront_service.records import Caller


def submit(
    service: Service,
    caller: Caller,
    id: str,
    dataset: str,
    top_k: int | None,
    new_id: str | None = None,
) -> Row:
    """`new_id` is as for `jobs.submit`."""
    if made := jobs.already_made(service, caller, new_id):
        return made

    def create(common: dict[str, Any]) -> Row:
        with service.database.read() as connection:
            parent, rows = jobs.scoring_inputs(connection, caller.project, id, dataset)
        values = {"parent": id, "model": id, "top_k": top_k, "origin": "scoring"}
        if rows.info is not None:
            info = infos.load(service, rows)
            check_test(expected_by(service, parent), info, "scored")
            values["rows_total"] = info.rows
        spec = JobSpec(**parent.spec | {"name": None, "test_dataset": dataset})
        with service.database.write() as connection:
            child = jobs.enqueue(service, connection, spec, common | values, new_id)
            inherited = labels.inherit(connection, parent, child)
            # What a job has scored is kept with the dataset, and goes with it.
            kept = runs.preparation_folder(dataset, name_after(child))
            return change_job(connection, child, "state", preparation=kept, **inherited)

    return records.create_once(service, tables.jobs, caller, ["score", id, dataset, top_k], create)


def expected_by(service: Files, job: Row) -> DatasetInfo:
    """The training data as new rows must match it, also once it has been deleted."""
    schema = models.schema_of(service, job)
    return DatasetInfo(
        rows=0,
        features=schema.feature_count,
        labels=schema.labels,
        label_counts=[0] * len(schema.labels),
        columns=schema.file_columns,
        block_rows=[],
        stored_bytes=0,
        reading=schema,
    )
