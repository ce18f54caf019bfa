"""From a job's row to all that its stages are given. Nothing here opens a stored dataset."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner
from labelfront.readers.compare import Role, check_test, reading_of_test, same_reading
from labelfront.reports.recipe import Upload
from labelfront.spec import JobSpec
from labelfront.stages import prepare
from labelfront.stages.base import Base
from labelfront.stages.base_checks import BaseOutline
from labelfront.stages.checks import expected_of_test
from labelfront.stages.preparation import Preparation
from labelfront.stages.run import Run
from labelfront.stages.tasks import Executor, Task
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.schema import Schema
from labelfront_service import datasets, infos, reading, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound
from labelfront_service.infos import PackedInfo
from labelfront_service.sources import Source

# Only training looks at weights and decides what is a feature.
_OF_WEIGHTS = ("weights", "missing_weights", "weight_as_feature")


def version_of(learner: Learner) -> str:
    """Labels trained under two different ones never meet in a model."""
    return f"{learner.version}+{prepare.VERSION}"


def preparation_folder(dataset: str, name: str) -> str:
    """It holds the dataset's rows in another form, so it goes when the dataset does."""
    return f"datasets/{dataset}/prepared/{name}"


def open_run(
    executor: Executor,
    service: Service,
    job: str,
    spec: JobSpec,
    rows: tuple[Row, Row | None],
    *,
    columns: Array | None,
    version: str,
    preparation: str,
    scratch: str,
    base: Base | None = None,
    outline: Callable[[], BaseOutline] | None = None,
) -> Run:
    """`rows` are those of the training and the test dataset, and `outline` reads the base's.

    `preparation` and `scratch` are folders.
    """
    train, test = rows
    dataset = datasets.open_stored(service, train)
    stored, notices = None, _warnings(train.info)
    if test is not None:
        expected = partial(_expected, infos.packed(service, train), spec, outline)
        stored, about_test = open_test(executor, service, expected, test, f"{scratch}/test")
        notices += about_test
    return Run(
        job_id=job,
        spec=spec,
        learner_version=version,
        dataset=dataset,
        dataset_sha256=train.sha256,
        test=stored,
        preparation=Preparation(dataset, service.storage / preparation, spec.seed),
        notices=notices,
        uploads=[upload_of(service, part) for part in _parts(service, train)],
        test_upload=None if test is None else upload_of(service, test),
        columns=columns,
        base=base,
    )


def _warnings(outline: dict[str, Any]) -> list[Notice]:
    return [Notice(**notice) for notice in outline["warnings"]]


def _expected(
    train: PackedInfo, spec: JobSpec, base: Callable[[], BaseOutline] | None
) -> DatasetInfo:
    info = train.unpack()
    return base().expected_of_test(info) if base else expected_of_test(info, spec)


def _parts(service: Service, dataset: Row) -> list[Row]:
    """The datasets that the user gave."""
    ids = dataset.source.get("parts", [])
    return [records.get(service, tables.datasets, dataset.project, id) for id in ids] or [dataset]


def upload_of(service: Service, dataset: Row) -> Upload:
    """How the dataset was posted, and so the one that it was read `like`."""
    source = Source.model_validate(dataset.source)
    like: Upload | str | None = None
    if source.options.like and source.options.like.startswith("job_"):
        like = (
            _training_upload(service, dataset.project, source.options.like) or source.options.like
        )
    elif source.options.like:
        try:
            other = records.get(service, tables.datasets, dataset.project, source.options.like)
            like = upload_of(service, other)
        except NotFound:
            like = Upload(f"the file of the deleted dataset {source.options.like}", "unknown")
    stored = service.storage / f"datasets/{dataset.id}", "label-file"
    return Upload(
        file=source.url or source.file_name or dataset.name,
        sha256=dataset.sha256,
        labels=source.labels,
        options=source.options.model_dump(mode="json", exclude_defaults=True, exclude={"like"}),
        label_file=stored if source.has_label_file else None,
        like=like,
    )


def _training_upload(service: Service, project: str, id: str) -> Upload | None:
    """The one dataset that reads rows just as this job does. Another service has no such job id."""
    with suppress(NotFound):
        job = records.get(service, tables.jobs, project, id)
        if job.dataset == job.spec["dataset"] and not (
            job.spec.get("split") or job.spec.get("base")
        ):
            return upload_of(service, records.get(service, tables.datasets, project, job.dataset))
    return None


def open_test(
    executor: Executor,
    service: Service,
    train: Callable[[], DatasetInfo],
    test: Row,
    scratch: str,
    role: Role = "test",
) -> tuple[StoredDataset, list[Notice]]:
    """The test set with the training data's columns and types, read again if it needs to be.

    `train` is called within tasks.
    """
    stored, info = datasets.open_stored(service, test), infos.packed(service, test)
    fits, notices, known = executor.run(
        Task(f"Checking the {role} data", partial(_check, train, info, role))
    )
    if not fits:
        info, _ = reading.read(executor, service, test, scratch, like=partial(_like, train, info))
        stored, notices = StoredDataset(service.storage / scratch), []
    about_test = [
        Notice(code=notice.code, message=f"{role.capitalize()} data: {notice.message}")
        for notice in _warnings(info.outline)
        if notice not in [*known, *notices] and notice.code not in _OF_WEIGHTS
    ]
    return stored, notices + about_test


def _check(
    expected: Callable[[], DatasetInfo], packed: PackedInfo, role: Role
) -> tuple[bool, list[Notice], list[Notice]]:
    """Whether the test set fits as it is, the notices of the check, and the training data's."""
    train, test = expected(), packed.unpack()
    notices = check_test(train, test, role)
    return same_reading(train, test) and not test.dropped_unseen_labels, notices, train.warnings


def _like(expected: Callable[[], DatasetInfo], test: PackedInfo) -> Schema:
    return reading_of_test(expected().reading, test.unpack().reading)
