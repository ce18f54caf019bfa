"""The one pass over a job's label results, which cuts them into what the later tasks need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from labelfront.dataset.store import Store
from labelfront.learners.base import Predictor
from labelfront.learners.opposites import is_opposite
from labelfront.learners.result import LabelResult
from labelfront.model.pieces import write_piece
from labelfront.reports.artifacts import front_entry
from labelfront.reports.decisions import Rule, calibrations
from labelfront.reports.evaluation import BUCKETS, buckets_of
from labelfront.reports.heldout import Columns, HeldOut
from labelfront.reports.label_table import LabelCounts
from labelfront.reports.notices import LabelNotices
from labelfront.reports.run import Prepared, Run
from labelfront.stages import files
from labelfront.stages.files import Stored
from labelfront.stages.outputs import Output
from labelfront_runtime.arrays import Array

TASK_SCORES = 2**22  # rows × labels in one task
# Every run of labels leaves a tile for every run of rows. To keep those few, tasks grow up to here.
LARGEST_TASK, MANY_TASKS = 2**26, 32
TASK_LABELS = 2048
ROW_COST = 16  # in scores: ranking a row's labels
LISTED_COST = 64  # in scores: a row that shortlists may list
SAMPLED_ROWS, SAMPLED_SCORES = 2**17, 2**25  # that classes' offsets are fitted on


@dataclass(frozen=True)
class Grid:
    """How rows × labels is cut into tiles. It follows from the job, never from the workers."""

    labels: list[range]
    rows: list[range]
    rule: Rule
    shortlists: bool
    # How many decisions are fitted. Classes, and periods of time, have one for each held-out part
    # beside the model's.
    choices: int
    sampled: int  # of the buckets of rows, those that offsets are fitted on

    @classmethod
    def of(cls, run: Run[Prepared], results: Sequence[LabelResult]) -> Self:
        info, count = run.dataset.info, len(results)
        learnt = next((result for result in results if not result.constant), None)
        shortlists = learnt is not None and learnt.fit.shortlist is not None
        width = min(count, LISTED_COST) if shortlists else count
        # Two classes stay together, as one may be the other's opposite.
        runs = 1 if count <= 2 or shortlists else _tasks(info.rows * count)
        split = run.preparation.split
        rule = Rule.of(info, count, run.spec.params, run.wishes)
        share = min(SAMPLED_ROWS, SAMPLED_SCORES // width) / info.rows
        return cls(
            _cut(count, max(runs, -(-count // TASK_LABELS))),
            _cut(info.rows, _tasks(info.rows * (width + ROW_COST))),
            rule,
            shortlists,
            split.by_part.choices if rule.exclusive or split.forward else 1,
            min(int(np.ceil(share * BUCKETS)), BUCKETS),
        )

    @property
    def sharpens(self) -> bool:
        return self.shortlists and self.rule.exclusive and self.rule.complete

    @property
    def weighs(self) -> bool:
        """Whether the decisions are fitted on the sample of rows."""
        return self.rule.has_offsets or self.sharpens

    def rows_of(self, index: int | None) -> Array:
        """A run of rows, or with None the sample."""
        if index is not None:
            return np.arange(self.rows[index].start, self.rows[index].stop)
        return np.flatnonzero(buckets_of(np.arange(self.rows[-1].stop)) < self.sampled)


def _tasks(scores: int) -> int:
    return max(min(-(-scores // TASK_SCORES), MANY_TASKS), -(-scores // LARGEST_TASK))


def _cut(count: int, runs: int) -> list[range]:
    runs = min(runs, count)
    return [range(*ends) for ends in pairwise(place * count // runs for place in range(runs + 1))]


@dataclass(frozen=True)
class Gathered:
    """The little that is kept of some labels. Their weights and scores are in the scratch store."""

    labels: LabelCounts
    calibration: Array  # labels × choices × 2
    notices: LabelNotices
    pieces: list[Stored]  # of the model
    fronts: list[Output]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        notices = LabelNotices()
        for part in parts:
            notices.extend(part.notices)
        return cls(
            LabelCounts.joined([part.labels for part in parts]),
            np.concatenate([part.calibration for part in parts]),
            notices,
            [piece for part in parts for piece in part.pieces],
            [fronts for part in parts for fronts in part.fronts],
        )


def gather(
    run: Run[Prepared], grid: Grid, index: int, results: Sequence[LabelResult], scratch: Store
) -> Gathered:
    """`results` are those of the grid's run of labels `index`."""
    names, counts, calibration, fronts = [], [], [], []
    columns, notices, views = Columns(), LabelNotices(), {}
    parts = run.preparation.split.by_part if grid.choices > 1 else None

    def predictors() -> Iterator[tuple[str, Predictor | None]]:
        for result in results:
            names.append(result.name)
            counts.append((len(result.label.positives), result.label.negatives))
            calibration.append(calibrations(result, parts) if parts else [result.calibration])
            columns.add(result)
            notices.add(result)
            if "views" in result.fit.details:
                views[result.name] = result.fit.details["views"]
            if "front" in result.fit.details:
                fronts.append(front_entry(result))
            yield result.name, None if is_opposite(result) else result.fit.predictor

    features = run.preparation.preprocessor.features
    write = partial(write_piece, labels=predictors(), features=features)
    piece = files.make(scratch, f"piece-{index}", write)
    choices = [*range(len(grid.rows)), *[None] * grid.weighs]
    for rows, tile in zip(choices, columns.tiles(map(grid.rows_of, choices)), strict=True):
        _tile(scratch, index, rows).write(tile)
    stored = [Output(scratch, f"fronts-{index}")] if fronts else []
    for output in stored:
        output.write(b",\n".join(fronts))
    positives, negatives = np.array(counts).T
    labels = LabelCounts(names, positives, negatives, views)
    return Gathered(labels, np.array(calibration), notices, [piece], stored)


def held_out(run: Run[Prepared], grid: Grid, index: int | None, scratch: Store) -> HeldOut:
    """A run of rows, or with None the sample, with the scores of all labels."""
    rows = grid.rows_of(index)
    tiles = (_tile(scratch, labels, index).read() for labels in range(len(grid.labels)))
    listed = run.preparation.split.holdout[rows] if grid.shortlists else None
    return HeldOut.of(rows, tiles, listed, np.isin(rows, run.preparation.labels[1]))


def _tile(scratch: Store, labels: int, rows: int | None) -> Output:
    return Output(scratch, f"tile-{labels}-{'sample' if rows is None else rows}")
