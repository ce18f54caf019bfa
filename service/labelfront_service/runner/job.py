"""Sees one job through its stages. Each finds what an earlier attempt stored, and does the rest."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from labelfront.checksums import Damaged
from labelfront.spec import JobSpec, Params
from labelfront.stages.base import Base
from labelfront.stages.begin import Prepared, begin
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.fine_tune import encoder_for
from labelfront.stages.finish import finish
from labelfront.stages.parts import Results, find_damaged
from labelfront.stages.prepare import preparation_name
from labelfront.stages.run import Run
from labelfront.stages.tasks import Task, TasksFailed
from labelfront.stages.train import Batch
from labelfront_runtime.arrays import Array
from labelfront_service import artifacts, bases, infos, jobs, labels, runs, trash
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError
from labelfront_service.events import change_job
from labelfront_service.label_figures import LabelFigures
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.planning import plan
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
        self._verify, self._steps = False, math.inf
        spec = JobSpec(**attempt.lease.row.spec)
        self._rows, base, listed = attempt.outlasting(partial(self._look_up, spec))
        self._outline = partial(bases.outline, self._service.for_workers(), base) if base else None
        train = infos.packed(self._service, self._rows[0])
        planning = partial(plan, train=train, listed=listed, base=self._outline)
        self._plan = self._executor.run(Task("Planning the job", partial(planning, spec)))
        self._base: Base | None = None
        if base:  # Its model has the encoder.
            opening = partial(bases.open_base, self._service, base, spec, self._trained)
            params, self._encoder, self._base = spec.params, None, attempt.outlasting(opening)
            start: str | None = self._base.model.file.sha256
        else:
            params, self._encoder = self._fetch_encoder(spec.params)
            start = self._encoder.checksum if self._encoder else None
        if params != spec.params:
            spec = spec.model_copy(update={"params": params})
            self._plan = self._executor.run(Task("Planning the job", partial(planning, spec)))
        self._learner = self._plan.learner
        self._version = runs.version_of(self._learner)
        name = preparation_name(self._learner, spec.split, spec.seed, start)
        self._preparation = runs.preparation_folder(self._rows[0].id, name)
        # A checkpoint may be stored with the dataset just after that has been deleted.
        attempt.written += [self._preparation, self._rows[0].id]
        self._job = attempt.commit(partial(self._record_plan, spec))
        self._spec = spec.model_copy(update={"labels": None})

    @property
    def _trained(self) -> Array:
        """The indices of the labels that are not kept from a base."""
        plan = self._plan
        return np.arange(plan.total, dtype=np.int32) if plan.trained is None else plan.trained

    def run_stages(self) -> None:
        columns = self._plan.columns
        run = runs.open_run(
            self._executor,
            self._service,
            self._id,
            self._spec,
            self._rows,
            columns=None if columns is None else columns[self._trained],
            version=self._version,
            preparation=self._preparation,
            scratch=self._scratch,
            base=self._base,
            outline=self._outline,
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
                given=self._base.features if self._base else None,
                report=self._tuned_so_far,
            )
            self._verify = False
            run = replace(run, notices=[*run.notices, *prepared.notices])
            if self._base and run.columns is not None:
                checking = partial(self._base.check_examples, run.preparation, run.columns)
                self._executor.run(Task("Checking the labels", checking))
            self._train(run, prepared)
        except TasksFailed as error:  # of the work that is done once for all labels
            raise ServiceError("preparation_failed", error.message) from None
        self._publish(run)

    def forget(self, damaged: Damaged) -> None:
        """Have the stages make this file again."""
        if self._encoder and damaged.folder == self._encoder.store:
            self._fetch_encoder(self._spec.params, again=True)
        if damaged.name.startswith("parts/"):
            lost = self._trained[find_damaged(self._executor, self._results())]
            self._attempt.commit(partial(self._reset, lost.tolist()))
        else:
            self._verify = True

    def _fetch_encoder(
        self, params: Params, *, again: bool = False
    ) -> tuple[Params, StoredEncoder | None]:
        sources, folder = self._service.settings.encoders, self._service.storage / "encoders"
        return encoder_for(self._executor, params, sources, folder, again=again)

    def _tuned_so_far(self, steps: int, most: int) -> None:
        """Steps that were found stored are no progress, or restarts would never run out."""
        gained, self._steps = steps > self._steps, steps
        self._attempt.progress += gained
        progress = {"steps_done": steps, "steps_total": most} if steps < most else None
        self._enter("prepare", fine_tuning=progress, **({"claims": 0} if gained else {}))

    def _look_up(self, spec: JobSpec) -> tuple[tuple[Row, Row | None], Row | None, list[bytes]]:
        job = self._attempt.lease.row
        with self._service.database.read() as connection:
            rows = jobs.datasets_of(connection, job.project, spec, job.dataset)
            base = bases.usable(connection, job.project, spec.base) if spec.base else None
            return rows, base, list(labels.stored_runs(connection, self._id, "names"))

    def _record_plan(self, spec: JobSpec, connection: sa.Connection) -> Row:
        """List the labels if the data was still being read. Under another learner, none is done."""
        job, plan = self._attempt.lease.row, self._plan
        values: dict[str, Any] = {"learner_version": self._version, "exclusive": plan.exclusive}
        values |= {"preparation": self._preparation, "stage": "prepare", "fine_tuning": None}
        values["spec"] = job.spec | {"params": spec.params.model_dump()}
        unused = {self._preparation, job.preparation or self._preparation}
        if plan.listing:
            values |= labels.plan(connection, job.id, spec, plan.listing)
        if (job.learner_version, job.preparation) != (self._version, self._preparation):
            unused.update(labels.origins(connection, job.id))
            labels.reset_all(connection, job.id)
            if self._base:
                labels.keep(connection, self._base.id, job.id, self._trained)
            values["labels_done"] = self._base.kept if self._base else 0
        trash.discard(connection, unused, delay=trash.BUSY_SECONDS)
        return change_job(connection, job.id, "progress", **values)

    def _results(self) -> Results:
        """Those of the labels that the job trains."""
        read = partial(labels.results, self._service, self._id, self._plan.total)
        results = self._attempt.outlasting(read)
        return results.take(self._trained) if self._base else results

    def _train(self, run: Run, prepared: Prepared) -> None:
        known = [notice.model_dump() for notice in run.notices]
        views = dict.fromkeys(prepared.views) if hasattr(run.spec.params, "views") else None
        self._enter("train", data_warnings=known, warnings=known, views=views)
        total, pair = self._plan.total, self._plan.pair
        missing = self._attempt.outlasting(
            partial(labels.unfinished, self._service, self._id, total)
        )
        if not len(missing):
            return
        storage, folder = self._service.storage, labels.folder_of(self._id)
        done, mirror = total - len(missing), None
        if pair:
            done, missing, mirror = 0, np.array(pair[:1]), pair[1]
        shards = run.spec.fitness_shards
        batches = prepared.train(missing, storage, folder, shards, self._plan.columns, mirror)
        try:
            with Recorder(self._attempt, done) as recorder, closing(batches):
                for batch in batches:
                    recorder.add(batch)
                    self._attempt.progress += len(batch.labels)
        except TasksFailed as error:
            raise self._name_failures(error) from None

    def _name_failures(self, error: TasksFailed) -> ServiceError:
        causes = {
            label: cause
            for task, cause in error.causes
            if isinstance(task, Batch)
            for label in task.labels.tolist()
        }
        self._attempt.commit(partial(labels.record_failures, job=self._id, causes=causes))
        names = partial(LabelFigures(self._service, self._job).rows, sorted(causes))
        failed = self._attempt.outlasting(names)
        named = "; ".join(f"{label['name']!r} ({causes[label['index']]})" for label in failed)
        message = f"Failed {error.attempts} times: {named}. `retry` trains only what is missing."
        return ServiceError("label_failed", message)

    def _publish(self, run: Run) -> None:
        """Summaries are committed a run at a time, so that no transaction holds up a heartbeat."""
        attempt, service, id = self._attempt, self._service, self._id
        self._enter("publish")
        out, scratch = service.storage / self._folder, service.storage / self._scratch
        published = finish(self._executor, run, self._results(), out, scratch)
        for record in artifacts.summaries(id, published):
            attempt.commit(record)
        service.storage.remove(self._scratch)
        attempt.commit(partial(artifacts.record, job=id, published=published, folder=self._folder))

    def _enter(self, stage: str, **values: Any) -> None:
        change = partial(change_job, id=self._id, kind="progress", stage=stage, **values)
        self._attempt.commit(change)

    def _reset(self, indices: list[int], connection: sa.Connection) -> None:
        labels.reset(connection, self._id, indices)
        change_job(connection, self._id, "progress", labels_done=self._plan.total - len(indices))
