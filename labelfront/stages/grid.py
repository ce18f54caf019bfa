"""How rows × labels is cut into tiles, each of which one task can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from labelfront.learners.result import LabelResult
from labelfront.reports.evaluation import BUCKETS, buckets_of
from labelfront_runtime.arrays import Array
from labelfront_runtime.weights import SPARSE_VOTERS

TASK_SCORES = 2**22  # rows × labels in one task
# Every run of labels leaves a tile for every run of rows. To keep those few, tasks grow up to here.
LARGEST_TASK, MANY_TASKS = 2**26, 32
TASK_LABELS = 2048
# One task lays out the weights of this many labels, and gathers as many if they list few rows.
SECTION_LABELS = SPARSE_VOTERS
ROW_COST = 16  # Ranking a row's labels costs as much as this many scores.
LISTED_COST = 64  # Where labels list only a few rows, a row costs as much as this many scores.
SAMPLED_ROWS, SAMPLED_SCORES = 2**17, 2**25  # that classes' offsets are fitted on


@dataclass(frozen=True)
class Grid:
    """It follows from the job, and never from the workers."""

    rows: int
    labels: int
    row_runs: int
    label_runs: int
    dense: bool  # whether the labels list all held-out rows
    sampled: int  # of the buckets of rows, those that offsets are fitted on

    @classmethod
    def of(cls, results: Sequence[LabelResult], *, shortlists: bool = False) -> Self:
        early = (each for at in range(0, len(results), 64) for each in results[at : at + 64])
        first = next((result for result in early if not result.label.constant), results[0])
        rows, labels = first.label.rows, len(results)
        dense = first.fit.heldout.lists_all and not shortlists
        width = labels if dense else min(labels, LISTED_COST)
        # Two classes stay together, as one may be the other's opposite.
        label_runs = _tasks(rows * labels) if dense and labels > 2 else 1
        share = min(SAMPLED_ROWS, SAMPLED_SCORES // width) / rows
        return cls(
            rows,
            labels,
            min(_tasks(rows * (width + ROW_COST)), rows),
            min(max(label_runs, -(-labels // (TASK_LABELS if dense else SECTION_LABELS))), labels),
            dense,
            min(int(np.ceil(share * BUCKETS)), BUCKETS),
        )

    def labels_of(self, run: int) -> slice:
        return slice(*_ends(self.labels, self.label_runs)[run])

    @property
    def sections(self) -> list[range]:
        """The runs of labels in each section of the model."""
        runs = range(self.label_runs)
        step = max(1, SECTION_LABELS * len(runs) // self.labels)
        return [runs[first : first + step] for first in runs[::step]]

    def rows_of(self, run: int | None) -> Array:
        """A run of rows, or with None the sample."""
        if run is None:
            return np.flatnonzero(buckets_of(np.arange(self.rows)) < self.sampled)
        return np.arange(*_ends(self.rows, self.row_runs)[run])


def _tasks(scores: int) -> int:
    return max(min(-(-scores // TASK_SCORES), MANY_TASKS), -(-scores // LARGEST_TASK))


def _ends(count: int, runs: int) -> list[tuple[int, int]]:
    return list(pairwise(run * count // runs for run in range(runs + 1)))
