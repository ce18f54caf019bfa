"""The stage `publish`: from a job's label results to its artifacts.

    gather ─▶ weigh classes ─▶ model and ONNX ─────▶ test rows ─▶ metrics, labels and report
                               validation.parquet                 predictions.csv
                               validation metrics
                               profile of the rows

The tasks of a column run side by side. A small job does it all within one task.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import numpy as np

from labelfront.dataset.store import MemoryStore, Store
from labelfront.learners.result import LabelResult
from labelfront.model import Model, load_model
from labelfront.model.writing import join
from labelfront.reports import artifacts, validation
from labelfront.reports.decisions import CrossFitted, with_offsets
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.label_table import LabelTable
from labelfront.reports.listed_classes import sharpened
from labelfront.reports.predictions import Layout, group_column
from labelfront.reports.ranking import keeps_all_scores
from labelfront.reports.run import Run
from labelfront.stages import files
from labelfront.stages.files import Stored
from labelfront.stages.gather import Gathered, Grid, gather, held_out
from labelfront.stages.outputs import Output
from labelfront.stages.preparation import Preparation
from labelfront.stages.profile import Profiling, profile_in
from labelfront.stages.score import DatasetScorer, StoredModel, block_runs, write_hashes
from labelfront.stages.summary import Published, summarise
from labelfront.stages.tasks import Executor, Held, Task, within_task
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import ModelFile

SMALL_SCORES = 2**21  # of the training and the test rows together
_BYTES_PER_SCORE = 24


class _Made(NamedTuple):
    """What a task reports."""

    files: Sequence[Stored] = ()
    notices: Sequence[Notice] = ()


def publish(
    executor: Executor,
    run: Run[Preparation],
    results: Sequence[LabelResult],
    out: Store,
    scratch: Store,
) -> Published:
    """The caller removes `scratch`, once it has read the summaries there."""
    begun = executor.run(Task("Publishing", partial(_begin, run, results, out, scratch)))
    if isinstance(begun, Published):
        return begun
    return _publish(executor, _Job(run, results, *begun, out, scratch, scratch))


def _begin(
    run: Run[Preparation], results: Sequence[LabelResult], out: Store, scratch: Store
) -> Published | tuple[Grid, DatasetScorer | None, list[range]]:
    grid, test, rows = Grid.of(run, results), None, run.dataset.info.rows
    unprofiled = _profiling(run, scratch).runs()
    if run.test is not None:
        info, rows = run.test.info, rows + run.test.info.rows
        layout = Layout(keeps_all_scores(info.rows, len(results), shortlists=grid.shortlists))
        group = group_column(run.dataset.info.reading, run.spec.split)
        test = DatasetScorer(run.test, block_runs(len(info.block_rows)), layout, group, scratch)
    runs = grid.rows, unprofiled, test.runs if test else ()
    if rows * len(results) > SMALL_SCORES or max(map(len, runs)) > 1:
        return grid, test, unprofiled
    memory = MemoryStore()
    test = test and replace(test, scratch=memory)
    job = _Job(run, results, grid, test, unprofiled, out, memory, scratch)
    return _publish(within_task(), job)


def _profiling(run: Run[Preparation], scratch: Store) -> Profiling:
    """Jobs that share a preparation share the profile."""
    return Profiling(run.dataset, profile_in(run.preparation.store), scratch)


def model_alone(
    executor: Executor, run: Run[Preparation], results: Sequence[LabelResult]
) -> tuple[Model, list[dict[str, Any]]]:
    """The model and each label's summary, in memory and with no other artifact."""
    grid, memory = Grid.of(run, results), MemoryStore()
    job = _decide(executor, _Job(run, results, grid, None, (), memory, memory, memory))
    task = _tasks(executor, job)
    executor.map(task("Judging held-out rows", _Job.validate, i) for i in range(len(grid.rows)))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return load_model(job.join_model(Path(folder))), job.summaries_alone()


def _tasks(executor: Executor, job: "_Job") -> Callable[..., Task[Any]]:
    """Makes a task of a title, a method of the job, and its arguments."""
    memory = _BYTES_PER_SCORE * len(job.results) * len(job.grid.rows[0]) * (not job.grid.shortlists)
    shared = executor.put(job)
    return lambda title, method, *given: Task(title, partial(_call, shared, method, *given), memory)


def _decide(executor: Executor, job: "_Job") -> "_Job":
    """The job, with its labels gathered and its classes weighed."""
    task, runs = _tasks(executor, job), range(len(job.grid.labels))
    job = replace(job, parts=executor.hold(task("Gathering labels", _Job.gather, i) for i in runs))
    if not job.grid.weighs:
        return job
    task, choices = _tasks(executor, job), range(job.grid.choices)
    fitted = executor.hold(task("Weighing the classes", _Job.weigh, each) for each in choices)
    return replace(job, weighed=fitted)


def _publish(executor: Executor, job: "_Job") -> Published:
    grid, test = job.grid, job.test
    task = _tasks(executor, _decide(executor, job))
    made: list[_Made] = executor.map(
        [
            task("Writing the model", _Job.write_model),
            task("Writing validation.parquet", _Job.write_validation),
            task("Writing the fronts and warnings", _Job.write_remarks),
            *(task("Judging held-out rows", _Job.validate, i) for i in range(len(grid.rows))),
            *(task("Profiling the rows", _Job.profile, blocks) for blocks in job.unprofiled),
        ]
    )
    notices = [notice for each in reversed(made) for notice in each.notices]
    last = [
        task("Writing the report", _Job.summarise, notices),
        task("Writing the profile", _Job.write_profile),
    ]
    if test:
        model = StoredModel(job.out, made[0].files[0])
        scoring = (task("Scoring test rows", _Job.score, test, model, own) for own in test.runs)
        executor.map(scoring)
        last.append(Task("Writing predictions.csv", partial(test.write_predictions, job.out)))
    published, _, *more = executor.map(last)
    stored = [*more, *(file for each in made for file in each.files)]
    return cast(Published, published).adding(stored)


