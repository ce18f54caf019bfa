"""Writing a safetensors file whose tensors arrive in pieces, which its own library cannot do."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.tensors import DTYPES, TensorFile

_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_COPIED_BYTES = 2**20


@dataclass
class _Spilled:
    file: IO[bytes]
    start: int
    dtype: np.dtype[Any]
    shape: list[int]


@dataclass
class _Linked:
    file: TensorFile
    name: str
    dtype: np.dtype[Any]
    shape: list[int]


class TensorWriter:
    """Tensors wait in temporary files beside `path`, until `finish`."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._spilled: dict[str, _Spilled] = {}
        self._linked: dict[str, _Linked] = {}

    def append(self, name: str, piece: Array) -> None:
        """Grow a tensor along its first axis. The first piece sets its type."""
        if name not in self._spilled:
            self._spilled[name] = _Spilled(self._temporary(), 0, piece.dtype, [0, *piece.shape[1:]])
        tensor = self._spilled[name]
        tensor.file.write(np.ascontiguousarray(piece, tensor.dtype).ravel().data)
        tensor.shape[0] += len(piece)

    def put(self, name: str, whole: Array) -> None:
        """Set a tensor aside that is too large to keep in memory."""
        self._spilled[name] = _Spilled(
            self._shared, self._shared.tell(), whole.dtype, [*whole.shape]
        )
        self._shared.write(whole.ravel().data)

    def link(self, name: str, file: TensorFile, source: str) -> None:
        """Have a tensor copied from another file. It is mapped only while that takes."""
        tensor = file[source]
        self._linked[name] = _Linked(file, source, tensor.dtype, [*tensor.shape])

    @cached_property
    def _shared(self) -> IO[bytes]:
        return self._temporary()

    def _temporary(self) -> IO[bytes]:
        return self._stack.enter_context(TemporaryFile(dir=self._path.parent))

    def finish(self, whole: Mapping[str, Array], metadata: Mapping[str, str] | None = None) -> None:
        """Write the file, with the tensors in `whole` as well. A checksum goes with `metadata`."""
        tensors: dict[str, Array | _Spilled | _Linked] = {**whole, **self._spilled, **self._linked}
        order = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name))  # aligned
        entries, end = {}, 0
        for name in order:
            dtype, shape = tensors[name].dtype, tensors[name].shape
            offsets = [end, end := end + math.prod(shape) * dtype.itemsize]
            entries[name] = {"dtype": _NAMES[dtype], "shape": shape, "data_offsets": offsets}

        def header(checksum: int) -> bytes:
            described = {
                "__metadata__": {**metadata, "crc32": f"{checksum:08x}"} if metadata else {}
            }
            text = json.dumps(described | entries).encode()
            text += b" " * (-len(text) % 8)
            return len(text).to_bytes(8, "little") + text

        with self._path.open("wb") as out:
            checksum = 0
            out.write(header(checksum))
            for name in order:
                for piece in _content(tensors[name]):
                    checksum = zlib.crc32(piece, checksum) if metadata else 0
                    out.write(piece)
            out.seek(0)
            out.write(header(checksum))


def _content(tensor: Array | _Spilled | _Linked) -> Iterator[Any]:
    if isinstance(tensor, _Linked):
        tensor = tensor.file[tensor.name]
    if isinstance(tensor, np.ndarray):
        yield tensor.ravel().data
        return
    tensor.file.seek(tensor.start)
    for left in range(math.prod(tensor.shape) * tensor.dtype.itemsize, 0, -_COPIED_BYTES):
        yield tensor.file.read(min(left, _COPIED_BYTES))
