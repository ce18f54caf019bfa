"""A job whose labels are trained, and the files that its later stages pass on.

In the job's folder, beside its artifacts, stay:

- `record`: what it keeps of its training;
- `remarks`: each label's shares of the views, and the learner's warnings;
- `table`: its decisions;
- `tile-*`: its held-out scores by row, if the labels list few. Others are gathered again on need.

On a base, these are about the labels that the job trained. `cohorts.py` adds the others.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from labelfront.dataset.store import Store
from labelfront.decisions.notices import notices
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.table import Table
from labelfront.learners.in_use import InUse
from labelfront.reports.label_table import LabelCounts
from labelfront.stages.outputs import Output
from labelfront.stages.record import Record
from labelfront.stages.remarks import Remarks
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.task_cache import cached
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

T = TypeVar("T")


@dataclass(frozen=True)
class StoredJob:
    """It is small, and reads its files within tasks, once they have been written."""

    id: str
    results: InUse
    folder: Store
    scratch: Store
    storage: Store | None = None  # which has the results of labels that were kept from a base

    def with_results(self, results: InUse) -> "StoredJob":
        """A copy that keeps what has been read."""
        job = copy(self)
        vars(job)["results"] = results
        return job

    def file(self, name: str) -> Output:
        return Output(self.folder, name)

    @cached_property
    def record(self) -> Record:
        return Record.from_bytes(self.file("record").read())

    @cached_property
    def table(self) -> Table:
        return Table.from_bytes(self.file("table").read(), self.record.setting)

    @property
    def members(self) -> dict[str, int]:
        """The table's, at a small part of the cost."""
        return Table.members_in(self.file("table").read())

    @cached_property
    def remarks(self) -> Remarks:
        return Remarks.from_bytes(self.file("remarks").read())

    @cached_property
    def counts(self) -> LabelCounts:
        """They lack the titles, which only the last task needs."""
        table, remarks = self.table, self.remarks
        names, by_name = table.names.tolist(), (table.positives == 0) & ~table.constant
        counts = table.positives, table.negatives
        views = remarks.views, remarks.indices
        return LabelCounts(names, *counts, *views, by_name=by_name, banned=table.banned)

    def notices_of(self, label: int) -> list[Notice]:
        """The learner's and the table's warnings about one label."""
        return [notice for notice, labels in self.noticed().items() if label in labels]

    def noticed(self) -> dict[Notice, Array]:
        """The labels that each of the learner's and the table's warnings concerns."""
        return self.remarks.notices() | notices(self.table)

    def row_runs(self) -> list[int | None]:
        """The runs of rows that have tiles.

        None stands for the sample that class offsets are fitted on.
        """
        runs: list[int | None] = list(range(self.record.grid.row_runs))
        return [*runs, None] if self.record.setting.exclusive else runs

    def tile(self, labels: int, rows: int | None) -> Output:
        store = self.scratch if self.record.grid.dense else self.folder
        return Output(store, f"tile-{labels}-{'sample' if rows is None else rows}")

    def held_out(self, run: int | None, draft: Table | None = None) -> HeldOutRows:
        """A run of rows, with the scores of all labels. A `draft` stands in for the table."""
        record, rows = self.record, self.record.grid.rows_of(run)
        tiles = (self.tile(labels, run).read() for labels in range(record.grid.label_runs))
        held_out, unlabelled = record.setting.held_out[rows], np.isin(rows, record.unlabelled)
        table = self.table if draft is None else draft
        constant = np.flatnonzero(table.constant)
        return HeldOutRows.of(rows, tiles, held_out, unlabelled, table.floors, constant)

    def tasks(self, executor: Executor, memory: int = 0) -> "Tasks":
        return Tasks(executor.put(self), memory)


@dataclass(frozen=True)
class Tasks:
    """Makes tasks of functions that take the job first. A worker opens it once for them all."""

    job: Held[StoredJob]
    memory: int

    def __call__(self, title: str, function: Callable[..., T], *arguments: Any) -> Task[T]:
        return Task(title, partial(_call, function, self.job, *arguments), self.memory)


def _call(function: Callable[..., T], job: Held[StoredJob], *arguments: Any) -> T:
    return function(cached(job, job.get), *arguments)
