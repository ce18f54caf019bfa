"""The stage `publish`: from a job's table of decisions to its artifacts. It fits nothing.

    the model's sections ─▶ model ──────────────▶ test rows ─▶ metrics, labels and report
    held-out rows ────────▶ validation.parquet    ONNX         predictions.csv

The tasks of a column run side by side.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.decisions.rows import HeldOutRows
from labelfront.model.writing import join, lay_out
from labelfront.reports import artifacts, validation
from labelfront.reports.duplicates import duplicate_notices
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.notices import grouped
from labelfront.reports.predictions import PredictionColumns
from labelfront.reports.ranking import keeps_all_scores
from labelfront.reports.report import PlotInputs
from labelfront.reports.stored_scores import ValidationScores
from labelfront.stages import files
from labelfront.stages.cohorts import all_counts, all_notices, all_validation, cohorts_of
from labelfront.stages.decide import Plan
from labelfront.stages.files import Stored
from labelfront.stages.gather import gathered
from labelfront.stages.job import StoredJob, Tasks
from labelfront.stages.keys import decisions_of, key_notices, with_known_keys
from labelfront.stages.listed_scores import ListedScores
from labelfront.stages.outputs import Output
from labelfront.stages.score import DatasetScorer, StoredModel, block_runs
from labelfront.stages.summary import KNOWN_KEYS, Published, summarise
from labelfront.stages.tasks import Executor, Task
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import FILE_NAME, ModelFile
from labelfront_runtime.views.preprocessor import Preprocessor


@dataclass(frozen=True)
class Inputs:
    """What the artifacts need beside the job. A derived job takes some from its parent's."""

    write_model: Callable[[StoredJob, Path], None]
    ids: Callable[[], validation.Ids]
    test: DatasetScorer | None
    summaries: Store  # where the labels' summaries are left for the caller
    notices: Sequence[Notice] = ()


def scorer_of(job: StoredJob, test: StoredDataset) -> DatasetScorer:
    info, dense = test.info, all(each.job.record.grid.dense for each in cohorts_of(job))
    layout = PredictionColumns(
        keeps_all_scores(info.rows, job.record.labels, sparse_scores=not dense)
    )
    runs = block_runs(len(info.block_rows))
    listed = None if dense else ListedScores(job.folder)
    return DatasetScorer(test, runs, layout, job.record.group, job.scratch, listed=listed)


def laying_out(task: Tasks, plan: Plan) -> list[Task[None]]:
    """The tasks that make the model's sections of the gathered pieces."""
    sections = range(plan.sections)
    return [task("Laying out the weights", _lay_out, each, plan.features) for each in sections]


def join_model(
    job: StoredJob,
    path: Path,
    preprocessor: Preprocessor,
    rows: Iterable[RawBlock],
    earlier: ModelFile | None = None,
) -> None:
    """Write the model file from its sections.

    The training rows are read only for support vectors.
    """
    stored = (_section(job, each).read() for each in range(len(job.record.grid.sections)))
    sections = [Stored(*unpack(each)[0]).fetch(job.scratch, path.parent) for each in stored]
    join(path, sections, preprocessor, decisions_of(job), rows, job.record.provenance, earlier)


@contextmanager
def trained_model(
    job: StoredJob, preprocessor: Preprocessor, rows: Iterable[RawBlock]
) -> Iterator[ModelFile]:
    """A model of the labels that a job on a base has trained, to be spliced with the others."""
    with TemporaryDirectory() as folder:
        join_model(job, Path(folder, FILE_NAME), preprocessor, rows)
        yield ModelFile(Path(folder), mapped=True)


def publish(
    executor: Executor,
    job: StoredJob,
    plan: Plan,
    inputs: Inputs,
    first: Sequence[Task[Any]] = (),
    second: Sequence[Task[Any]] = (),
) -> Published:
    """The tasks `first` and `second` run with those of these columns."""
    task, test = job.tasks(executor, plan.memory), inputs.test
    judging = [task("Judging held-out rows", _judge, run) for run in range(plan.row_runs)]
    groups = executor.map([*first, *judging])[len(first) :]
    tasks: list[Task[Any]] = [
        task("Writing the model", _write_model, inputs.write_model),
        task("Writing validation.parquet", _write_validation, inputs.ids, groups),
        task("Writing the fronts", _write_fronts),
    ]
    model, held_out, fronts, *_ = executor.map([*tasks, *second])
    stored = StoredModel(job.folder, model)
    tasks = [task("Writing model.onnx", _write_onnx, stored)]
    tasks += (
        [task("Scoring test rows", score, test, stored, run) for run in test.runs] if test else []
    )
    onnx, notices = executor.map(tasks)[0]
    given = test, held_out, [*inputs.notices, *notices], inputs.summaries
    last: list[Task[Any]] = [task("Writing the report", _summarise, *given)]
    if test:
        last.append(Task("Writing predictions.csv", partial(test.write_predictions, job.folder)))
    published, *more = executor.map(last)
    return cast(Published, published).adding(filter(None, [model, held_out, fronts, onnx, *more]))


