"""Where a dataset's files are, and which places an operator lets users name."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from labelfront.cancel import checkpoint
from labelfront.readers.files import File, LocalFile, Part, StoredFile
from labelfront.readers.folders import check_whole_table, data_names, folder_parts
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.reading import Request
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_service.context import Files
from labelfront_service.errors import FileMissing, StorageRefused
from labelfront_service.storage import Storage


class Source(BaseModel, frozen=True):
    """How to read a dataset, or to read it again as another's test set."""

    url: str | None = None  # null for an upload, which is kept in storage
    file_name: str | None = None  # the upload's, whatever the dataset is called
    has_label_file: bool = False
    labels: str | None = None
    options: ReadOptions = ReadOptions()

    def request(
        self, label_file: File | None, limits: Limits, like: Callable[[], Schema] | None
    ) -> Request:
        return Request(self.labels, label_file, self.options, like, limits)


def checksum(files: Iterable[File]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for file in files:
        with file.open() as stream:
            while chunk := stream.read(8 * 2**20):
                checkpoint()
                digest.update(chunk)
    return digest.hexdigest()


def check_allowed(service: Files, project: str, url: str) -> str:
    """The URL in its plain form, if the project may read it and it is outside our own state.

    A prefix that is given to some projects is theirs alone, even inside one that all may read.
    """
    plain = _plain(url)
    reserved = (service.storage.url, str(service.settings.home))
    readers = {s.project for s in service.settings.allowed_sources if _within(plain, s.prefix)}
    allowed = project in readers or readers == {None}
    if not allowed or any(_within(plain, prefix) for prefix in reserved):
        raise InputError(
            "source_not_allowed",
            f"This service does not read from {url!r}. Upload the file, or ask the operator to "
            "add its place to LABELFRONT_ALLOWED_SOURCES.",
        )
    return plain


def find_parts(service: Files, project: str, url: str) -> list[Part]:
    """The file at `url`, or a folder's parts in the order of their names."""
    url = check_allowed(service, project, url)
    storage = Storage(url, service.storage.outage_seconds)
    with blaming(url):
        sizes = storage.sizes()
        check_whole_table(url, _has_files)
        data = set(data_names(sizes))
        files: dict[str, File] = {}
        for name, size in sizes.items():
            try:
                plain = check_allowed(service, project, f"{url}/{name}")
            except InputError:
                if name in data:
                    raise
                continue
            local = url.startswith("/")
            files[name] = LocalFile(Path(plain)) if local else StoredFile(storage, name, size)
        parts = folder_parts(files)
    if not parts:
        raise InputError("source_not_found", f"There is no file at {url!r}.")
    return parts


def _has_files(url: str) -> bool:
    """Keys that open one folder alone are refused the folders around it."""
    with suppress(StorageRefused, FileMissing):
        return bool(Storage(url).sizes())
    return False


@contextmanager
def blaming(url: str) -> Iterator[None]:
    """Storage's errors within are about the user's URL."""
    try:
        yield
    except (StorageRefused, FileMissing) as error:
        code = "source_refused" if isinstance(error, StorageRefused) else "source_not_found"
        raise InputError(code, f"{url!r} cannot be read. {error.message}") from error


def _plain(url: str) -> str:
    """Without links or `..`, and with nothing that fsspec would take for a chain of protocols."""
    path = url.removeprefix("file://")
    if "::" not in url and url.isprintable():
        if path.startswith("/"):
            return os.path.realpath(path)
        if url.startswith("s3://") and not {".", ".."} & set(url.split("/")) and "?" not in url:
            return url.rstrip("/")
    raise InputError("bad_url", f"{url!r} is neither an absolute path nor a plain s3:// URL.")


def _within(url: str, prefix: str) -> bool:
    path = prefix.removeprefix("file://")
    plain = prefix if "://" in path else os.path.realpath(path)
    return f"{url}/".startswith(f"{plain.rstrip('/')}/")
