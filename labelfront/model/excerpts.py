"""Small parts of a stored model file, of any format, for which nothing else of it is read."""

import json
from collections.abc import Callable

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.preprocessor import ignoring

Read = Callable[[int, int], bytes]  # a stored file's bytes from a start to an end


def stored_calibration(read: Read) -> Array:
    """Each label's slope and intercept."""
    return np.frombuffer(_tensor(read, "labels.calibration"), np.float64).reshape(-1, 2)


def stored_schema(read: Read) -> Schema:
    """How the model reads rows."""
    document = json.loads(_tensor(read, "document"))["preprocessing"]
    return ignoring(Schema.model_validate(document["schema"]), document["split_column"])


def _tensor(read: Read, name: str) -> bytes:
    first = 8 + int.from_bytes(read(0, 8), "little")
    start, end = json.loads(read(8, first))[name]["data_offsets"]
    return read(first + start, first + end)