def _call(job: Held["_Job"], method: Callable[..., Any], *given: Any) -> Any:
    return method(job.get(), *given)


@dataclass(frozen=True)
class _Job:
    """What the tasks share. Its public methods are those tasks."""

    run: Run[Preparation]
    results: Sequence[LabelResult]
    grid: Grid
    test: DatasetScorer | None
    unprofiled: Sequence[range]  # runs of the training blocks
    out: Store
    scratch: Store
    summaries: Store  # which the caller reads
    parts: Sequence[Held[Gathered]] = ()
    weighed: Sequence[Held[Decisions]] = ()

    def gather(self, index: int) -> Gathered:
        own = self.grid.labels[index]
        return gather(self.run, self.grid, index, self.results[own.start : own.stop], self.scratch)

    def weigh(self, choice: int) -> Decisions:
        rows = held_out(self.run, self.grid, None, self.scratch)
        seen = self.run.preparation.split.by_part.take(rows.rows).seen_by(choice)
        rows = rows.take(np.flatnonzero(seen | ~rows.scored))
        decisions = self._decisions(choice)
        if self.grid.sharpens:
            decisions = sharpened(decisions, rows)
        if self.grid.rule.has_offsets:
            decisions = with_offsets(decisions, rows, self.run.spec.params, self.run.wishes)
        return decisions

    def join_model(self, folder: Path) -> Path:
        run, model = self.run, folder / "model.safetensors"
        pieces = [piece.fetch(self.scratch, folder) for piece in self._gathered.pieces]
        preprocessor, decisions = run.preparation.preprocessor, self._fitted.decisions[-1]
        join(model, pieces, preprocessor, decisions, run.dataset.blocks, artifacts.provenance(run))
        return model

    def write_model(self) -> _Made:
        with TemporaryDirectory() as folder:
            model, onnx = self.join_model(Path(folder)), Path(folder, "model.onnx")
            notices = artifacts.write_onnx(onnx, ModelFile(model, mapped=True))
            stored = [files.upload(self.out, file) for file in (model, onnx) if file.exists()]
        return _Made(stored, notices)

    def write_validation(self) -> _Made:
        run, grid, names = self.run, self.grid, self._gathered.labels.names
        full = keeps_all_scores(grid.rows[-1].stop, len(names), shortlists=grid.shortlists)
        file = validation.ValidationFile(names, self._fitted, run.preparation.split, full=full)
        runs = (held_out(run, grid, index, self.scratch) for index in range(len(grid.rows)))
        write = partial(file.write, dataset=run.dataset, runs=runs)
        return _Made([files.make(self.out, "validation.parquet", write)])

    def write_remarks(self) -> _Made:
        stored = []
        if fronts := self._gathered.fronts:
            write = partial(artifacts.write_fronts, entries=map(Output.read, fronts))
            stored.append(files.make(self.out, "fronts.json", write))
        write_hashes(self.out, self.run.dataset, self.run.preparation.preprocessor.input_schema)
        return _Made(stored, self._gathered.notices.grouped())

    def validate(self, index: int) -> _Made:
        rows = held_out(self.run, self.grid, index, self.scratch)
        groups, weights = self.run.preparation.split.groups, self._gathered.labels.weights
        evaluation = validation.evaluate(rows, self._fitted, groups, weights)
        self._counts(index).write(evaluation.to_bytes())
        return _Made()

    def profile(self, blocks: range) -> _Made:
        _profiling(self.run, self.scratch).count(self.run.preparation.preprocessor, blocks)
        return _Made()

    def write_profile(self) -> None:
        profiling = _profiling(self.run, self.scratch)
        profiling.join(self.unprofiled)
        profile_in(self.out).write(profiling.kept.read())

    def score(self, test: DatasetScorer, model: StoredModel, blocks: range) -> None:
        test.score(model, self._gathered.labels, blocks)

    def summarise(self, notices: Sequence[Notice]) -> Published:
        evaluations = self._validation()
        if self.test:
            evaluations["test"] = self.test.evaluation()
            notices = [*notices, *self.test.notices()]
        labels, run = self._gathered.labels, self.run
        subject = artifacts.subject(run, labels.names)
        notices = list(dict.fromkeys([*run.notices, *notices]))
        stores = self.out, self.summaries
        return summarise(subject, labels, evaluations, notices, *stores, self.results)

    def summaries_alone(self) -> list[dict[str, Any]]:
        table = LabelTable(self._gathered.labels, self._validation())
        return list(map(json.loads, table.summaries()))

    def _validation(self) -> dict[str, Evaluation]:
        parts = (self._counts(index).read() for index in range(len(self.grid.rows)))
        return {"validation": Evaluation.merged(map(Evaluation.from_bytes, parts))}

    @cached_property
    def _gathered(self) -> Gathered:
        return Gathered.joined([part.get() for part in self.parts])

    @cached_property
    def _fitted(self) -> CrossFitted:
        decisions = [each.get() for each in self.weighed]
        decisions = decisions or list(map(self._decisions, range(self.grid.choices)))
        return CrossFitted(decisions, self.run.preparation.split.by_part)

    def _decisions(self, choice: int) -> Decisions:
        names, calibration = self._gathered.labels.names, self._gathered.calibration[:, choice]
        return self.grid.rule.decisions(self.run.dataset.info, names, calibration)

    def _counts(self, index: int) -> Output:
        return Output(self.scratch, f"validation-counts-{index}")
