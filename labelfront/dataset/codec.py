"""A document and named arrays as bytes, and back. Unlike a pickle, they can hold no code.

The bytes are a mark followed by MessagePack, which is cheap in time and size even for each of
200,000 labels. A dataset's blocks have string columns too, and are Arrow streams instead.
"""

import io
import json
import zlib
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
import safetensors.numpy

from labelfront_runtime.arrays import Array, freeze

MAX_ARRAY_BYTES = 2**32 - 1  # MessagePack's limit

# As the start of a safetensors file, either mark would announce a header of over 400 GB.
_PLAIN, _COMPRESSED = b"label\0", b"small\0"
_NPZ = b"PK\3\4"


def pack(document: Any, arrays: Mapping[str, Array], *, compress: bool = False) -> bytes:
    """The document is a JSON value, in which NumPy's numbers and arrays may stand for Python's."""
    cells = {name: _cell(np.asarray(array)) for name, array in arrays.items()}
    body: bytes = msgpack.packb((document, cells), default=lambda value: value.tolist())
    return _COMPRESSED + zlib.compress(body) if compress else _PLAIN + body


def unpack(content: bytes) -> tuple[Any, dict[str, Array]]:
    """The document and the arrays, which are read-only."""
    body = memoryview(content)[len(_PLAIN) :]
    if content.startswith(_PLAIN):
        document, cells = msgpack.unpackb(body)
    elif content.startswith(_COMPRESSED):
        document, cells = msgpack.unpackb(zlib.decompress(body))
    else:
        return _unpack_earlier_format(content)
    arrays = {name: np.ndarray(shape, dtype, raw) for name, (dtype, shape, raw) in cells.items()}
    return document, arrays


def _cell(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    if array.dtype.hasobject:
        raise TypeError("An array of Python objects cannot be stored.")
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_earlier_format(content: bytes) -> tuple[Any, dict[str, Array]]:
    """Formats 1 and 2 also used npz, and safetensors with the document as an array of JSON."""
    if content.startswith(_NPZ):
        arrays = dict(np.load(io.BytesIO(content)))
    else:
        arrays = safetensors.numpy.load(content)
    text = arrays.pop(".json" if ".json" in arrays else "document", None)
    document = None if text is None else json.loads(text.tobytes())
    return document, {name: freeze(array) for name, array in arrays.items()}
