"""The artifacts that sum a job up, and those that are joined from its labels' parts."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from labelfront.learners.result import LabelResult
from labelfront.model.onnx_limits import obstacle
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import listed
from labelfront_runtime.model_file import ModelFile

FORMAT_VERSION = 2  # of metrics.json and fronts.json


def write_metrics(path: Path, metrics: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format_version": FORMAT_VERSION, **metrics}, indent=2) + "\n")


def write_onnx(path: Path, model: ModelFile) -> list[Notice]:
    """Writes the file if it can, and returns what the user should know of it."""
    if reason := obstacle(model):
        return [Notice(code="no_onnx", message=f"The job has no model.onnx. {reason}")]
    from labelfront.model import onnx_export  # It takes a second, which no runner need spend.

    path.write_bytes(onnx_export.to_onnx(model))
    if not (keys := [key.column for key in model.decisions.keys]):
        return []
    message = (
        f"model.onnx takes only numbers, so it scores every row as if its value of {listed(keys)} "
        "were new. To use what was learned from the key, predict with model.safetensors."
    )
    return [Notice(code="onnx_without_keys", message=message)]


def front_entry(result: LabelResult) -> bytes:
    """The label's line in `fronts.json`."""
    return f"{json.dumps(result.name)}: {json.dumps(result.fit.details['front'])}".encode()


def write_fronts(path: Path, entries: Iterable[bytes]) -> None:
    with path.open("wb") as out:
        out.write(f'{{"format_version": {FORMAT_VERSION}, "fronts": {{\n'.encode())
        for index, entry in enumerate(entries):
            out.write(b",\n" + entry if index else entry)
        out.write(b"\n}}\n")
