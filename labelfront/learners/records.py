"""A document and named arrays as bytes, cheap in time and size for each of 200,000 labels."""

import json
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
import safetensors.numpy

from labelfront_runtime.arrays import Array

_MARK = b"label\0"  # as the start of a safetensors file, it would announce a header of 465 GB


def to_record(document: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    cells = {
        name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()
    }
    return _MARK + bytes(msgpack.packb((document, cells), default=lambda value: value.tolist()))


def from_record(content: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    """Label results of format 1 are safetensors files. The arrays may be read-only."""
    if not content.startswith(_MARK):
        arrays = safetensors.numpy.load(content)
        return json.loads(arrays.pop("document").tobytes()), arrays
    document, cells = msgpack.unpackb(memoryview(content)[len(_MARK) :])
    return document, {name: np.ndarray(s, dtype, raw) for name, (dtype, s, raw) in cells.items()}
