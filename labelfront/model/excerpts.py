"""Small parts of a stored model file, of any format, for which nothing else of it is read."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Schema
from labelfront_runtime.tensors import DTYPES
from labelfront_runtime.views.preprocessor import Preprocessor, ignoring

Read = Callable[[int, int], bytes]  # a stored file's bytes from a start to an end


def stored_calibration(read: Read) -> Array:
    """Each label's slope and intercept."""
    return _Tensors(read)["labels.calibration"]


def stored_document(read: Read) -> dict[str, Any]:
    return dict(json.loads(_Tensors(read)["document"].tobytes()))


def stored_schema(read: Read) -> Schema:
    """How the model reads rows."""
    document = stored_document(read)["preprocessing"]
    return ignoring(Schema.model_validate(document["schema"]), document["split_column"])


def stored_preprocessor(read: Read) -> Preprocessor:
    tensors = _Tensors(read)
    document = json.loads(tensors["document"].tobytes())
    return Preprocessor.from_state(document["preprocessing"], tensors)


class _Tensors(Mapping[str, Array]):
    """Each is read when it is asked for."""

    def __init__(self, read: Read) -> None:
        self._read, self._first = read, 8 + int.from_bytes(read(0, 8), "little")
        self._header: dict[str, Any] = json.loads(read(8, self._first))
        self._header.pop("__metadata__", None)

    def __getitem__(self, name: str) -> Array:
        entry = self._header[name]
        start, end = (self._first + offset for offset in entry["data_offsets"])
        content = self._read(start, end) if end > start else b""
        return np.frombuffer(content, DTYPES[entry["dtype"]]).reshape(entry["shape"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._header)

    def __len__(self) -> int:
        return len(self._header)
