"""Reading a safetensors file without a copy of each tensor, which its library would make."""

import json
import math
import mmap
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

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
        content = self._map() if mapped else self.content
        self._start = 8 + int.from_bytes(content[:8], "little")
        self._header = json.loads(bytes(content[8 : self._start]))
        self.metadata: dict[str, str] = self._header.pop("__metadata__", None) or {}
        if "crc32" in self.metadata and f"{self._checksum():08x}" != self.metadata["crc32"]:
            raise ValueError("its checksum does not match")

    def __getitem__(self, name: str) -> Array:
        """One read-only tensor. A mapped file stays mapped only while that is in use."""
        return self._view(self._map() if self._is_mapped else self.content, name)

    @cached_property
    def content(self) -> Any:
        """The file's bytes, which outlive its name."""
        if self._is_mapped:
            return self._map()
        # NumPy asks for huge pages, which are quicker to fill and to read from at random.
        return np.fromfile(self._path, np.uint8).data.toreadonly()

    def arrays(self) -> dict[str, Array]:
        """All tensors, read-only."""
        return {name: self._view(self.content, name) for name in self._header}

    def _checksum(self) -> int:
        """The tensors' CRC-32. Plain reads keep mapped pages out of this process's memory."""
        if not self._is_mapped:
            return zlib.crc32(self.content[self._start :])
        total = 0
        with self._path.open("rb") as file:
            file.seek(self._start)
            while piece := file.read(2**20):
                total = zlib.crc32(piece, total)
        return total

    def _map(self) -> mmap.mmap:
        with self._path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _view(self, content: Any, name: str) -> Array:
        entry = self._header[name]
        shape, start = entry["shape"], self._start + entry["data_offsets"][0]
        return np.frombuffer(content, DTYPES[entry["dtype"]], math.prod(shape), start).reshape(
            shape
        )
