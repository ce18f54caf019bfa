"""Blobs in a folder or at any fsspec URL. A write is whole and durable, or does not happen.

No name is ever written twice with different content: each lease writes under its own token.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from labelfront_service.errors import DiskFull, Unavailable
from labelfront_service.patience import patiently

T = TypeVar("T")

CHUNK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Storage:
    """Also a `Folder` for the library. It can be sent to a worker."""

    url: str
    patience: float = 0  # seconds for which an outage is waited out

    def __truediv__(self, name: str) -> "Storage":
        return Storage(f"{self.url.rstrip('/')}/{name}", self.patience)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        return bytes(self._do(name, lambda fs, path: fs.cat_file(path, start=start, end=end)))

    def chunks(self, name: str, start: int, end: int) -> Iterator[bytes]:
        for first in range(start, end, CHUNK_BYTES):
            yield self.read(name, first, min(first + CHUNK_BYTES, end))

    def download(self, name: str, target: Path) -> None:
        self._do(name, lambda fs, path: fs.get_file(path, str(target)))

    def write(self, name: str, content: bytes) -> None:
        self._do(name, lambda fs, path: _store(fs, path, content))

    def upload(self, name: str, file: Path) -> None:
        self._do(name, lambda fs, path: _store(fs, path, file))

    def remove(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._do(folder, lambda fs, path: fs.rm(path, recursive=True))

    def names(self) -> list[str]:
        """All files below, in order. Where the URL is itself a file, its name is empty."""
        return self._do("", lambda fs, root: sorted(p[len(root) + 1 :] for p in fs.find(root)))

    def check(self) -> None:
        """Raise unless the storage answers."""
        try:
            self._do("", lambda fs, path: fs.ls(path))
        except FileNotFoundError:
            self.write("labelfront", b"Labelfront keeps its datasets and artifacts here.\n")

    def _do(self, name: str, action: Callable[[Any, str], T]) -> T:
        # Other processes write here too, so listings are never cached.
        # s3fs would hold ten parts of a file in memory at once, of 50 MiB each.
        own = {"max_concurrency": 1} if self.url.startswith("s3:") else {}
        fs, root = fsspec.core.url_to_fs(self.url, use_listings_cache=False, **own)

        def attempt() -> T:
            try:
                return action(fs, f"{root}/{name}".rstrip("/"))
            except FileNotFoundError:
                raise
            except Exception as error:  # each backend has its own family of errors
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    raise DiskFull("the storage") from error
                message = f"The storage cannot be used ({type(error).__name__})."
                raise Unavailable("storage_unavailable", message) from error

        return patiently(attempt, self.patience)


def _store(fs: Any, path: str, content: bytes | Path) -> None:
    if isinstance(fs, LocalFileSystem):
        _store_locally(Path(path), content)
    elif isinstance(content, Path):
        fs.put_file(str(content), path)  # an object appears whole or not at all
    else:
        fs.pipe_file(path, content)


def _store_locally(path: Path, content: bytes | Path) -> None:
    created = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
        else:
            draft.write_bytes(content)
        _sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for entry in (path, *created):
        _sync(entry.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
