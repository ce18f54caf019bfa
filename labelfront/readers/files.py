"""Where a file's bytes are: on this machine, in storage, or in a zip archive."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

from fsspec.spec import AbstractBufferedFile

from labelfront.cancel import checkpoint
from labelfront.dataset.store import Store

LOG_BYTES = 2**28
_BUFFER_BYTES = 2**18


class File(Protocol):
    """It can be pickled. What `open` gives can seek, though perhaps slowly."""

    @property
    def size(self) -> int: ...

    def open(self) -> AbstractContextManager[IO[bytes]]: ...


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

    store: Store
    name: str
    size: int

    def open(self) -> IO[bytes]:
        return io.BufferedReader(
            RangeReader(partial(self.store.read, self.name), self.size), _BUFFER_BYTES
        )


class RangeReader(AbstractBufferedFile):  # type: ignore[misc]
    """A file of `size` bytes, of which `read(start, end)` fetches those that are asked for."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        super().__init__(None, "", size=size, cache_type="none")
        self._read = read

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return int(super().seek(offset, whence))
        except ValueError as error:  # zipfile expects what a real file raises.
            raise OSError(error) from None

    def _fetch_range(self, start: int, end: int) -> bytes:
        return self._read(start, min(end, self.size))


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
    name: str = ""  # its path within a folder or an archive


def content_of(file: File) -> bytes:
    """A log or a marker, cut off at `LOG_BYTES`."""
    checkpoint()
    with file.open() as stream:
        return stream.read(min(file.size, LOG_BYTES))
