"""Blobs in a folder or at any fsspec URL. A write is whole and durable, or does not happen.

No name is ever written twice with different content: each lease writes under its own token.
The exception is what fine-tuning works from, of which any whole version serves.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from labelfront_service.errors import (
    DiskFull,
    FileMissing,
    ServiceError,
    StorageRefused,
    Unavailable,
)
from labelfront_service.outages import outlasting

T = TypeVar("T")

CHUNK_BYTES = 8 * 2**20
DELETIONS_AT_ONCE = 10  # botocore's number of connections

# S3's error codes. Those in `_PASSING` come with a 4xx status, and yet pass by themselves.
_PASSING = {"ExpiredToken", "TokenRefreshRequired", "RequestTimeout", "OperationAborted"}
_PASSING |= {"RequestTimeTooSkewed", "BadDigest", "IncompleteBody", "NoSuchUpload"}
_REFUSALS = {
    "NoSuchBucket": ("bucket_not_found", "The bucket does not exist."),
    "InvalidObjectState": ("object_archived", "The object is archived. Restore it first."),
}


@dataclass(frozen=True)
class Storage:
    """The service's `Store`. It can be sent to a worker."""

    url: str
    outage_seconds: float = 0  # for which an outage is waited out

    def __truediv__(self, name: str) -> "Storage":
        return Storage(f"{self.url.rstrip('/')}/{name}", self.outage_seconds)

    def name_of(self, folder: "Storage") -> str:
        """The inverse of `/`."""
        return folder.url.removeprefix(f"{self.url.rstrip('/')}/")

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        """A range ends where the file does."""

        def cat(fs: Any, path: str) -> bytes:
            try:
                return bytes(fs.cat_file(path, start=start, end=end))
            except OSError as error:
                if _s3_answer(error)[0] == "InvalidRange":
                    return b""
                raise

        return self._do(name, cat)

    def chunks(self, name: str, start: int, end: int) -> Iterator[bytes]:
        for first in range(start, end, CHUNK_BYTES):
            yield self.read(name, first, min(first + CHUNK_BYTES, end))

    def size(self, name: str) -> int:
        return int(self._do(name, lambda fs, path: fs.size(path)))

    def path(self, name: str) -> Path | None:
        """The file's path on this machine, whether or not it exists. None for remote storage."""
        fs, root = self._open()
        return Path(root, name) if isinstance(fs, LocalFileSystem) else None

    def download(self, name: str, target: Path) -> None:
        self._do(name, lambda fs, path: fs.get_file(path, str(target)))

    def write(self, name: str, content: bytes | Path) -> None:
        self._do(name, lambda fs, path: _store(fs, path, content))

    def remove(self, folder: str) -> None:
        self._do(folder, _remove)

    def sizes(self) -> dict[str, int]:
        """All files below, in order. Where the URL is itself a file, its name is empty."""
        root, files = self._do("", lambda fs, root: (root, fs.find(root, detail=True)))
        return {path[len(root) + 1 :]: entry["size"] for path, entry in sorted(files.items())}

    def check(self) -> None:
        """Raise unless the storage answers. Some servers make a bucket at its first write."""
        try:
            self._do("", lambda fs, path: fs.ls(path))
        except (FileMissing, StorageRefused):
            self.write("labelfront", b"Labelfront keeps its datasets and artifacts here.\n")

    def _open(self) -> tuple[Any, str]:
        options = _s3_options() if self.url.startswith("s3:") else {}
        # Other processes write here too, so listings are never cached.
        fs, root = fsspec.core.url_to_fs(self.url, use_listings_cache=False, **options)
        return fs, root

    def _do(self, name: str, action: Callable[[Any, str], T]) -> T:
        fs, root = self._open()

        def attempt() -> T:
            try:
                return action(fs, f"{root}/{name}".rstrip("/"))
            except Exception as error:  # each backend has its own family of errors
                raise _explained(error, name) from error

        return outlasting(attempt, self.outage_seconds)


def _s3_options() -> dict[str, Any]:
    # Many S3-compatible servers reject the checksum headers that botocore adds by default.
    config = {
        name: os.environ.get(f"AWS_{name.upper()}", "when_required")
        for name in ("request_checksum_calculation", "response_checksum_validation")
    }
    config |= fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    # s3fs would hold ten parts of a file in memory at once, of 50 MiB each.
    return {"max_concurrency": 1, "config_kwargs": config}


def _s3_answer(error: Exception) -> tuple[str, int]:
    """The error code and the HTTP status behind what s3fs raised. Empty and 0 if there are none."""
    causes = (error, error.__cause__, error.__context__)
    answer = next((r for c in causes if isinstance(r := getattr(c, "response", None), dict)), {})
    status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return answer.get("Error", {}).get("Code", ""), status


def _explained(error: Exception, name: str) -> ServiceError:
    (code, status), number = _s3_answer(error), getattr(error, "errno", None)
    if code in _REFUSALS:
        return StorageRefused(*_REFUSALS[code])
    if number in (errno.ENOSPC, errno.EDQUOT) or status == 507:
        return DiskFull("the storage")
    if code not in _PASSING and status not in (408, 429):
        if isinstance(error, FileNotFoundError):
            return FileMissing("damaged_file", f"The stored file {name} is missing.")
        lacks_keys = type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError")
        if isinstance(error, PermissionError) or lacks_keys or 300 <= status < 500 or status == 501:
            cause = code or getattr(error, "strerror", None) or type(error).__name__
            return StorageRefused("storage_refused", f"The storage refuses access ({cause}).")
    message = f"The storage cannot be used ({code or type(error).__name__})."
    return Unavailable("storage_unavailable", message)


def _remove(fs: Any, path: str) -> None:
    """Objects go one by one. In a batch, s3fs takes a refused deletion for done, and botocore
    insists on a checksum header."""
    if "s3" in fs.protocol:
        with suppress(FileNotFoundError), ThreadPoolExecutor(DELETIONS_AT_ONCE) as threads:
            list(threads.map(fs.rm_file, fs.find(path)))
        return
    # The API and a runner may remove one folder at once. A file that the other took ends a pass.
    while fs.exists(path):
        with suppress(FileNotFoundError):
            fs.rm(path, recursive=True)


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
