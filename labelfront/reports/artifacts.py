"""From a job's stored label results to its artifacts, in one pass and in flat memory."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from labelfront.learners.result import LabelResult
from labelfront.model import onnx_export
from labelfront.model.pieces import write_piece
from labelfront.model.writing import join
from labelfront.reports.metrics import LABEL_METRICS, Tally
from labelfront.reports.notices import LabelNotices, shared_rows
from labelfront.reports.predictions import write_predictions
from labelfront.reports.report import Report
from labelfront.reports.run import Outcome, Run
from labelfront.reports.validation import Validation
from labelfront_runtime.decisions import Decisions, ancestry
from labelfront_runtime.errors import Notice
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.tables import csv_cells

FORMAT_VERSION = 1  # of metrics.json and fronts.json


def write_artifacts(out: Path, run: Run, results: Sequence[LabelResult]) -> Outcome:
    """Every file that this leaves in `out` is an artifact."""
    labels: list[dict[str, Any]] = []
    label_notices, report = LabelNotices(), Report()
    with ExitStack() as stack:
        info, preprocessor = run.dataset.info, run.preparation.preprocessor
        piece, calibration = out / "piece", []
        write_piece(piece, ((r.name, r.fit.predictor) for r in results), preprocessor.features)
        validation = Validation(run, len(results), out, stack)
        fronts = _Fronts(out / "fronts.json", stack)
        for result in results:
            calibration.append(result.calibration)
            labels.append(result.counts())
            for reader in (validation, fronts, label_notices, report):
                reader.add(result)
        names = [summary["name"] for summary in labels]
        decisions = Decisions(
            np.array(calibration),
            exclusive=info.reading.is_exclusive(names),
            ancestors=ancestry(names, info.label_parents),
        )
        blocks, job = run.dataset.blocks, _provenance(run)
        join(out / "model.safetensors", [piece], preprocessor, decisions, blocks, job)
        piece.unlink()
        model = ModelFile(out / "model.safetensors")
        tallies = {"validation": Tally(decisions.calibration)}
        # Both large files are written by code that frees the GIL, so they go side by side.
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(validation.finish, out / "validation.parquet", tallies["validation"])
            if run.test is not None:
                tallies["test"] = Tally(decisions.calibration)
                write_predictions(out / "predictions.csv", model, run.test, tallies["test"])
            done.result()

    for index, summary in enumerate(labels):
        summary |= {part: tally.label(index) for part, tally in tallies.items()}
    metrics = {part: tally.metrics() for part, tally in tallies.items()}
    notices = [*run.notices, *label_notices.grouped(), *shared_rows(run)]
    notices += _write_onnx(out / "model.onnx", model)
    outcome = Outcome(metrics, labels, list(dict.fromkeys(notices)))
    document = json.dumps({"format_version": FORMAT_VERSION} | metrics, indent=2)
    (out / "metrics.json").write_text(document + "\n")
    _write_labels(out / "labels.csv", labels, list(tallies))
    report.write(out / "report.html", run, outcome)
    return outcome


def _provenance(run: Run) -> dict[str, Any]:
    """What shaped the model, and no more: equal jobs give equal files."""
    spec = run.spec.model_dump(mode="json", include={"method", "params", "split", "seed"})
    return spec | {"learner_version": run.learner_version, "dataset_sha256": run.dataset_sha256}


def _write_onnx(path: Path, model: ModelFile) -> list[Notice]:
    if reason := onnx_export.obstacle(model):
        return [Notice(code="no_onnx", message=f"The job has no model.onnx. {reason}")]
    path.write_bytes(onnx_export.to_onnx(model))
    return []


def _write_labels(path: Path, labels: list[dict[str, Any]], parts: list[str]) -> None:
    counts = ["positives", "negatives", "constant"]
    columns = [(part, metric) for part in parts for metric in LABEL_METRICS]
    names = csv_cells([summary["name"] for summary in labels]).to_pylist()
    with path.open("w", encoding="utf-8", newline="") as out:
        out.write(",".join(["label", *counts, *map("_".join, columns)]) + "\n")
        for name, summary in zip(names, labels, strict=True):
            cells: list[object] = [int(summary[count]) for count in counts]
            cells += [summary[part][metric] if summary[part] else "" for part, metric in columns]
            out.write(",".join([name, *map(str, cells)]) + "\n")


class _Fronts:
    """`fronts.json`, which exists once a label has a front."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._file: TextIO | None = None

    def add(self, result: LabelResult) -> None:
        if "front" not in result.fit.details:
            return
        if self._file is None:
            self._file = self._stack.enter_context(self._path.open("w"))
            self._stack.callback(self._file.write, "\n}}\n")
            self._file.write(f'{{"format_version": {FORMAT_VERSION}, "fronts": {{\n')
        else:
            self._file.write(",\n")
        self._file.write(f"{json.dumps(result.name)}: {json.dumps(result.fit.details['front'])}")
