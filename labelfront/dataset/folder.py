"""The little that the library needs from storage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Folder(Protocol):
    """Named blobs. Names are ours, never a user's text."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class LocalFolder:
    """A scratch directory as a `Folder`."""

    path: Path

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        (self.path / name).write_bytes(content)
