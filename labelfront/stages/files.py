"""Large files that tasks store whole, and that others fetch by their checksum."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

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
