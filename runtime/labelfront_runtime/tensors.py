"""Reading a safetensors file without a copy of each tensor, which its library would make."""

import io
import json
import math
import mmap
import zlib
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from safetensors import safe_open

from labelfront_runtime.arrays import Array

DTYPES = {
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "BOOL": np.dtype(bool),
}


class TensorFile:
    """Raises `ValueError` or `SafetensorError` for a file that is cut short or has changed.

    Writing into a mapped file changes its tensors or ends the process, so `mapped` is only for
    files that nothing else writes to. Any other is read into memory, and may then be replaced.
    """

    def __init__(self, path: Path, *, mapped: bool = False) -> None:
        self._path, self._is_mapped = path, mapped
        with safe_open(path, "numpy"):  # It checks that the header describes the whole file.
            pass
        # The header and the checksum come from the very bytes that the tensors will.
        with path.open("rb") if mapped else io.BytesIO(self.content) as file:
            self._header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self.metadata: dict[str, str] = self._header.pop("__metadata__", None) or {}
            self._start = file.tell()
            if "crc32" in self.metadata and _checksum(file) != self.metadata["crc32"]:
                raise ValueError("its checksum does not match")

    def __getitem__(self, name: str) -> Array:
        """One read-only tensor. A mapped file stays mapped only while that is in use."""
        return self._view(self._map() if self._is_mapped else self.content, name)

    @cached_property
    def content(self) -> Any:
        """The file's bytes, which outlive its name."""
        return self._map() if self._is_mapped else self._path.read_bytes()

    def arrays(self) -> dict[str, Array]:
        """All tensors, read-only."""
        return {name: self._view(self.content, name) for name in self._header}

    def _map(self) -> mmap.mmap:
        with self._path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _view(self, content: Any, name: str) -> Array:
        entry = self._header[name]
        shape, start = entry["shape"], self._start + entry["data_offsets"][0]
        return np.frombuffer(content, DTYPES[entry["dtype"]], math.prod(shape), start).reshape(
            shape
        )


def _checksum(file: IO[bytes]) -> str:
    """The file's CRC-32. Plain reads keep the mapped pages out of this process's memory."""
    total = 0
    while piece := file.read(2**20):
        total = zlib.crc32(piece, total)
    return f"{total:08x}"
