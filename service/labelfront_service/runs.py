"""From a job's row to all that training it and writing its artifacts need."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from labelfront.dataset.folder import LocalFolder
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner
from labelfront.learners.choose import make_learner
from labelfront.readers.compare import check_test, same_reading
from labelfront.reports.run import Run
from labelfront.spec import JobSpec
from labelfront.stages import training
from labelfront_runtime.errors import Notice
from labelfront_service import datasets
from labelfront_service.context import Service
from labelfront_service.database import Row


def version_of(learner: Learner) -> str:
    """Labels trained under two different ones never meet in a model."""
    return f"{learner.version}+{training.VERSION}"


@contextmanager
def open_run(
    service: Service, job_id: str, spec: JobSpec, train: Row, test: Row | None
) -> Iterator[Run]:
    learner = make_learner(spec.params)
    dataset = datasets.open_stored(service, train)
    with TemporaryDirectory() as scratch:
        expected = training.expected_of_test(dataset.info, spec)
        test_rows, test_notices = _open_test(service, expected, test, Path(scratch))
        preparation = training.prepare(dataset, learner, split=spec.split, seed=spec.seed)
        yield Run(
            job_id=job_id,
            spec=spec,
            learner_version=version_of(learner),
            dataset=dataset,
            dataset_sha256=train.sha256,
            test=test_rows,
            preparation=preparation,
            notices=[*dataset.info.warnings, *test_notices],
        )


def _open_test(
    service: Service, train: DatasetInfo, test: Row | None, scratch: Path
) -> tuple[StoredDataset | None, list[Notice]]:
    """The test set with the training data's columns and types, read again if it needs to be."""
    if test is None:
        return None, []
    stored = datasets.open_stored(service, test)
    notices = check_test(train, stored.info)
    if not same_reading(train, stored.info):
        datasets.read_source(service, test, LocalFolder(scratch), like=train.reading)
        stored = StoredDataset(LocalFolder(scratch))
        notices = []
    about_test = [
        Notice(code=notice.code, message=f"Test data: {notice.message}")
        for notice in stored.info.warnings
        if notice not in train.warnings
    ]
    return stored, notices + about_test
