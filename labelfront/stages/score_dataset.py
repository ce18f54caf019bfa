"""A scoring job: a finished job's model on another dataset.

It is the stage `score`, which here also collects what drift and the review need. A later attempt
keeps the runs of blocks that an earlier one scored.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.reports import drift
from labelfront.reports.duplicates import duplicate_notices
from labelfront.reports.label_table import LabelCounts, read_labels
from labelfront.reports.places import places
from labelfront.reports.predictions import PredictionColumns, Scored, group_column
from labelfront.reports.ranking import keeps_all_scores
from labelfront.reports.recipe import ReproductionScript, Upload
from labelfront.reports.report import Subject
from labelfront.reports.review import Candidates
from labelfront.reports.validation import WIDE_LABELS
from labelfront.splits.spec import SplitSpec
from labelfront.stages import files
from labelfront.stages.files import Stored
from labelfront.stages.outputs import Output
from labelfront.stages.profile import Profiling, profile_in
from labelfront.stages.record import Record
from labelfront.stages.score import DatasetScorer, StoredModel, block_runs, hashes_in, write_hashes
from labelfront.stages.summary import Published, summarise
from labelfront.stages.tasks import Executor, Task
from labelfront.task_cache import cached
from labelfront_runtime import Model
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Ranked
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted
from labelfront_runtime.tables import Predictions, write_csv

# The CSV file is for spreadsheets, which end at 2²⁰ lines and are slow long before that.
CSV_ROWS, CSV_BYTES = 1_000_000, 200_000_000
_NO_CSV = Notice(
    code="no_csv",
    message=f"The job has no predictions.csv, which may have up to {CSV_ROWS:,} rows and "
    f"{CSV_BYTES // 10**6} MB. Use predictions.parquet, or write a CSV file of any size with "
    "`labelfront predict`.",
)
# Rows to score need no labels, so a file that has none at all is not warned of it.
_NO_LABELS = ("absent_labels", "unlabeled_rows", "missing_labels")


@dataclass(frozen=True)
class Scoring:
    job_id: str
    model_job: str
    model: StoredModel
    labels_file: Stored  # that job's labels.csv, beside its model
    split: SplitSpec | None  # that job's
    training: StoredDataset | None  # None once it has been deleted
    dataset: StoredDataset  # read the way the training data was
    upload: Upload
    top_k: int | None
    notices: Sequence[Notice]
    kept: Store  # for the runs of blocks. It outlasts an attempt, and the caller removes it
    file_name: str | None = None  # the dataset's upload's


def score_dataset(
    executor: Executor,
    scoring: Scoring,
    out: Store,
    scratch: Store,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Published:
    """`progress` is told how many of how many rows are stored."""
    job = executor.run(Task("Planning the scoring", partial(_plan, scoring, out, scratch)))
    tasks = [Task("Scoring rows", partial(job.score, blocks)) for blocks in job.scorer.runs]
    done = 0
    with closing(executor.completed(tasks)) as completed:
        for index, _ in completed:
            progress(done := done + job.rows[index], sum(job.rows))
    last: list[Task[Any]] = [
        Task("Writing the report", job.summarise),
        Task("Writing predictions.csv", job.write_csv),
        Task("Writing predictions.parquet", partial(job.scorer.write_predictions, out)),
        Task("Writing review.csv", job.write_review),
        Task("Writing drift.json", job.write_drift),
    ]
    published, csv, *stored = executor.map(last)
    if csv is None:
        published = replace(published, notices=[*published.notices, _NO_CSV])
    return cast(Published, published).adding(filter(None, [csv, *stored]))


def _plan(scoring: Scoring, out: Store, scratch: Store) -> "_Job":
    model, info = scoring.model.load(), scoring.dataset.info
    if scoring.training:
        # These are made here only for a model of an earlier release, or if they are damaged.
        folder = scoring.model.store
        profiling = Profiling(scoring.training, profile_in(folder), scratch)
        for blocks in (unprofiled := profiling.runs()):
            profiling.count(model.preprocessor, blocks)
        profiling.join(unprofiled)
        if not hashes_in(folder).is_whole():
            write_hashes(folder, scoring.training, model.preprocessor.input_schema)
    count, runs = len(model.labels), block_runs(len(info.block_rows))
    full = keeps_all_scores(info.rows, count) and count <= WIDE_LABELS
    layout = PredictionColumns(full, probabilities=True, top_k=scoring.top_k)
    group = group_column(model.schema, scoring.split)
    scorer = DatasetScorer(scoring.dataset, runs, layout, group, scoring.kept, "parquet")
    rows = [sum(info.block_rows[blocks.start : blocks.stop]) for blocks in runs]
    return _Job(scoring, scorer, rows, out, scratch)


class _Findings:
    """What drift and the review need of a run of blocks."""

    def __init__(self, model: Model, labels: LabelCounts, dataset: StoredDataset) -> None:
        self._preprocessor, self._labels = model.preprocessor, labels
        # Where no label is unknown, a review can only check those that are given.
        self._any_row = not any(dataset.info.label_missing)
        self._profiles: list[drift.Profile] = []
        self._candidates: list[Candidates] = []
        self._predicted = np.zeros(len(labels.names), np.int64)

    def add(self, scored: Scored) -> None:
        self._profiles.append(drift.Profile.of(self._preprocessor, scored.block, new=True))
        chosen, linear = scored.unlabelled | self._any_row, self._preprocessor.spans["linear"]
        np.add.at(self._predicted, scored.ranked.labels[scored.ranked.scores > 0], 1)
        if not len(scored.ranked.labels):  # Every label is banned, so no row is worth a review.
            rows = scored.block.rows
            blank = Ranked(np.arange(rows + 1), np.zeros(rows, int), *np.zeros((2, rows), "f4"))
            scored, chosen = replace(scored, ranked=blank), np.zeros(rows, bool)
        self._candidates.append(Candidates.of(scored, chosen, self._labels, linear))

    def to_bytes(self) -> bytes:
        parts = {
            "profile": drift.Profile.merged(self._profiles).to_bytes(),
            "review": Candidates.merged(self._candidates, self._labels.positives).to_bytes(),
        }
        return pack(parts, {"predicted": self._predicted})


@dataclass(frozen=True)
class _Job:
    """The steps of a scoring job. Each public method is a task."""

    scoring: Scoring
    scorer: DatasetScorer
    rows: list[int]  # of each of the scorer's runs
    out: Store
    scratch: Store

    def score(self, blocks: range) -> None:
        if not self.scorer.is_scored(blocks):
            model, labels = self.scoring.model, self._labels[0]
            findings = _Findings(model.load(), labels, self.scoring.dataset)
            self.scorer.score(model, labels, blocks, findings)

    def write_csv(self) -> Stored | None:
        """The rows of the Parquet file, unless they are too many for a spreadsheet."""
        if sum(self.rows) > CSV_ROWS:
            return None
        labels = self._labels[0].names
        with TemporaryDirectory() as folder:
            with (path := Path(folder, "predictions.csv")).open("wb") as file:

                def chunks() -> Iterator[Predictions]:
                    for table in self.scorer.tables():
                        checkpoint()
                        if file.tell() > CSV_BYTES:
                            return
                        yield Predictions.from_table(table, len(labels))

                write_csv(file, labels, chunks())
            return files.upload(self.out, path) if path.stat().st_size <= CSV_BYTES else None

    def write_review(self) -> Stored:
        labels = self._labels[0]
        best = Candidates.merged(
            map(Candidates.from_bytes, self._parts("review")), labels.positives
        )
        dataset = self.scoring.dataset
        write = partial(
            best.write_csv,
            names=labels.names,
            titles=labels.titles,
            places=places(dataset, [self.scoring.file_name], best.rows.tolist()),
            text_columns=dataset.info.reading.names("text"),
        )
        return files.make(self.out, "review.csv", write)

    def write_drift(self) -> Stored:
        new = drift.Profile.merged(map(drift.Profile.from_bytes, self._parts("profile")))
        predicted = sum(unpack(run)[1]["predicted"] for run in self.scorer.recorded("collected"))
        preprocessor, (labels, yes, held_out) = self.scoring.model.load().preprocessor, self._labels
        rows = self.scoring.dataset.info.rows
        document: dict[str, Any] = {
            "format_version": 2,
            "columns": drift.drift_columns(preprocessor, self._training_profile(), new),
            "label_count": len(labels.names),
            "labels": drift.drift_labels(labels.names, yes, held_out, np.asarray(predicted), rows),
        }
        for label in document["labels"] if labels.titles else ():
            label["title"] = labels.titles.get(label["name"])
        text = json.dumps(document, indent=1) + "\n"
        return files.make(self.out, "drift.json", lambda path: path.write_text(text))

    def summarise(self) -> Published:
        scoring, labels, recipe = self.scoring, self._labels[0], ReproductionScript()
        if not scoring.dataset.has_labels:
            notices = [notice for notice in scoring.notices if notice.code not in _NO_LABELS]
            return Published([], {"test": None}, notices, [])
        with suppress(Damaged):  # A job of an earlier release may have no record yet.
            record = Record.from_bytes(Output(scoring.model.store, "record").read())
            recipe.repeat(scoring.model_job, record.recipe)
        recipe.score(scoring.model_job, scoring.upload, scoring.top_k)
        sizes = counted(len(labels.names), "label"), counted(scoring.dataset.info.rows, "row")
        subject = Subject(
            title=scoring.upload.file or scoring.job_id,
            outline=[f"Scored by {scoring.model_job}", *sizes],
            facts={"Job": scoring.job_id, "Model SHA-256": scoring.model.file.sha256},
            recipe=recipe.text(),
        )
        test = self.scorer.evaluation()
        notices = [*scoring.notices, *duplicate_notices(test, "scored")]
        return summarise(subject, labels, {"test": test}, notices, self.out, self.scratch)

    @property
    def _labels(self) -> tuple[LabelCounts, Array, Array]:
        file, model = self.scoring.labels_file, self.scoring.model

        def read() -> tuple[LabelCounts, Array, Array]:
            loaded = model.load()
            content = b"".join(file.chunks(model.store))
            labels, yes, held_out = read_labels(content, loaded.labels, loaded.titles)
            return replace(labels, banned=loaded.decisions.is_banned), yes, held_out

        return cached(("labels", file.sha256, model.file.sha256), read)

    def _training_profile(self) -> drift.Profile | None:
        try:
            return drift.Profile.from_bytes(profile_in(self.scoring.model.store).read())
        except Damaged:
            return None

    def _parts(self, name: str) -> Iterator[bytes]:
        return (unpack(run)[0][name] for run in self.scorer.recorded("collected"))