def validate(job: StoredJob, run: int) -> None:
    _count(job, run, job.held_out(run))


def _judge(job: StoredJob, run: int) -> Stored:
    """Count a run of rows, and store its part of `validation.parquet`."""
    rows = job.held_out(run)
    _count(job, run, rows)
    return files.make_stream(job.scratch, f"held-out-{run}", _validation_file(job).groups(rows))


def _count(job: StoredJob, run: int, rows: HeldOutRows) -> None:
    weights = job.counts.weights
    _counts(job, run, "validation").write(validation.evaluate(rows, job.table, weights).to_bytes())
    if (known := with_known_keys(job, run, rows)) is not None:
        evaluation = validation.evaluate(known, job.table, weights)
        _counts(job, run, KNOWN_KEYS).write(evaluation.to_bytes())


def validation_of(job: StoredJob, rows: str = "validation") -> Evaluation:
    """Once every run of rows has been validated."""
    parts = (_counts(job, run, rows).read() for run in range(job.record.grid.row_runs))
    return Evaluation.merged(map(Evaluation.from_bytes, parts))


def score(job: StoredJob, test: DatasetScorer, model: StoredModel, blocks: range) -> None:
    test.score(model, all_counts(job), blocks)


def _counts(job: StoredJob, run: int, rows: str) -> Output:
    return Output(job.scratch, f"{rows}-counts-{run}")


def _section(job: StoredJob, section: int) -> Output:
    return Output(job.scratch, f"laid-out-{section}")


def _lay_out(job: StoredJob, section: int, features: int) -> None:
    def write(path: Path) -> None:
        pieces = (
            Stored(*each) for each in gathered(job, "piece", job.record.grid.sections[section])
        )
        lay_out(path, [piece.fetch(job.scratch, path.parent) for piece in pieces], features)

    _section(job, section).write(pack(files.make(job.scratch, f"section-{section}", write), {}))


def _write_model(job: StoredJob, write: Callable[[StoredJob, Path], None]) -> Stored:
    return files.make(job.folder, FILE_NAME, partial(write, job))


def _write_onnx(job: StoredJob, model: StoredModel) -> tuple[Stored | None, list[Notice]]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        notices = artifacts.write_onnx(path, model.load().file)
        return files.upload(job.folder, path) if path.exists() else None, notices


def _validation_file(job: StoredJob) -> validation.ValidationFile:
    grid = job.record.grid
    full = keeps_all_scores(grid.rows, grid.labels, sparse_scores=not grid.dense)
    return validation.ValidationFile(job.table, full=full)


def _write_validation(
    job: StoredJob, ids: Callable[[], validation.Ids], runs: Sequence[Stored]
) -> Stored:
    groups = (group for run in runs for group in run.tables(job.scratch))
    write = partial(_validation_file(job).write, ids=ids(), groups=groups)
    return files.make(job.folder, "validation.parquet", write)


def _write_fronts(job: StoredJob) -> Stored | None:
    entries: Iterable[bytes] = [
        artifacts.front_entry(kept.job.results[label])
        for kept in cohorts_of(job)[:-1]
        for label in np.flatnonzero(kept.job.table.has_front & kept.in_use).tolist()
    ]
    if job.table.has_front.any():
        entries = chain(entries, *gathered(job, "fronts"))
    elif not entries:
        return None
    return files.make(job.folder, "fronts.json", partial(artifacts.write_fronts, entries=entries))


def _summarise(
    job: StoredJob,
    test: DatasetScorer | None,
    held_out: Stored,
    notices: Sequence[Notice],
    summaries: Store,
) -> Published:
    evaluations = {"validation": validation_of(job)}
    if learned := key_notices(job):
        evaluations[KNOWN_KEYS] = validation_of(job, KNOWN_KEYS)
    notices = [*job.record.notices, *grouped(learned | all_notices(job)), *notices]
    if test:
        evaluations["test"] = test.evaluation()
        notices += duplicate_notices(evaluations["test"], "test")
    scores = ValidationScores(partial(job.folder.read, held_out.name), held_out.size)
    subject, labels = job.record.subject(job.id), replace(all_counts(job), titles=job.record.titles)
    given = subject, labels, evaluations, list(dict.fromkeys(notices)), job.folder, summaries
    if not job.record.base:
        return summarise(*given, PlotInputs(job.results, scores))
    trained = PlotInputs(job.results, scores, cohorts_of(job)[-1].indices)
    return summarise(*given, trained, all_validation(job, evaluations["validation"]))
