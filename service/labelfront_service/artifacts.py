"""A job's artifacts: built from its stored results, and put in storage."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from labelfront.learners.result import LabelResult
from labelfront.reports.artifacts import write_artifacts
from labelfront.reports.run import Run
from labelfront_service import labels
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import DiskFull, NotFound
from labelfront_service.events import change_job
from labelfront_service.sources import checksum


@dataclass(frozen=True)
class Published:
    """Artifacts in storage that no user can see until `record` has been committed."""

    job: str
    columns: dict[str, Any]
    summaries: list[dict[str, Any]]

    def record(self, connection: sa.Connection) -> Row:
        changes = {index: {"summary": summary} for index, summary in enumerate(self.summaries)}
        labels.update(connection, self.job, changes)
        return change_job(connection, self.job, "state", state="succeeded", **self.columns)


def publish(service: Service, run: Run, results: Sequence[LabelResult], folder: str) -> Published:
    listing = []
    with TemporaryDirectory() as scratch:
        outcome = write_artifacts(Path(scratch), run, results)
        try:
            for file in sorted(Path(scratch).iterdir()):
                service.storage.upload(f"{folder}/{file.name}", file)
                size = file.stat().st_size
                listing.append({"name": file.name, "size": size, "sha256": checksum([file])})
        except DiskFull:
            service.storage.remove(folder)
            raise
    warnings = [notice.model_dump() for notice in outcome.notices]
    columns = {"folder": folder, "artifacts": listing, "metrics": outcome.metrics}
    return Published(run.job_id, columns | {"warnings": warnings}, outcome.labels)


def find(job: Row, name: str) -> dict[str, Any]:
    for artifact in job.artifacts:
        if artifact["name"] == name:
            return dict(artifact)
    raise NotFound("artifact_not_found", f"The job is {job.state} and has no artifact {name!r}.")
