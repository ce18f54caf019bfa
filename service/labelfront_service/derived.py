"""A new finished job from another's, in which some labels' results have changed.

It runs the stage `publish` in the calling process, on the very features that the parent had.
"""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow.parquet as pq

from labelfront.checksums import Damaged
from labelfront.learners.choose import make_learner
from labelfront.learners.mosvm.members import reselected
from labelfront.learners.opposites import is_opposite, opposite
from labelfront.learners.result import LabelResult
from labelfront.learners.wishes import wishes_of
from labelfront.reports.recipe import Step
from labelfront.reports.run import Run
from labelfront.selection.split import make_split, with_folds
from labelfront.spec import JobSpec
from labelfront.stages.outputs import Output
from labelfront.stages.parts import Results, record_of, write_part
from labelfront.stages.preparation import Preparation
from labelfront.stages.prepare import prepare
from labelfront.stages.tasks import LocalExecutor
from labelfront.stages.train import Trained
from labelfront_runtime.errors import InputError, Notice
from labelfront_service import artifacts, jobs, labels, models, records, runs, tables, trash
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import Conflict

_STEPS = "steps"


def create(
    service: Service,
    parent: Row,
    spec: JobSpec,
    change: Callable[[Preparation], Mapping[int, LabelResult]],
    step: Step,
    common: dict[str, Any],
) -> Row:
    """`spec` is the parent's, and `common` the columns that `records.create_once` gives.

    `change` is given the parent's preparation, and returns the results that change. `step` is
    what the user asked for.
    """
    child, executor = tables.new_id("job"), LocalExecutor()
    folder = f"jobs/{child}/derived"
    with trash.unless_created(service, child):
        run = open_run(service, parent, spec, child, artifacts.scratch_of(folder))
        changed = _with_opposite(change(run.preparation), labels.results(service, parent.id))
        contents = [record_of(result) for result in changed.values()]
        places = write_part(service.storage, labels.folder_of(child), contents)
        trained = [Trained(index, at, "null") for index, at in zip(changed, places, strict=True)]
        results = labels.results(service, parent.id, trained)
        run = replace(run, steps=[*_steps(service, parent), step])
        Output(service.storage / folder, _STEPS).write(json.dumps(run.steps).encode())
        if run.dataset.info.reading.exclusive:
            run = replace(run, wishes=wishes_of(results))
        try:
            published = artifacts.write(executor, service, run, results, folder)
        except Damaged as error:
            if error.folder != run.preparation.store:
                raise
            _restore(service, parent, run)
            published = artifacts.write(executor, service, run, results, folder)
        summaries = list(artifacts.summaries(published))
        service.storage.remove(artifacts.scratch_of(folder))
        lineage = {name: getattr(parent, name) for name in ("learner_version", "data_warnings")}
        lineage |= {"origin": step[0]}
        lineage |= {"parent": parent.id, "started_at": now(), "preparation": _preparation(parent)}
        with service.database.write() as connection:
            records.find(connection, tables.jobs, parent.project, parent.id, lock=True)
            jobs.insert(connection, child, JobSpec(**parent.spec), common | lineage)
            inherited = labels.inherit(connection, parent, child)
            connection.execute(tables.jobs.update().filter_by(id=child).values(inherited))
            labels.record(connection, child, trained)
            for first, texts in summaries:
                labels.record_summaries(connection, child, first, texts)
            return artifacts.record(connection, child, published, folder)


def open_run(
    service: Service, parent: Row, spec: JobSpec, child: str, scratch: str
) -> Run[Preparation]:
    """The parent's run under the child's id. `run.preparation` has the parent's split."""
    try:
        with service.database.read() as connection:
            rows = jobs.datasets_of(connection, parent.project, spec)
    except InputError as error:
        message = f"{error} A new model needs the job's datasets, to be built and judged."
        raise Conflict("dataset_deleted", message) from None
    run = runs.open_run(
        LocalExecutor(),
        service,
        child,
        spec,
        rows,
        version=parent.learner_version,
        preparation=_preparation(parent),
        scratch=scratch,
    )
    if not run.preparation.finished:
        _restore(service, parent, run)
    return replace(run, notices=[Notice(**notice) for notice in parent.data_warnings])


def _steps(service: Service, job: Row) -> list[Step]:
    """What made the job from a trained one. In 0.1.0, only its results tell."""
    if job.origin not in ("reselect", "thresholds"):
        return []
    if job.preparation is not None:
        return list(json.loads(Output(service.storage / job.folder, _STEPS).read()))
    fronts = (each for each in labels.results(service, job.id) if "front" in each.fit.details)
    members = {each.name: reselected(each.fit) for each in fronts}
    chosen = {name: member for name, member in members.items() if member is not None}
    return [("reselect", chosen)] if chosen else []


def _with_opposite(
    changed: Mapping[int, LabelResult], results: Results
) -> Mapping[int, LabelResult]:
    """Where one of two classes follows from the other, it follows the change too."""
    if len(results) != 2 or len(changed) != 1:
        return changed
    ((index, result),) = changed.items()
    other = results[1 - index]
    if not is_opposite(other):
        return changed
    return {index: result, 1 - index: opposite(result, other.label)}


def _preparation(parent: Row) -> str:
    return str(parent.preparation or runs.preparation_folder(parent.dataset, parent.id))


def _restore(service: Service, parent: Row, run: Run[Preparation]) -> None:
    """Store the preparation again from the parent's artifacts, whatever this release would make of
    the data. Jobs of 0.1.0 stored none."""
    preparation = run.preparation
    learner = make_learner(run.spec.params, preparation.info)
    preparation.write_views(models.of(service, parent).preprocessor)
    if parent.preparation is None:
        content = service.storage.read(f"{parent.folder}/validation.parquet")
        table = pq.read_table(io.BytesIO(content), columns=["fold", "holdout"])
        matrix = run.dataset.label_matrix()
        split, _ = make_split(run.dataset, matrix, run.spec.split, learner.holdout, run.spec.seed)
        folds, holdout = (column.to_numpy() for column in table.columns)
        preparation.write_split(with_folds(split, matrix, folds, holdout))
    prepare(LocalExecutor(), preparation, learner, run.spec.split, verify=True)
