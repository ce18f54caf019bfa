"""Large files that tasks store whole, and that others fetch by their checksum."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.store import Store

CHUNK_BYTES = 2**24


class Stored(NamedTuple):
    name: str
    size: int
    sha256: str

    def chunks(self, store: Store) -> Iterator[bytes]:
        """Its content. Raises `Damaged`, at the latest after the last chunk."""
        digest = hashlib.sha256()
        with suppress(FileNotFoundError):
            for start in range(0, self.size, CHUNK_BYTES):
                checkpoint()
                chunk = store.read(self.name, start, min(start + CHUNK_BYTES, self.size))
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != self.sha256:
            raise Damaged(store, self.name)

    def fetch(self, store: Store, folder: Path) -> Path:
        """A copy in `folder`."""
        with (folder / self.name).open("wb") as file:
            file.writelines(self.chunks(store))
        return folder / self.name

    def tables(self, store: Store) -> Iterator[Any]:
        """The Arrow tables that `make_stream` stored."""
        with TemporaryDirectory() as folder:
            path = self.fetch(store, Path(folder))
            with pa.ipc.open_stream(pa.memory_map(str(path))) as stream:
                yield from (pa.table(batch) for batch in stream)


def upload(store: Store, file: Path) -> Stored:
    store.write(file.name, file)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    return Stored(file.name, file.stat().st_size, digest.hexdigest())


def make(store: Store, name: str, write: Callable[[Path], object]) -> Stored:
    """Store what `write` leaves at the path that it is given."""
    with TemporaryDirectory() as folder:
        write(Path(folder, name))
        return upload(store, Path(folder, name))


def make_stream(store: Store, name: str, tables: Iterator[Any]) -> Stored:
    """Store one or more Arrow tables of one schema."""

    def write(path: Path) -> None:
        first = next(tables)
        with pa.ipc.new_stream(str(path), first.schema) as stream:
            stream.write_table(first)
            del first
            for table in tables:
                stream.write_table(table)

    return make(store, name, write)
