"""The stage `publish`: from a job's table of decisions to its artifacts. It fits nothing.

    model and ONNX ─────▶ test rows ─▶ metrics, labels and report
    validation.parquet                 predictions.csv
    validation metrics

The tasks of a column run side by side.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.model.writing import join
from labelfront.reports import artifacts, validation
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.notices import grouped
from labelfront.reports.predictions import PredictionColumns
from labelfront.reports.ranking import keeps_all_scores
from labelfront.reports.report import PlotInputs
from labelfront.reports.stored_scores import ValidationScores
from labelfront.stages import files
from labelfront.stages.decide import Plan
from labelfront.stages.files import Stored
from labelfront.stages.gather import gathered
from labelfront.stages.job import StoredJob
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


class _Made(NamedTuple):
    """What a task reports."""

    files: Sequence[Stored] = ()
    notices: Sequence[Notice] = ()


def scorer_of(job: StoredJob, test: StoredDataset) -> DatasetScorer:
    grid, info = job.record.grid, test.info
    layout = PredictionColumns(
        keeps_all_scores(info.rows, grid.labels, sparse_scores=not grid.dense)
    )
    runs = block_runs(len(info.block_rows))
    listed = None if grid.dense else ListedScores(job.folder)
    return DatasetScorer(test, runs, layout, job.record.group, job.scratch, listed=listed)


def join_model(
    job: StoredJob,
    path: Path,
    preprocessor: Preprocessor,
    rows: Iterable[RawBlock],
    earlier: ModelFile | None = None,
) -> None:
    """Write the model file from the gathered pieces.

    The training rows are read only for support vectors.
    """
    pieces = [Stored(*piece).fetch(job.scratch, path.parent) for piece in gathered(job, "piece")]
    join(path, pieces, preprocessor, decisions_of(job), rows, job.record.provenance, earlier)


def publish(
    executor: Executor,
    job: StoredJob,
    plan: Plan,
    inputs: Inputs,
    beside: Sequence[Task[None]] = (),
) -> Published:
    """The tasks `beside` run with the first column's."""
    task, test = job.tasks(executor, plan.memory), inputs.test
    tasks: list[Task[Any]] = [
        task("Writing the model", _write_model, inputs.write_model),
        task("Writing validation.parquet", _write_validation, inputs.ids),
        task("Writing the fronts", _write_fronts),
        *(task("Judging held-out rows", validate, run) for run in range(plan.row_runs)),
    ]
    model, held_out, _ = made = executor.map([*tasks, *beside])[:3]
    notices = [*inputs.notices, *model.notices]
    given = test, held_out.files[0], notices, inputs.summaries
    last: list[Task[Any]] = [task("Writing the report", _summarise, *given)]
    if test:
        stored = StoredModel(job.folder, model.files[0])
        executor.map(task("Scoring test rows", score, test, stored, run) for run in test.runs)
        last.append(Task("Writing predictions.csv", partial(test.write_predictions, job.folder)))
    published, *more = executor.map(last)
    return cast(Published, published).adding([*more, *(f for each in made for f in each.files)])


def validate(job: StoredJob, run: int) -> None:
    rows, weights = job.held_out(run), job.counts.weights
    _counts(job, run, "validation").write(validation.evaluate(rows, job.table, weights).to_bytes())
    if (known := with_known_keys(job, run, rows)) is not None:
        evaluation = validation.evaluate(known, job.table, weights)
        _counts(job, run, KNOWN_KEYS).write(evaluation.to_bytes())


def validation_of(job: StoredJob, rows: str = "validation") -> Evaluation:
    """Once every run of rows has been validated."""
    parts = (_counts(job, run, rows).read() for run in range(job.record.grid.row_runs))
    return Evaluation.merged(map(Evaluation.from_bytes, parts))


def score(job: StoredJob, test: DatasetScorer, model: StoredModel, blocks: range) -> None:
    test.score(model, job.counts, blocks)


def _counts(job: StoredJob, run: int, rows: str) -> Output:
    return Output(job.scratch, f"{rows}-counts-{run}")


def _write_model(job: StoredJob, write: Callable[[StoredJob, Path], None]) -> _Made:
    with TemporaryDirectory() as folder:
        model, onnx = Path(folder, FILE_NAME), Path(folder, "model.onnx")
        write(job, model)
        notices = artifacts.write_onnx(onnx, ModelFile(model, mapped=True))
        stored = [files.upload(job.folder, file) for file in (model, onnx) if file.exists()]
    return _Made(stored, notices)


def _write_validation(job: StoredJob, ids: Callable[[], validation.Ids]) -> _Made:
    grid = job.record.grid
    full = keeps_all_scores(grid.rows, grid.labels, sparse_scores=not grid.dense)
    runs = map(job.held_out, range(grid.row_runs))
    write = partial(validation.ValidationFile(job.table, full=full).write, ids=ids(), runs=runs)
    return _Made([files.make(job.folder, "validation.parquet", write)])


def _write_fronts(job: StoredJob) -> _Made:
    if not job.table.has_front.any():
        return _Made()
    entries = (entry for part in gathered(job, "fronts") for entry in part)
    write = partial(artifacts.write_fronts, entries=entries)
    return _Made([files.make(job.folder, "fronts.json", write)])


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
    notices = [*job.record.notices, *grouped(learned | job.label_notices()), *notices]
    if test:
        evaluations["test"] = test.evaluation()
        notices += test.notices()
    scores = ValidationScores(partial(job.folder.read, held_out.name), held_out.size)
    subject, trained = job.record.subject(job.id), PlotInputs(job.results, scores)
    distinct = list(dict.fromkeys(notices))
    return summarise(subject, job.counts, evaluations, distinct, job.folder, summaries, trained)
