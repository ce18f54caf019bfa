"""A job that is made of another, with a new table of decisions over the same results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.stored import StoredDataset
from labelfront.decisions.table import MODEL
from labelfront.decisions.targets import with_results, with_targets
from labelfront.model.writing import with_decisions
from labelfront.reports.recipe import Step, with_step
from labelfront.reports.stored_scores import ValidationScores
from labelfront.selection.params import Target
from labelfront.stages.decide import Plan, decide, gather_all
from labelfront.stages.gather import trained_table
from labelfront.stages.job import StoredJob
from labelfront.stages.keys import decisions_of
from labelfront.stages.listed_scores import ListedScores, floors_of
from labelfront.stages.profile import profile_in
from labelfront.stages.publish import Inputs, join_model, laying_out, publish, scorer_of
from labelfront.stages.score import hashes_in
from labelfront.stages.summary import Published
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import FORMAT_VERSION, ModelFile

_NO_TEST = Notice(
    code="test_deleted",
    message="The job's test data has been deleted, so this model has no test metrics.",
)


@dataclass(frozen=True)
class Change:
    """What the user asked for, by label: thresholds, or other members of fronts."""

    targets: Mapping[str, Target] | None = None
    members: Mapping[str, int] | None = None

    @property
    def step(self) -> Step:
        if self.members:
            return "reselect", dict(self.members)
        return "thresholds", {name: each.asked for name, each in (self.targets or {}).items()}


@dataclass(frozen=True)
class Parent:
    job: StoredJob
    model: ModelFile
    validation: ValidationScores
    rows: Iterable[RawBlock]  # the training data, which only new support vectors need
    test: Callable[[], StoredDataset | None] | None  # It gives None once the data is deleted.


def derive(parent: Parent, job: StoredJob, change: Change) -> Published:
    """Make a derived job in this process.

    The job's `results` have the members that it is to use.
    """
    # The table is read through a copy of the parent, so that only one stays in memory.
    executor, table = LocalExecutor(), replace(parent.job).table
    if change.targets:  # First, since it may be refused.
        table = with_targets(table, job.results, change.targets)
    record = replace(parent.job.record, recipe=with_step(parent.job.record.recipe, change.step))
    job.file("record").write(record.to_bytes())
    _inherit(parent.job, job)
    plan = Plan.of(record, parent.model.preprocessor.features)
    # The model of an earlier format has its thresholds within its weights.
    same_scorers = parent.model.version == FORMAT_VERSION and not change.members
    if record.grid.dense or not same_scorers:
        gather_all(executor, job, plan)
    if change.members:
        moved = np.isin(table.names, list(change.members))
        labels = np.flatnonzero(moved | (table.opposite & moved.any())).tolist()
        table = with_results(table.with_rows(labels, trained_table(job)), job.results, labels)
        table = replace(table, members={**table.members, **change.members})
    decide(executor, job, plan, table)
    del table

    def write_model(job: StoredJob, path: Path) -> None:
        if same_scorers:
            with_decisions(path, parent.model, decisions_of(job))
        else:
            join_model(job, path, parent.model.preprocessor, parent.rows, parent.model)

    test = parent.test() if parent.test else None
    notices: Sequence[Notice] = [_NO_TEST] if parent.test and not test else []
    if (
        test
        and same_scorers
        # Under other bans, other labels are among a row's best.
        and np.array_equal(job.table.banned, parent.model.decisions.is_banned)
        and (job.table.thresholds[:, MODEL] >= floors_of(parent.model.decisions)).all()
    ):
        ListedScores(job.folder).inherit(ListedScores(parent.job.folder), len(test.blocks))
    ids, scorer = parent.validation.id_columns, scorer_of(job, test) if test else None
    inputs = Inputs(write_model, ids, scorer, job.scratch, notices)
    first = [] if same_scorers else laying_out(job.tasks(executor), plan)
    return publish(executor, job, plan, inputs, first)


def _inherit(parent: StoredJob, job: StoredJob) -> None:
    job.file("remarks").write(parent.file("remarks").read())
    for output in (profile_in, hashes_in):
        with suppress(Damaged):  # An earlier release kept none.
            output(job.folder).write(output(parent.folder).read())
    for labels in range(0 if job.record.grid.dense else job.record.grid.label_runs):
        for rows in job.row_runs():
            job.tile(labels, rows).write(parent.tile(labels, rows).read())
