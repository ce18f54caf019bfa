"""Gives a job of release 0.1.0 or 0.2.0 the record and the table of decisions that later ones keep.

They follow from its results and its artifacts, and are added to its folder when first needed.
"""

import html
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.codec import unpack
from labelfront.dataset.store import LocalStore
from labelfront.decisions.setting import Setting
from labelfront.learners.in_use import InUse
from labelfront.learners.mosvm.members import is_reselected
from labelfront.reports.predictions import group_column
from labelfront.reports.recipe import ReproductionScript, Upload, with_step
from labelfront.reports.stored_scores import ValidationScores
from labelfront.selection.bands import Evidence
from labelfront.spec import JobSpec
from labelfront.splits.split import Split
from labelfront.stages.decide import Plan, decide
from labelfront.stages.grid import Grid
from labelfront.stages.job import StoredJob
from labelfront.stages.outputs import Output, name_after
from labelfront.stages.record import Record
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import ModelFile
from labelfront_service import artifacts, labels, trash
from labelfront_service.context import Service
from labelfront_service.database import Row


def upgrade(service: Service, row: Row, model: ModelFile) -> None:
    with service.database.read() as connection:
        spec = labels.spec_of(connection, row)
    with artifacts.validation(service, row) as scores:
        split = _split(service, row, spec, scores)
        unlabelled = scores.unlabelled()
    rule, schema = model.decisions, model.preprocessor.schema
    setting = replace(
        Setting.of(schema, model.labels, spec.params, split, _evidence(service, row, spec)),
        exclusive=rule.exclusive,
        complete=rule.complete,
    )
    results = InUse(labels.StoredResults(service, row, setting.known_folds))
    record = Record(
        setting,
        Grid.of(results),
        unlabelled,
        spec.name,
        schema.feature_count,
        model.job,
        _recipe(service, row, spec, model),
        group_column(schema, spec.split),
        [Notice(**notice) for notice in row.data_warnings],
    )
    # If the job is deleted meanwhile, the trash takes what was written after that.
    with trash.unless_created(service, row.id), TemporaryDirectory() as scratch:
        job = StoredJob(row.id, results, service.storage / row.folder, LocalStore(Path(scratch)))
        job.file("record").write(record.to_bytes())
        decide(LocalExecutor(), job, Plan.of(record, model.preprocessor.features))


def _prepared(service: Service, row: Row, name: str) -> dict[str, Array] | None:
    """Arrays of the job's preparation. 0.1.0 stored none, and one of 0.2.0 goes with its data."""
    with suppress(Damaged):
        if row.preparation:
            return unpack(Output(service.storage / row.preparation, name).read())[1]
    return None


def _split(service: Service, row: Row, spec: JobSpec, scores: ValidationScores) -> Split:
    if arrays := _prepared(service, row, "split"):
        return Split(**arrays)
    folds = scores.column("fold").astype(np.int8)
    count = int(folds.max()) + 1
    trains = ~np.eye(count, count + 1, dtype=bool)
    if spec.split and spec.split.time:
        trains[:, :-1] = np.tri(count, k=-1, dtype=bool)
    return Split(folds, trains, scores.column("holdout"))


def _evidence(service: Service, row: Row, spec: JobSpec) -> Evidence | None:
    """Its file is named after the parameters that 0.2.0 had."""
    params = spec.params.model_dump(mode="json", exclude={"fine_tune"})
    arrays = _prepared(service, row, f"joined-{name_after('shortlist-4', params)}")
    return Evidence.from_shared(arrays) if arrays else None


def _recipe(service: Service, row: Row, spec: JobSpec, model: ModelFile) -> str:
    """The one in the job's report. A job of 0.1.0 has none, and its results tell its members."""
    report = service.storage.read(f"{row.folder}/report.html").decode()
    if found := re.search(r'<pre aria-label="Recipe">(.*?)</pre>', report, re.DOTALL):
        return html.unescape(found[1])
    recipe, results = ReproductionScript(), labels.results(service, row.id, row.labels_total)
    recipe.train(spec, [Upload(None, model.job["dataset_sha256"])], None)
    members = {r.name: r.fit.details["front"]["selected"] for r in results if is_reselected(r.fit)}
    return with_step(recipe.text(), ("reselect", members)) if members else recipe.text()
