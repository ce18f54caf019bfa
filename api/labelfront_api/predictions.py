"""A child's side of a prediction: from the request's rows to the JSON of its answer."""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from pydantic import ValidationError
from pydantic_core import to_json

from labelfront.collector import rare_collections
from labelfront.model import Model
from labelfront.readers.reading import read_rows
from labelfront_api.problems import explain
from labelfront_api.schemas import PredictionQuery, Rows
from labelfront_api.work import SMALL_BYTES
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError, LimitError
from labelfront_service import models
from labelfront_service.context import Service
from labelfront_service.repeats import check_keys
from labelfront_service.settings import Settings

_READING = {"decimal", "date_order", "encoding"}
_LISTS = ["predictions", "scores", "probabilities"]
_EXPLANATIONS = ["explanations", "base_values"]


@dataclass(frozen=True)
class SentRows:
    content: bytes | Path
    is_json: bool

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size


@rare_collections()  # Rows and answers are many small objects, and none of them is in a cycle.
def answer(
    service: Service,
    stored: models.ModelArtifact,
    rows: SentRows,
    query: PredictionQuery,
    head: dict[str, str],
    out: Path,
) -> bytes | None:
    """The JSON, which starts with `head`. None if it is large, and has been written to `out`."""
    model, settings = models.load(service, stored), service.settings
    model = model.reading(**query.model_dump(include=_READING))
    asked = query.model_dump(exclude=_READING)
    every_label = query.scores == "all"
    # The answer has one list after another, each with an entry for every row.
    with ExitStack() as stack:
        lists: dict[str, IO[bytes]] = {}

        def new_list() -> IO[bytes]:
            return stack.enter_context(SpooledTemporaryFile(SMALL_BYTES))

        for name in (_LISTS + _EXPLANATIONS) if query.explain else _LISTS:
            lists[name] = new_list()
        count = size = 0
        titles: dict[str, str] = {}
        for part in model.answers(_blocks(model, rows, settings), **asked):
            count += len(part["predictions"])
            if model.titles:
                titles |= model.schema.titles_of(chain.from_iterable(part["predictions"]))
            if every_label:
                _check_cells(count * len(model.labels), settings)
            for name, entries in part.items():
                file = lists[name] = lists.get(name) or new_list()
                text = to_json(entries, inf_nan_mode="null")[1:-1]
                size += file.write(b"," + text if file.tell() else text)
            _check_size(size, settings)
        whole = new_list() if size <= SMALL_BYTES else stack.enter_context(out.open("wb"))
        start = to_json(head | ({"labels": model.labels} if every_label else {}))[:-1]
        whole.write(start)
        for name, file in lists.items():
            if whole.tell() > 1:
                whole.write(b",")
            whole.write(f'"{name}":['.encode())
            file.seek(0)
            shutil.copyfileobj(file, whole)
            whole.write(b"]")
        if model.titles:
            whole.write(b',"titles":' + to_json(titles))
        whole.write(b"}")
        whole.seek(0)
        return whole.read() if size <= SMALL_BYTES else None


def _blocks(model: Model, rows: SentRows, settings: Settings) -> Iterable[RawBlock]:
    content = rows.content
    if isinstance(content, Path):
        if not rows.is_json:
            return read_rows(model.schema, content, settings.limits, model.encoding)
        content = content.read_bytes()
    try:
        parsed = Rows.model_validate_json(content).rows
    except ValidationError as error:
        raise InputError("invalid_request", explain(error.errors())) from None
    # Every key has a colon, so with no colon to spare, none is repeated. That saves a second parse.
    if content.count(b":") > 1 + sum([len(row) for row in parsed if type(row) is dict]):
        check_keys(content)
    return model.blocks(parsed)


def _check_cells(cells: int, settings: Settings) -> None:
    if cells > settings.max_predict_cells:
        raise LimitError(
            "too_many_predictions",
            f"One request can score {settings.max_predict_cells:,} rows × labels. Send fewer rows, "
            "ask for `scores=predicted`, or download the model and use `labelfront predict`.",
        )


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_upload_bytes:
        message = f"The answer would pass {settings.max_upload_bytes:,} bytes. Send fewer rows."
        raise LimitError("too_many_predictions", message)
