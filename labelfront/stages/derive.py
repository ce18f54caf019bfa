"""A job that is made of another, with a new table of decisions over the same results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.stored import StoredDataset
from labelfront.decisions.table import Table
from labelfront.decisions.targets import with_results, with_targets
from labelfront.model.splicing import splice, spliced_decisions
from labelfront.model.writing import with_decisions
from labelfront.reports.recipe import Step, with_step
from labelfront.reports.stored_scores import ValidationScores
from labelfront.selection.params import Target
from labelfront.stages.base import tuning_hashes_in
from labelfront.stages.cohorts import cohorts_of, copy_scores
from labelfront.stages.decide import Plan, decide, gather_all
from labelfront.stages.gather import trained_table
from labelfront.stages.job import StoredJob
from labelfront.stages.kept_targets import copy_kept, tables_with
from labelfront.stages.keys import decisions_of
from labelfront.stages.listed_scores import ListedScores, floors_of
from labelfront.stages.profile import profile_in
from labelfront.stages.publish import (
    Inputs,
    join_model,
    laying_out,
    publish,
    scorer_of,
    trained_model,
)
from labelfront.stages.score import hashes_in
from labelfront.stages.summary import Published
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.block import RawBlock
from labelfront_runtime.decisions import Decisions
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
    kept: list[Table | None] = []
    # Targets come first, since they may be refused.
    if parent.job.record.base:
        *kept, own = tables_with(parent.job, change.targets or {})
        table = table if own is None else own
    elif change.targets:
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
    model, earlier = parent.model, parent.model.decisions
    decisions = _with_kept(parent, job, kept) if record.base else decisions_of(job)

    def write_model(job: StoredJob, path: Path) -> None:
        if same_scorers:
            with_decisions(path, model, decisions)
        elif not record.base:
            join_model(job, path, model.preprocessor, parent.rows, model)
        else:
            with trained_model(job, model.preprocessor, parent.rows) as trained:
                indices = cohorts_of(job)[-1].indices
                splice(path, model, trained, indices, model.preprocessor, decisions, model.job)

    test = parent.test() if parent.test else None
    notices: Sequence[Notice] = [_NO_TEST] if parent.test and not test else []
    if (
        test
        and same_scorers
        # Under other bans, other labels are among a row's best.
        and np.array_equal(decisions.is_banned, earlier.is_banned)
        and (decisions.thresholds >= floors_of(earlier)).all()
    ):
        ListedScores(job.folder).inherit(ListedScores(parent.job.folder), len(test.blocks))
    ids, scorer = parent.validation.id_columns, scorer_of(job, test) if test else None
    inputs = Inputs(write_model, ids, scorer, job.scratch, notices)
    first = [] if same_scorers else laying_out(job.tasks(executor), plan)
    return publish(executor, job, plan, inputs, first)


def _with_kept(parent: Parent, job: StoredJob, tables: Sequence[Table | None]) -> Decisions:
    """Store the cohorts that a job on a base has kept, and give the decisions of all its labels."""
    decisions = parent.model.decisions
    changed = list(copy_kept(parent.job, job, tables, parent.model.preprocessor.features))
    for cohort in [*changed, cohorts_of(job)[-1]]:
        decisions = spliced_decisions(decisions, decisions_of(cohort.job), cohort.indices)
    return decisions


def _inherit(parent: StoredJob, job: StoredJob) -> None:
    copy_scores(parent, job)
    for output in (profile_in, hashes_in, tuning_hashes_in):
        with suppress(Damaged):  # Not every job has them.
            output(job.folder).write(output(parent.folder).read())
