"""A scoring job: a finished job's model on another dataset.

Each run of blocks leaves its rows and a small record, which a later attempt finds and keeps. The
artifacts are joined from those side by side.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.reports import drift
from labelfront.reports.evaluation import Evaluation, Total
from labelfront.reports.label_table import LabelCounts, read_labels
from labelfront.reports.predictions import BlockScorer, Layout, group_column
from labelfront.reports.ranking import keeps_all_scores
from labelfront.reports.recipe import Recipe, Upload
from labelfront.reports.report import Subject
from labelfront.reports.review import Candidates
from labelfront.reports.validation import WIDE_LABELS
from labelfront.selection.params import SplitSpec
from labelfront.stages import files
from labelfront.stages.encoders import block_vectors
from labelfront.stages.files import Stored
from labelfront.stages.outputs import Output
from labelfront.stages.profile import Profiling, profile_in
from labelfront.stages.score import StoredModel, block_runs
from labelfront.stages.summary import Published, summarise
from labelfront.stages.tasks import Executor, Task, cached
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted
from labelfront_runtime.tables import write_tables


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


class _Plan(NamedTuple):
    runs: list[range]
    rows: list[int]  # of each run
    training_runs: list[range]  # none where their profile is stored, or cannot be made
    labelled: bool


def score_dataset(
    executor: Executor,
    scoring: Scoring,
    out: Store,
    scratch: Store,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Published:
    """`progress` is told how many of how many rows are stored."""
    job = _Job(scoring, out, scratch)
    plan = executor.run(Task("Planning the scoring", job.plan))
    job = replace(job, runs=plan.runs)
    tasks = [Task("Scoring rows", partial(job.score, blocks)) for blocks in plan.runs]
    tasks += [Task("Profiling training rows", partial(job.profile, b)) for b in plan.training_runs]
    done = 0
    with closing(executor.completed(tasks)) as completed:
        for place, _ in completed:
            if place < len(plan.rows):
                progress(done := done + plan.rows[place], sum(plan.rows))
    last: list[Task[Any]] = [
        Task("Writing predictions.parquet", job.write_predictions),
        Task("Writing review.csv", job.write_review),
        Task("Writing drift.json", partial(job.write_drift, plan.training_runs)),
    ]
    stored = executor.map([*last, *[Task("Writing the report", job.summarise)] * plan.labelled])
    unlabelled = Published([], {"test": None}, list(scoring.notices), [])
    published: Published = stored.pop() if plan.labelled else unlabelled
    return published.adding(stored)


@dataclass(frozen=True)
class _Job:
    """Its public methods are tasks."""

    scoring: Scoring
    out: Store
    scratch: Store
    runs: Sequence[range] = ()

    def plan(self) -> _Plan:
        dataset, sizes = self.scoring.dataset, self.scoring.dataset.info.block_rows
        runs = block_runs(len(sizes))
        training_runs = self._profiling.runs() if self.scoring.training else []
        rows = [sum(sizes[blocks.start : blocks.stop]) for blocks in runs]
        return _Plan(runs, rows, training_runs, dataset.has_labels)

    def score(self, blocks: range) -> None:
        with suppress(Damaged):
            for _ in self._rows(blocks).chunks(self.scoring.kept):
                pass
            return
        scoring, model, labels = self.scoring, self.scoring.model.load(), self._labels[0]
        info, count = scoring.dataset.info, len(labels.names)
        full = keeps_all_scores(info.rows, count) and count <= WIDE_LABELS
        layout = Layout(full, probabilities=True, top_k=scoring.top_k)
        group = group_column(model.schema, scoring.split)
        scorer = BlockScorer(model, scoring.dataset, layout, labels.weights, group)
        # Where no label is unknown, a review can only check those that are given.
        any_row = not any(info.label_missing)
        linear = model.preprocessor.spans["linear"]
        total, profiles, candidates, predicted = Total(), [], [], np.zeros(count, np.int64)

        def tables() -> Iterator[Any]:
            vectors = partial(block_vectors, scoring.dataset, views=model.preprocessor)
            for scored in (own for index in blocks for own in scorer.score(index, vectors(index))):
                total.add(scored.evaluation)
                profiles.append(drift.Profile.of(model.preprocessor, scored.block))
                chosen = scored.unlabelled | any_row
                candidates.append(Candidates.of(scored, chosen, labels, linear))
                np.add.at(predicted, scored.ranked.labels[scored.ranked.scores > 0], 1)
                yield scored.predictions.table(model.labels)

        rows = files.make(scoring.kept, f"rows-{blocks.start}", partial(_write_stream, tables()))
        parts = {
            "evaluation": total.evaluation().to_bytes(),
            "profile": drift.Profile.merged(profiles).to_bytes(),
            "review": Candidates.merged(candidates, labels.positives).to_bytes(),
        }
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in parts.items()}
        self._record(blocks).write(pack(rows, arrays | {"predicted": predicted}))

    def profile(self, blocks: range) -> None:
        self._profiling.count(self.scoring.model.load().preprocessor, blocks)

    def write_predictions(self) -> Stored:
        def tables() -> Iterator[Any]:
            for blocks in self.runs:
                with TemporaryDirectory() as folder:
                    path = self._rows(blocks).fetch(self.scoring.kept, Path(folder))
                    with pa.ipc.open_stream(pa.memory_map(str(path))) as stream:
                        yield from (pa.table(batch) for batch in stream)

        def write(path: Path) -> None:
            with path.open("wb") as file:
                write_tables(file, tables())

        return files.make(self.out, "predictions.parquet", write)

    def write_review(self) -> Stored:
        labels = self._labels[0]
        best = Candidates.merged(
            map(Candidates.from_bytes, self._parts("review")), labels.positives
        )
        return files.make(self.out, "review.csv", partial(best.write_csv, names=labels.names))

    def write_drift(self, training_runs: Sequence[range]) -> Stored:
        if training_runs:
            self._profiling.join(training_runs)
        new = drift.Profile.merged(map(drift.Profile.from_bytes, self._parts("profile")))
        predicted = sum(unpack(self._record(blocks).read())[1]["predicted"] for blocks in self.runs)
        preprocessor, (labels, yes, held_out) = self.scoring.model.load().preprocessor, self._labels
        rows = self.scoring.dataset.info.rows
        document = {
            "format_version": 2,
            "columns": drift.drift_columns(preprocessor, self._training_profile(), new),
            "labels": drift.drift_labels(labels.names, yes, held_out, np.asarray(predicted), rows),
        }
        text = json.dumps(document, indent=1) + "\n"
        return files.make(self.out, "drift.json", lambda path: path.write_text(text))

    def summarise(self) -> Published:
        scoring, labels, recipe = self.scoring, self._labels[0], Recipe()
        recipe.score(scoring.model_job, scoring.upload, scoring.top_k)
        sizes = counted(len(labels.names), "label"), counted(scoring.dataset.info.rows, "row")
        subject = Subject(
            title=scoring.upload.file or scoring.job_id,
            outline=[f"Scored by {scoring.model_job}", *sizes],
            facts={"Job": scoring.job_id, "Model SHA-256": scoring.model.file.sha256},
            recipe=recipe.text(),
        )
        test = Evaluation.merged(map(Evaluation.from_bytes, self._parts("evaluation")))
        notices = list(scoring.notices)
        return summarise(subject, labels, {"test": test}, notices, self.out, self.scratch)

    @property
    def _labels(self) -> tuple[LabelCounts, Array, Array]:
        file, model = self.scoring.labels_file, self.scoring.model

        def read() -> tuple[LabelCounts, Array, Array]:
            return read_labels(b"".join(file.chunks(model.store)), model.load().labels)

        return cached(("labels", file.sha256), read)

    @property
    def _profiling(self) -> Profiling:
        """For a model whose profile is damaged, or of release 0.1.0, which kept none."""
        assert self.scoring.training
        return Profiling(self.scoring.training, profile_in(self.scoring.model.store), self.scratch)

    def _training_profile(self) -> drift.Profile | None:
        try:
            return drift.Profile.from_bytes(profile_in(self.scoring.model.store).read())
        except Damaged:
            return None

    def _record(self, blocks: range) -> Output:
        """Named after its rows, in case another release cuts them into other blocks."""
        sizes = self.scoring.dataset.info.block_rows
        first, stop = sum(sizes[: blocks.start]), sum(sizes[: blocks.stop])
        return Output(self.scoring.kept, f"record-{first}-{stop}")

    def _rows(self, blocks: range) -> Stored:
        return Stored(*unpack(self._record(blocks).read())[0])

    def _parts(self, name: str) -> Iterator[bytes]:
        return (unpack(self._record(blocks).read())[1][name].tobytes() for blocks in self.runs)


def _write_stream(tables: Iterator[Any], path: Path) -> None:
    first = next(tables)
    with pa.ipc.new_stream(str(path), first.schema) as stream:
        stream.write_table(first)
        for table in tables:
            stream.write_table(table)
