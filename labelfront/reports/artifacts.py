"""The artifacts that sum a job up, and those that are joined from its labels' parts."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from labelfront.learners.result import LabelResult
from labelfront.reports.recipe import Recipe, Upload
from labelfront.reports.report import Subject
from labelfront.reports.run import Prepared, Run
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted
from labelfront_runtime.model_file import ModelFile

FORMAT_VERSION = 2  # of metrics.json and fronts.json


def provenance(run: Run[Prepared]) -> dict[str, Any]:
    """What shaped the model, and no more: equal jobs give equal files."""
    spec = run.spec.model_dump(mode="json", include={"method", "params", "split", "seed"})
    return spec | {"learner_version": run.learner_version, "dataset_sha256": run.dataset_sha256}


def subject(run: Run[Prepared], labels: list[str]) -> Subject:
    info, spec, recipe = run.dataset.info, run.spec, Recipe()
    if labels == info.labels:
        spec = spec.model_copy(update={"labels": None})
    recipe.train(spec, run.uploads or [Upload(None, run.dataset_sha256)], run.test_upload)
    for step in run.steps:
        recipe.derive(*step)
    sizes = (len(labels), "label"), (info.rows, "training row"), (info.features, "feature column")
    return Subject(
        title=spec.name or run.job_id,
        outline=[spec.method, *(counted(*size) for size in sizes)],
        facts={"Job": run.job_id, "Learner": run.learner_version},
        recipe=recipe.text(),
    )


def write_metrics(path: Path, metrics: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format_version": FORMAT_VERSION, **metrics}, indent=2) + "\n")


def write_onnx(path: Path, model: ModelFile) -> list[Notice]:
    """Writes the file, or else returns why not."""
    from labelfront.model import onnx_export  # takes a second, which no runner or API need spend

    if reason := onnx_export.obstacle(model):
        return [Notice(code="no_onnx", message=f"The job has no model.onnx. {reason}")]
    path.write_bytes(onnx_export.to_onnx(model))
    return []


def front_entry(result: LabelResult) -> bytes:
    """The label's line in `fronts.json`."""
    return f"{json.dumps(result.name)}: {json.dumps(result.fit.details['front'])}".encode()


def write_fronts(path: Path, entries: Iterable[bytes]) -> None:
    with path.open("wb") as out:
        out.write(f'{{"format_version": {FORMAT_VERSION}, "fronts": {{\n'.encode())
        for place, entry in enumerate(entries):
            out.write(b",\n" * (place > 0) + entry)
        out.write(b"\n}}\n")
