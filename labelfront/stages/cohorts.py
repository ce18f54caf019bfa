"""The labels of a job on a base, by the job that trained them.

Labels that were trained together are a cohort. They share training rows and a split, on which alone
they can be judged and given other thresholds. So the job's record and table are those of its own
cohort, and it has a copy of each earlier one's in a folder `kept-N`. The file `cohorts` says where
their results are, and where each one's labels stand in the model.

A job without a base is one cohort, so these functions serve every job.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.learners.in_use import InUse
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.label_table import LabelCounts, LabelResults
from labelfront.reports.summaries import Shared
from labelfront.stages.job import StoredJob
from labelfront.stages.parts import Results
from labelfront.stages.summary import stored_evaluation
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice


class Cohort(NamedTuple):
    job: StoredJob
    indices: Array  # each label's in the model, or -1 where a later job has trained it again

    @property
    def in_use(self) -> Array:
        return np.asarray(self.indices >= 0)


def cohorts_of(job: StoredJob) -> list[Cohort]:
    """The oldest first, and last the job's own."""
    return [*_kept(job), Cohort(job, _own_indices(job))]


def cohort_of(job: StoredJob, label: int) -> tuple[StoredJob, int]:
    """The cohort that has this label of the model, and the label's index there."""
    for cohort in cohorts_of(job):
        if len(found := np.flatnonzero(cohort.indices == label)):
            return cohort.job, int(found[0])
    raise IndexError(label)


def all_members(job: StoredJob) -> dict[str, int]:
    """The members of fronts that the user chose, in whichever job."""
    members = dict(job.results.members)
    for kept in _kept(job):
        chosen = kept.job.results.members
        if chosen:
            members |= {n: chosen[n] for n in kept.job.table.names[kept.in_use] if n in chosen}
    return members


def with_stored(job: StoredJob, results: Results) -> StoredJob:
    """The job with its own cohort's results, out of those of all its labels."""
    return _using(job, results.take(_own_indices(job)) if job.record.base else results)


def kept_cohort(job: StoredJob, number: int, earlier: StoredJob) -> StoredJob:
    """Where the job has its copy of an earlier cohort."""
    return replace(_within(job, number, earlier.id), results=earlier.results)


def write_cohorts(job: StoredJob, kept: Sequence[Cohort], indices: Array) -> None:
    """`indices` are those of the job's own labels."""
    document, arrays = [], {"indices": indices}
    for number, cohort in enumerate(kept):
        results = cast(Results, cohort.job.results.stored)
        document.append([cohort.job.id, list(results.parts)])
        arrays |= {f"indices.{number}": cohort.indices, f"locations.{number}": results.locations}
    job.file("cohorts").write(pack(document, arrays))


def copy_scores(source: StoredJob, target: StoredJob) -> None:
    """What no threshold has a part in: a cohort's remarks, and the tiles that it keeps."""
    target.file("remarks").write(source.file("remarks").read())
    for labels in range(0 if source.record.grid.dense else source.record.grid.label_runs):
        for rows in source.row_runs():
            target.tile(labels, rows).write(source.tile(labels, rows).read())


def copy_counts(source: StoredJob, target: StoredJob) -> bool:
    """Copy the counts of a cohort's held-out rows, if it has them. Release 0.1.0 kept none."""
    with suppress(Damaged):
        content = stored_evaluation(source.folder, "validation").read()
        stored_evaluation(target.folder, "validation").write(content)
        return True
    return False


def all_counts(job: StoredJob) -> LabelCounts:
    """`StoredJob.counts` for all of the model's labels."""
    if not job.record.base:
        return job.counts
    if "_all_counts" not in vars(job):
        cohorts = cohorts_of(job)
        parts = [cohort.job.counts for cohort in cohorts]
        fields = "positives", "negatives", "by_name", "banned"
        columns: dict[str, Any] = {
            n: _joined(cohorts, [getattr(part, n) for part in parts]) for n in fields
        }
        views = _shared(cohorts, [Shared(p.views, np.asarray(p.view_indices)) for p in parts])
        names = _joined(cohorts, [cohort.job.table.names for cohort in cohorts]).tolist()
        vars(job)["_all_counts"] = LabelCounts(
            names, views=views.values, view_indices=views.indices, **columns
        )
    return cast(LabelCounts, vars(job)["_all_counts"])


def all_notices(job: StoredJob) -> dict[Notice, list[str]]:
    """The names of the labels that each of the learners' and the tables' warnings concerns."""
    names: dict[Notice, list[str]] = {}
    for cohort in cohorts_of(job):
        for notice, labels in cohort.job.noticed().items():
            if len(labels := labels[cohort.in_use[labels]]):
                names.setdefault(notice, []).extend(cohort.job.table.names[labels].tolist())
    return names


def all_validation(job: StoredJob, own: Evaluation) -> LabelResults:
    """Each label's figures on the rows that its own cohort held out."""
    cohorts = cohorts_of(job)
    stored = (stored_evaluation(each.job.folder, "validation").read() for each in cohorts[:-1])
    parts = [*map(LabelResults, map(Evaluation.from_bytes, stored)), LabelResults(own)]

    def joined(column: Callable[[LabelResults], Array]) -> Array:
        return _joined(cohorts, list(map(column, parts)))

    whole = LabelResults(Evaluation.empty(1))
    whole.counts = joined(lambda part: part.counts.T).T
    whole.measured, whole.f1 = joined(lambda part: part.measured), joined(lambda part: part.f1)
    whole.shared = _shared(cohorts, [part.shared for part in parts])
    return whole


def _kept(job: StoredJob) -> list[Cohort]:
    if not job.record.base:
        return []
    if "_kept" not in vars(job):
        (document, arrays), kept = unpack(job.file("cohorts").read()), []
        for number, (id, parts) in enumerate(document):
            results = Results(cast(Store, job.storage), parts, arrays[f"locations.{number}"])
            cohort = _using(_within(job, number, id), results)
            kept.append(Cohort(cohort, arrays[f"indices.{number}"]))
        vars(job)["_kept"] = kept
    return cast(list[Cohort], vars(job)["_kept"])


def _own_indices(job: StoredJob) -> Array:
    if not job.record.base:
        return np.arange(job.record.grid.labels)
    return unpack(job.file("cohorts").read())[1]["indices"]


def _within(job: StoredJob, number: int, id: str) -> StoredJob:
    return StoredJob(id, InUse(()), job.folder / f"kept-{number}", job.scratch / f"kept-{number}")


def _using(job: StoredJob, results: Results) -> StoredJob:
    stored = replace(results, folds=job.record.setting.known_folds)
    return job.with_results(InUse(stored, job.members))


def _joined(cohorts: Sequence[Cohort], columns: Sequence[Array]) -> Array:
    """A row for each of the model's labels, from an array for each cohort."""
    indices = np.concatenate([cohort.indices for cohort in cohorts])
    order = np.argsort(indices, kind="stable")[np.count_nonzero(indices < 0) :]
    return np.asarray(np.concatenate(columns)[order])


def _shared(cohorts: Sequence[Cohort], parts: Sequence[Shared]) -> Shared:
    firsts = np.cumsum([0, *(len(part.values) for part in parts)])
    indices = [part.indices.astype(int) + first for part, first in zip(parts, firsts, strict=False)]
    return Shared([value for part in parts for value in part.values], _joined(cohorts, indices))
