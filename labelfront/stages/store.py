"""Where tasks find their inputs and leave their outputs."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy

from labelfront.checksums import Damaged, read_verified, with_checksum
from labelfront_runtime.arrays import Array, freeze


class Store(Protocol):
    """Named files that every worker can reach. It can be pickled, and serves as a `Folder`.

    A write is whole or does not happen. Reading a missing file raises `FileNotFoundError`.
    """

    def __truediv__(self, name: str) -> "Store": ...

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes: ...

    def write(self, name: str, content: bytes) -> None: ...

    def download(self, name: str, target: Path) -> None: ...

    def upload(self, name: str, file: Path) -> None: ...


@dataclass(frozen=True)
class LocalStore:
    """A scratch directory as a `Store`, for stages that run in one process."""

    path: Path

    def __truediv__(self, name: str) -> "LocalStore":
        return LocalStore(self.path / name)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(start or 0)
            return file.read(-1 if end is None else end - (start or 0))

    def write(self, name: str, content: bytes) -> None:
        self._place(name).write_bytes(content)

    def download(self, name: str, target: Path) -> None:
        shutil.copyfile(self.path / name, target)

    def upload(self, name: str, file: Path) -> None:
        shutil.copyfile(file, self._place(name))

    def _place(self, name: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name


@dataclass(frozen=True, eq=False)
class MemoryStore:
    """A `Store` that never leaves the process."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    prefix: str = ""

    def __truediv__(self, name: str) -> "MemoryStore":
        return MemoryStore(self.files, f"{self.prefix}{name}/")

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        if self.prefix + name not in self.files:
            raise FileNotFoundError(name)
        return self.files[self.prefix + name][start:end]

    def write(self, name: str, content: bytes) -> None:
        self.files[self.prefix + name] = content

    def download(self, name: str, target: Path) -> None:
        target.write_bytes(self.read(name))

    def upload(self, name: str, file: Path) -> None:
        self.write(name, file.read_bytes())


@dataclass(frozen=True)
class Output:
    """A task's stored output, which carries a checksum. It is named before it exists."""

    store: Store
    name: str

    def read(self) -> bytes:
        """Raises `Damaged`. The job then runs its stages again, which makes the output again."""
        return read_verified(self.store, self.name)

    def write(self, content: bytes) -> None:
        self.store.write(self.name, with_checksum(content))

    def is_whole(self) -> bool:
        try:
            self.read()
        except Damaged:
            return False
        return True

    def read_or_make(self, make: Callable[[], bytes]) -> bytes:
        """What an earlier attempt or job stored here, if that is whole, or else `make()`'s."""
        try:
            return self.read()
        except Damaged:
            content = make()
        self.write(content)
        return content


def name_after(*inputs: Any) -> str:
    """A name that is equal for equal inputs, which are given as JSON values."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]


def pack(document: Any, arrays: Mapping[str, Array]) -> bytes:
    """A JSON value and arrays as an output's content. Unlike a pickle, it can hold no code."""
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(ordered | {".json": text})


def unpack(content: bytes) -> tuple[Any, dict[str, Array]]:
    """The arrays are read-only."""
    arrays = {name: freeze(array) for name, array in safetensors.numpy.load(content).items()}
    return json.loads(arrays.pop(".json").tobytes()), arrays
