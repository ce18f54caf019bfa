"""The stages that follow `train`, for a job that has just been trained: decide, score, publish."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from labelfront.checksums import Damaged
from labelfront.dataset.store import MemoryStore, Store
from labelfront.learners.in_use import InUse
from labelfront.learners.result import LabelResult
from labelfront.model import Model, load_model
from labelfront.reports.label_table import LabelTable
from labelfront.reports.validation import Ids
from labelfront.stages.cohorts import all_notices
from labelfront.stages.decide import Plan, decide
from labelfront.stages.job import StoredJob
from labelfront.stages.keys import key_notices
from labelfront.stages.profile import Profiling, profile_in
from labelfront.stages.publish import (
    Inputs,
    join_model,
    laying_out,
    publish,
    scorer_of,
    trained_model,
    validate,
    validation_of,
)
from labelfront.stages.record import Record
from labelfront.stages.run import Run
from labelfront.stages.score import DatasetScorer, write_hashes
from labelfront.stages.summary import Published
from labelfront.stages.tasks import Executor, Held, Task, within_task
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import FILE_NAME

# Up to this many scores, training and test rows together, one task does everything.
SMALL_SCORES = 2**21


@dataclass(frozen=True)
class _Begun:
    job: StoredJob
    plan: Plan
    test: DatasetScorer | None
    unprofiled: Sequence[range]  # runs of the training blocks


def finish(
    executor: Executor, run: Run, results: Sequence[LabelResult], out: Store, scratch: Store
) -> Published:
    """The caller removes `scratch`, once it has read the summaries there."""
    storage = run.base.results.store if run.base else None
    job = StoredJob(run.job_id, InUse(results), out, scratch, storage)
    begun = executor.run(Task("Publishing", partial(_begin, run, job)))
    return begun if isinstance(begun, Published) else _finish(executor, run, begun, scratch)


def model_alone(
    executor: Executor, run: Run, results: Sequence[LabelResult]
) -> tuple[Model, list[dict[str, Any]], dict[Notice, list[str]]]:
    """The model, each label's summary and the labels' warnings, with no other artifact."""
    job = StoredJob(run.job_id, InUse(results), MemoryStore(), MemoryStore())
    plan = _record(run, job)
    decide(executor, job, plan)
    task = job.tasks(executor)
    judging = (task("Judging held-out rows", validate, each) for each in range(plan.row_runs))
    executor.map([*laying_out(task, plan), *judging])
    table = LabelTable(job.counts, {"validation": validation_of(job)})
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _write_model(executor.put(run), job, Path(folder, FILE_NAME))
        notices = key_notices(job) | all_notices(job)
        return load_model(folder), list(map(table.summary, range(len(results)))), notices


def _record(run: Run, job: StoredJob) -> Plan:
    record = Record.of(run, job.results)
    job.file("record").write(record.to_bytes())
    return Plan.of(record, run.preparation.preprocessor.features)


def _begin(run: Run, job: StoredJob) -> Published | _Begun:
    plan, profiling = _record(run, job), _profiling(run, job)
    if run.base:
        run.base.hand_over(job)
        # Drift is measured from the rows that the features were fitted on.
        with suppress(Damaged):  # An earlier release kept none.
            profiling.kept.write(profile_in(run.base.model.store).read())
    unprofiled = profiling.runs()
    test = scorer_of(job, run.test) if run.test else None
    rows = run.dataset.info.rows + (run.test.info.rows if run.test else 0)
    tasks = max(plan.row_runs, len(unprofiled), len(test.runs) if test else 0)
    if rows * job.record.labels > SMALL_SCORES or tasks > 1:
        return _Begun(replace(job), plan, test, unprofiled)  # The copy has read no file.
    small = replace(job, scratch=MemoryStore())
    test = replace(test, scratch=small.scratch) if test else None
    return _finish(within_task(), run, _Begun(small, plan, test, unprofiled), job.scratch)


def _finish(executor: Executor, run: Run, begun: _Begun, summaries: Store) -> Published:
    job, plan = begun.job, begun.plan
    decide(executor, job, plan)
    task, held = job.tasks(executor, plan.memory), executor.put(run)
    first = [
        *laying_out(task, plan),
        *(task("Profiling the rows", _profile, held, blocks) for blocks in begun.unprofiled),
        task("Hashing the rows", _write_hashes, held),
    ]
    second = [task("Writing the profile", _write_profile, held, begun.unprofiled)]
    inputs = Inputs(partial(_write_model, held), partial(_ids, held), begun.test, summaries)
    return publish(executor, job, plan, inputs, first, second)


def _write_model(held: Held[Run], job: StoredJob, path: Path) -> None:
    run = held.get()
    preprocessor, rows = run.preparation.preprocessor, run.dataset.blocks
    if not run.base:
        return join_model(job, path, preprocessor, rows)
    with trained_model(job, preprocessor, rows) as trained:
        return run.base.write_model(path, trained, run.dataset)


def _ids(held: Held[Run]) -> Ids:
    run = held.get()
    names = run.dataset.info.reading.names("id")
    for block in run.dataset.blocks if names else ():
        # A copy frees the rest of the block.
        yield {name: pa.concat_arrays([block.ids[name]]) for name in names}


def _profiling(run: Run, job: StoredJob) -> Profiling:
    """Jobs that share a preparation share the profile."""
    return Profiling(run.dataset, profile_in(run.preparation.store), job.scratch)


def _profile(job: StoredJob, held: Held[Run], blocks: range) -> None:
    run = held.get()
    _profiling(run, job).count(run.preparation.preprocessor, blocks)


def _write_hashes(job: StoredJob, held: Held[Run]) -> None:
    run = held.get()
    earlier = [run.base.hashes()] if run.base else []
    write_hashes(job.folder, run.dataset, run.preparation.preprocessor.input_schema, *earlier)


def _write_profile(job: StoredJob, held: Held[Run], unprofiled: Sequence[range]) -> None:
    profiling = _profiling(held.get(), job)
    profiling.join(unprofiled)
    profile_in(job.folder).write(profiling.kept.read())
