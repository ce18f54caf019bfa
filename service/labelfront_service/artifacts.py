"""A job's artifacts: published from its stored results, and recorded in the database."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from labelfront.learners.result import LabelResult
from labelfront.reports.artifacts import write_artifacts
from labelfront.reports.run import Run
from labelfront.stages.store import Output, Store
from labelfront.stages.tasks import Executor, Task
from labelfront_runtime.errors import Notice
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound
from labelfront_service.events import change_job
from labelfront_service.sources import checksum


@dataclass(frozen=True)
class Published:
    artifacts: list[dict[str, Any]]
    metrics: dict[str, Any]
    notices: list[Notice]
    summaries: list[Output]


def scratch_of(folder: str) -> str:
    """What lies here must be removed before the folder is recorded."""
    return f"{folder}/scratch"


def write(
    executor: Executor, service: Service, run: Run, results: Sequence[LabelResult], folder: str
) -> Published:
    """Artifacts that no user can see until `record` has been committed."""
    out, scratch = service.storage / folder, service.storage / scratch_of(folder)
    return executor.run(Task("Publishing", partial(_write, run, results, out, scratch)))


def _write(run: Run, results: Sequence[LabelResult], out: Store, scratch: Store) -> Published:
    listing = []
    with TemporaryDirectory() as local:
        outcome = write_artifacts(Path(local), run, results)
        for file in sorted(Path(local).iterdir()):
            out.upload(file.name, file)
            size = file.stat().st_size
            listing.append({"name": file.name, "size": size, "sha256": checksum([file])})
    summaries = Output(scratch, "summaries")
    summaries.write("\n".join(map(json.dumps, outcome.labels)).encode())
    return Published(listing, outcome.metrics, outcome.notices, [summaries])


def summaries(published: Published) -> Iterator[tuple[int, list[str]]]:
    """The labels' final summaries as JSON, a run at a time, each with its first label's index."""
    first = 0
    for output in published.summaries:
        texts = [line.decode() for line in output.read().splitlines()]
        yield first, texts
        first += len(texts)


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
    )


def find(job: Row, name: str) -> dict[str, Any]:
    for artifact in job.artifacts:
        if artifact["name"] == name:
            return dict(artifact)
    raise NotFound("artifact_not_found", f"The job is {job.state} and has no artifact {name!r}.")
