"""New thresholds for a job on a base. Each cohort's are set on the rows that it held out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from labelfront.decisions.table import Table
from labelfront.decisions.targets import OTHERS, TargetUnmet, indices_among, with_targets
from labelfront.selection.params import Target
from labelfront.stages.base import judge_kept
from labelfront.stages.cohorts import (
    Cohort,
    all_counts,
    cohorts_of,
    copy_counts,
    copy_scores,
    kept_cohort,
)
from labelfront.stages.job import StoredJob


def tables_with(job: StoredJob, targets: Mapping[str, Target]) -> list[Table | None]:
    """`with_targets` for each of the job's cohorts, or None for one that no target concerns."""
    asked, tables = dict(targets), []
    others = asked.pop(OTHERS, None)
    labels = indices_among(all_counts(job).names, list(asked))
    refusals: list[TargetUnmet | None] = []
    for stored, indices in cohorts_of(job):
        is_named = np.isin(indices, labels)
        named = {name: asked[name] for name in stored.table.names[is_named]}
        table, rest = None, (indices >= 0) & ~is_named
        if others and rest.any():
            try:
                table = with_targets(stored.table, stored.results, named | {OTHERS: others})
                refusals.append(None)
            except TargetUnmet as error:  # Another cohort's labels may be able to take it.
                refusals.append(error)
                table = with_targets(stored.table, stored.results, named)
                table.target_skipped[rest] = ~table.constant[rest]
        elif named:
            table = with_targets(stored.table, stored.results, named)
        tables.append(table)
    if refusals and None not in refusals:
        raise refusals[0]  # type: ignore[misc]
    return tables


def copy_kept(
    parent: StoredJob, job: StoredJob, tables: Sequence[Table | None], features: int
) -> Iterator[Cohort]:
    """Give the job its parent's kept cohorts, with these tables. Yields those that have changed."""
    job.file("cohorts").write(parent.file("cohorts").read())
    for number, (source, indices) in enumerate(cohorts_of(parent)[:-1]):
        copy = kept_cohort(job, number, source)
        copy.file("record").write(source.file("record").read())
        copy_scores(source, copy)
        if (table := tables[number]) is None:
            copy.file("table").write(source.file("table").read())
            copy_counts(source, copy)
        else:
            judge_kept(copy, table, features)
            yield Cohort(copy, indices)
