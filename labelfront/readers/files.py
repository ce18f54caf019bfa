"""Where a file's bytes are: on this machine, in storage, or in a zip archive."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

_BUFFER_BYTES = 2**18


class File(Protocol):
    """It can be pickled. What `open` gives can seek, though perhaps slowly."""

    @property
    def size(self) -> int: ...

    def open(self) -> AbstractContextManager[IO[bytes]]: ...


class Ranges(Protocol):
    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes: ...


@dataclass(frozen=True)
class LocalFile:
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def open(self) -> IO[bytes]:
        return self.path.open("rb")


@dataclass(frozen=True)
class StoredFile:
    """A file that every worker can reach, and reads only its share of."""

    store: Ranges
    name: str
    size: int

    def open(self) -> IO[bytes]:
        return io.BufferedReader(
            RangeReader(partial(self.store.read, self.name), self.size), _BUFFER_BYTES
        )


class RangeReader(io.RawIOBase):
    """A file of `size` bytes, of which `read(start, end)` fetches those that are asked for."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = self._read(self._position, end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        data = bytearray(max(0, self._size - self._position))
        return bytes(data[: self.readinto(data)])


@dataclass(frozen=True)
class Member:
    """A file in a zip archive."""

    archive: File
    name: str
    size: int

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            self.archive.open() as file,
            zipfile.ZipFile(file) as archive,
            archive.open(self.name) as member,
        ):
            yield member


@dataclass(frozen=True)
class Part:
    """One of a dataset's files."""

    file: File
    partition: tuple[tuple[str, str | None], ...] = ()  # the columns that its folders' names give
    schema: Any = None  # a Delta table's Arrow schema, which overrules the file's


def content_of(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()
