"""A job's artifacts: published from its stored results, and recorded in the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from json import JSONDecodeError
from typing import Any

import sqlalchemy as sa
from pyarrow import ArrowException

from labelfront.checksums import Damaged
from labelfront.model.excerpts import Read, stored_calibration
from labelfront.reports.stored_scores import ValidationScores
from labelfront.stages.summary import Published
from labelfront_runtime.arrays import Array
from labelfront_runtime.model_file import FILE_NAME
from labelfront_service import labels
from labelfront_service.context import Files, Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound
from labelfront_service.events import change_job


def scratch_of(folder: str) -> str:
    """What lies here must be removed before the folder is recorded."""
    return f"{folder}/scratch"


def summaries(job: str, published: Published) -> Iterator[Callable[[sa.Connection], None]]:
    """What records the labels' final summaries, a run at a time."""
    for number, output in enumerate(published.summaries):
        yield partial(
            labels.record_run, job=job, kind="summaries", number=number, content=output.read()
        )


def record(connection: sa.Connection, job: str, published: Published, folder: str) -> Row:
    return change_job(
        connection,
        job,
        "state",
        state="succeeded",
        folder=folder,
        artifacts=published.artifacts,
        metrics=published.metrics,
        warnings=[notice.model_dump() for notice in published.notices],
        **({"views": published.views} if published.views else {}),
    )


@contextmanager
def reading(service: Files, job: Row, name: str) -> Iterator[tuple[Read, int]]:
    """Reads parts of an artifact, and gives its size. What makes no sense of them is damage."""
    size, folder = find(job, name)["size"], service.storage / job.folder
    try:
        yield lambda start, end: folder.read(name, min(start, size - 1), min(end, size)), size
    except (FileNotFoundError, ArrowException, JSONDecodeError, UnicodeDecodeError) as error:
        raise Damaged(folder, f"{job.folder}/{name}") from error


@contextmanager
def validation(service: Service, job: Row) -> Iterator[ValidationScores]:
    """The job's held-out scores, which every figure of them on a page follows from."""

    def sigmoids() -> Array:
        with reading(service, job, FILE_NAME) as (read, _):
            return stored_calibration(read)

    with reading(service, job, "validation.parquet") as stored:
        yield ValidationScores(*stored, sigmoids)


def find(job: Row, name: str) -> dict[str, Any]:
    for artifact in job.artifacts:
        if artifact["name"] == name:
            return dict(artifact)
    raise NotFound("artifact_not_found", f"The job is {job.state} and has no artifact {name!r}.")
