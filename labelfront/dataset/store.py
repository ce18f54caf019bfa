"""The little that the library needs from storage."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


class Store(Protocol):
    """Named files. The names are ours, never a user's text."""

    def __truediv__(self, name: str) -> "Store":
        """A folder within this store."""

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        """The file, or a range of it. A missing file raises `FileNotFoundError`."""

    def write(self, name: str, content: bytes | Path) -> None:
        """Store these bytes, or a copy of the local file at this path."""


@dataclass(frozen=True)
class LocalStore:
    """A scratch directory as a `Store`."""

    path: Path

    def __truediv__(self, name: str) -> "LocalStore":
        return LocalStore(self.path / name)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(start or 0)
            return file.read(-1 if end is None else end - (start or 0))

    def write(self, name: str, content: bytes | Path) -> None:
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, target)
        else:
            target.write_bytes(content)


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

    def write(self, name: str, content: bytes | Path) -> None:
        content = content.read_bytes() if isinstance(content, Path) else content
        self.files[self.prefix + name] = content
