"""Where tasks find their inputs and leave their outputs."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from labelfront.checksums import Damaged, read_verified, with_checksum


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
