"""The stage `decide`: from the labels' raw held-out scores to the table of the job's decisions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from labelfront.decisions.classes import fit_fold
from labelfront.decisions.table import Table
from labelfront.stages import keys
from labelfront.stages.gather import gather, trained_table, write_remarks
from labelfront.stages.job import StoredJob
from labelfront.stages.record import Record
from labelfront.stages.tasks import Executor, Held
from labelfront_runtime.arrays import Array

_BYTES_PER_SCORE = 24

Weighed = tuple[Sequence[float], Array]  # a fold's temperature and offsets


class Plan(NamedTuple):
    """All that the runner knows of a job's record."""

    label_runs: int
    row_runs: int
    sections: int  # of the model
    class_fits: int  # how many times class offsets are fitted: for each fold, and for the model
    key_runs: int
    features: int  # of the model
    memory: int  # of a task

    @classmethod
    def of(cls, record: Record, features: int) -> Self:
        grid, setting = record.grid, record.setting
        class_fits = setting.split.heldout_folds.fits if setting.exclusive else 0
        scores = grid.labels * len(grid.rows_of(0)) if grid.dense else 0
        memory = _BYTES_PER_SCORE * scores * (2 if record.key_runs else 1)
        runs = grid.label_runs, grid.row_runs, len(grid.sections)
        return cls(*runs, class_fits, record.key_runs, features, memory)


def gather_all(executor: Executor, job: StoredJob, plan: Plan) -> None:
    task, runs = job.tasks(executor, plan.memory), range(plan.label_runs)
    executor.map(task("Gathering labels", gather, run, plan.features) for run in runs)


def decide(executor: Executor, job: StoredJob, plan: Plan, table: Table | None = None) -> None:
    """Store the job's table. It is the one that training leaves, unless another is given."""
    task = job.tasks(executor, plan.memory)
    if table is None:
        gather_all(executor, job, plan)
    draft = None if table is None else executor.put(table)
    folds = range(plan.class_fits)
    fitted = executor.hold(task("Weighing the classes", _weigh, draft, fold) for fold in folds)
    executor.run(task("Deciding", _store, draft, fitted))
    executor.map(task("Learning from keys", keys.learn, run) for run in range(plan.key_runs))


def _weigh(job: StoredJob, draft: Held[Table] | None, fold: int) -> Weighed:
    table = draft.get() if draft else trained_table(job)
    return fit_fold(table, fold, job.held_out(None, table))


def _store(job: StoredJob, draft: Held[Table] | None, fitted: Sequence[Held[Weighed]]) -> None:
    if not draft:
        write_remarks(job)
    table = draft.get() if draft else trained_table(job)
    if fitted:
        temperature, offsets = zip(*(fold.get() for fold in fitted), strict=True)
        table = replace(table, temperature=temperature, offsets=np.stack(offsets, axis=1))
    job.file("table").write(table.to_bytes())
