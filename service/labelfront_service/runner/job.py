"""Sees one job through its stages. Each finds what an earlier attempt stored, and does the rest."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from labelfront.checksums import Damaged
from labelfront.dataset.info import DatasetInfo
from labelfront.decisions.classes import opposites
from labelfront.learners.choose import make_learner
from labelfront.spec import JobSpec
from labelfront.stages.begin import Prepared, begin
from labelfront.stages.encoders import StoredEncoder, fetch
from labelfront.stages.finish import finish
from labelfront.stages.parts import find_damaged
from labelfront.stages.prepare import preparation_name
from labelfront.stages.run import Run
from labelfront.stages.tasks import TasksFailed
from labelfront.stages.train import Batch
from labelfront_service import artifacts, jobs, labels, runs, trash
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError
from labelfront_service.events import change_job
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.progress import Recorder
from labelfront_service.runner.repair import run_to_end
from labelfront_service.runner.scoring import ScoringJob


def run_job(attempt: Attempt) -> None:
    if attempt.lease.row.model:
        run_to_end(attempt, ScoringJob(attempt).run_stages)
    else:
        job = _Job(attempt)
        run_to_end(attempt, job.run_stages, job.forget)


class _Job:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._service, self._executor = attempt.service, attempt.executor
        self._id, self._folder = attempt.lease.id, attempt.lease.folder
        self._scratch = artifacts.scratch_of(self._folder)
        self._verify = False
        spec, self._rows = attempt.outlasting(self._look_up)
        info = DatasetInfo.model_validate(self._rows[0].info)
        self._learner = make_learner(spec.params, info)
        self._version = runs.version_of(self._learner)
        self._encoder = self._fetch_encoder()
        name = preparation_name(self._learner, spec.split, spec.seed, self._encoder)
        self._preparation = runs.preparation_folder(self._rows[0].id, name)
        attempt.written.append(self._preparation)
        names = jobs.label_names(spec, *self._rows)
        self._pair = opposites(info, names, spec.params)
        self._plan(spec, names)
        self._columns = None
        if names != info.labels:
            columns = {name: column for column, name in enumerate(info.labels)}
            self._columns = np.array([columns[name] for name in names], np.int32)
        self._spec, self._names = spec.model_copy(update={"labels": names}), names

    def run_stages(self) -> None:
        run = runs.open_run(
            self._executor,
            self._service,
            self._id,
            self._spec,
            self._rows,
            version=self._version,
            preparation=self._preparation,
            scratch=self._scratch,
        )
        try:
            prepared = begin(
                self._executor,
                run.preparation,
                self._learner,
                run.spec.split,
                self._encoder,
                verify=self._verify,
                scratch=self._service.storage / self._scratch,
            )
            self._verify = False
            run = replace(run, notices=[*run.notices, *prepared.notices])
            self._train(run, prepared)
        except TasksFailed as error:  # of the work that is done once for all labels
            raise ServiceError("preparation_failed", error.message) from None
        self._publish(run)

    def forget(self, damaged: Damaged) -> None:
        """Have the stages make this file again."""
        if self._encoder and damaged.folder == self._encoder.store:
            self._fetch_encoder(again=True)
        if damaged.name.startswith("parts/"):
            results = self._attempt.outlasting(partial(labels.results, self._service, self._id))
            self._attempt.commit(partial(self._reset, find_damaged(self._executor, results)))
        else:
            self._verify = True

    def _fetch_encoder(self, *, again: bool = False) -> StoredEncoder | None:
        if (name := self._learner.features.encoder) is None:
            return None
        sources, folder = self._service.settings.encoders, self._service.storage / "encoders"
        return fetch(name, sources, folder, again=again)

    def _look_up(self) -> tuple[JobSpec, tuple[Row, Row | None]]:
        row = self._attempt.lease.row
        with self._service.database.read() as connection:
            spec = jobs.spec_of(connection, row)
            return spec, jobs.datasets_of(connection, row.project, spec)

    def _plan(self, spec: JobSpec, names: list[str]) -> None:
        """List the labels if the data was still being read, or again if the learner has changed."""
        job = self._attempt.lease.row
        changed = (job.learner_version, job.preparation) != (self._version, self._preparation)
        exclusive = jobs.is_exclusive(self._rows[0], names)

        def record(connection: sa.Connection) -> None:
            values: dict[str, Any] = {"learner_version": self._version, "exclusive": exclusive}
            values |= {"preparation": self._preparation, "stage": "prepare"}
            if not job.labels_total or (changed and job.labels_done):
                values |= labels.plan(connection, job.id, spec, names, self._rows[0])
            change_job(connection, job.id, "progress", **values)
            folders = {self._preparation, job.preparation or self._preparation}
            trash.discard(connection, folders, delay=trash.BUSY_SECONDS)

        self._attempt.commit(record)

    def _train(self, run: Run, prepared: Prepared) -> None:
        known = [notice.model_dump() for notice in run.notices]
        views = dict.fromkeys(prepared.views) if hasattr(run.spec.params, "views") else None
        self._enter("train", data_warnings=known, warnings=known, views=views)
        missing = self._attempt.outlasting(partial(labels.unfinished, self._service, self._id))
        if not len(missing):
            return
        storage, folder = self._service.storage, labels.folder_of(self._id)
        done, mirror = len(self._names) - len(missing), None
        if self._pair:
            trained, mirror = map(self._names.index, self._pair)
            done, missing = 0, np.array([trained])
        shards = run.spec.fitness_shards
        batches = prepared.train(missing, storage, folder, shards, self._columns, mirror)
        try:
            with Recorder(self._attempt, done) as recorder, closing(batches):
                for batch in batches:
                    recorder.add(batch)
                    self._attempt.progress += len(batch)
        except TasksFailed as error:
            raise self._name_failures(error) from None

    def _name_failures(self, error: TasksFailed) -> ServiceError:
        failed = sorted(
            (label, self._names[label], cause)
            for task, cause in error.causes
            if isinstance(task, Batch)
            for label in task.labels.tolist()
        )
        causes = {index: cause for index, _, cause in failed}
        self._attempt.commit(partial(labels.record_failures, job=self._id, causes=causes))
        named = "; ".join(f"{name!r} ({cause})" for _, name, cause in failed)
        message = f"Failed {error.attempts} times: {named}. `retry` trains only what is missing."
        return ServiceError("label_failed", message)

    def _publish(self, run: Run) -> None:
        """Summaries are committed a run at a time, so that no transaction holds up a heartbeat."""
        attempt, service, id = self._attempt, self._service, self._id
        self._enter("publish")
        results = attempt.outlasting(partial(labels.results, service, id))
        out, scratch = service.storage / self._folder, service.storage / self._scratch
        published = finish(self._executor, run, results, out, scratch)
        for first, texts in artifacts.summaries(published):
            attempt.commit(partial(labels.record_summaries, job=id, first=first, texts=texts))
        service.storage.remove(self._scratch)
        attempt.commit(partial(artifacts.record, job=id, published=published, folder=self._folder))

    def _enter(self, stage: str, **values: Any) -> None:
        change = partial(change_job, id=self._id, kind="progress", stage=stage, **values)
        self._attempt.commit(change)

    def _reset(self, indices: list[int], connection: sa.Connection) -> None:
        labels.reset(connection, self._id, indices)
        change_job(connection, self._id, "progress", labels_done=len(self._names) - len(indices))
