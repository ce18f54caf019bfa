"""Sees a scoring job through. It keeps the blocks that an earlier attempt, or job, has scored."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from labelfront.dataset.stored import StoredDataset
from labelfront.spec import JobSpec
from labelfront.stages.files import Stored
from labelfront.stages.score import StoredModel
from labelfront.stages.score_dataset import Scoring, score_dataset
from labelfront_service import (
    artifacts,
    datasets,
    jobs,
    records,
    runs,
    tables,
)
from labelfront_service.database import Row
from labelfront_service.errors import NotFound
from labelfront_service.events import change_job
from labelfront_service.file_names import upload_name
from labelfront_service.runner.attempt import Attempt
from labelfront_service.scoring import expected_by

PROGRESS_SECONDS = 0.2  # between commits


class ScoringJob:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._service, self._job = attempt, attempt.service, attempt.lease.row
        self._scratch = artifacts.scratch_of(attempt.lease.folder)
        self._told = 0.0
        self._parent, self._rows, self._training = attempt.outlasting(self._look_up)
        attempt.written.append(self._job.preparation)

    def run_stages(self) -> None:
        attempt, service, job, folder = (
            self._attempt,
            self._service,
            self._job,
            self._attempt.lease.folder,
        )
        self._change(stage="score", rows_total=self._rows.info["rows"])
        out, scratch = service.storage / folder, service.storage / self._scratch
        published = score_dataset(attempt.executor, self._scoring(), out, scratch, self._progress)
        for record in artifacts.summaries(job.id, published):
            attempt.commit(record)
        for unneeded in (self._scratch, job.preparation):
            service.storage.remove(unneeded)
        attempt.commit(partial(artifacts.record, job=job.id, published=published, folder=folder))

    def _look_up(self) -> tuple[Row, Row, Row | None]:
        job, training = self._job, None
        with self._service.database.read() as connection:
            with suppress(NotFound):
                training = records.find(connection, tables.datasets, job.project, job.dataset)
            parent, rows = jobs.scoring_inputs(connection, job.project, job.model, job.test_dataset)
        return (
            parent,
            rows,
            training if training is not None and training.state == "ready" else None,
        )

    def _scoring(self) -> Scoring:
        service, executor, parent = self._service, self._attempt.executor, self._parent
        model, table = (
            Stored(**artifacts.find(parent, n)) for n in ("model.safetensors", "labels.csv")
        )
        stored = StoredModel(service.storage / parent.folder, model)
        expected = partial(expected_by, service.for_workers(), parent)
        dataset, notices = runs.open_test(
            executor, service, expected, self._rows, f"{self._scratch}/rows", "scored"
        )
        training: StoredDataset | None = None
        if self._training is not None:
            training = datasets.open_stored(service, self._training)
        return Scoring(
            job_id=self._job.id,
            model_job=parent.id,
            model=stored,
            labels_file=table,
            split=JobSpec(**parent.spec).split,
            training=training,
            dataset=dataset,
            upload=runs.upload_of(service, self._rows),
            top_k=self._job.top_k,
            notices=notices,
            kept=service.storage / self._job.preparation,
            file_name=upload_name(self._rows),
        )

    def _progress(self, done: int, total: int) -> None:
        self._attempt.progress = max(self._attempt.progress, done)
        if done == total:
            self._change(stage="publish", rows_done=done, rows_total=total, claims=0)
        elif done > self._job.rows_done and time.monotonic() > self._told + PROGRESS_SECONDS:
            self._change(rows_done=done, rows_total=total, claims=0)
            self._told = time.monotonic()

    def _change(self, **values: Any) -> None:
        self._attempt.commit(partial(change_job, id=self._job.id, kind="progress", **values))
