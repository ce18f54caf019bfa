"""Runs the stage `read` on a dataset's upload or URL: at first, and whenever it is needed again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from labelfront.cancel import checkpoint
from labelfront.dataset.info import DatasetInfo
from labelfront.readers.files import File, LocalFile, Part, StoredFile
from labelfront.stages.read import read as read_stage
from labelfront.stages.tasks import Executor, Held, Task
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_service import infos, sources
from labelfront_service.context import Files, Service
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError
from labelfront_service.infos import PackedInfo
from labelfront_service.sources import Source
from labelfront_service.storage import Storage


def read(
    executor: Executor,
    service: Service,
    dataset: Row,
    folder: str,
    *,
    like: Callable[[], Schema] | None = None,
) -> tuple[PackedInfo, str]:
    """Read into `folder`, the dataset's own way or `like` another. Also gives the SHA-256."""
    source = Source.model_validate(dataset.source)
    locate = partial(_locate, service.for_workers(), dataset)
    # A path names a file on this host, which the workers of a cluster cannot see.
    local = service.settings.ray_address is not None and (source.url or "").startswith("/")
    parts, label_file, sha256 = (
        locate() if local else executor.run(Task("Finding the data", locate))
    )
    if like is None and (own := infos.like(service, dataset)):
        like = own.unpack
    request = source.request(label_file, service.settings.limits, like)
    out, scratch = service.storage / folder, f"{folder}/segments"
    try:
        if local:
            parts = [_copied(part, service.storage / scratch, n) for n, part in enumerate(parts)]
        info = read_stage(executor, parts, request, out, service.storage / scratch)
        return pack(executor, info), sha256
    finally:
        with suppress(ServiceError):
            service.storage.remove(scratch)


def pack(executor: Executor, info: Held[DatasetInfo]) -> PackedInfo:
    return executor.run(Task("Describing the dataset", partial(_packed, info)))


def _packed(info: Held[DatasetInfo]) -> PackedInfo:
    return PackedInfo.of(info.get())


def _copied(part: Part, scratch: Storage, number: int) -> Part:
    checkpoint()
    name = f"source-{number}"
    scratch.write(name, cast(LocalFile, part.file).path)
    return replace(part, file=StoredFile(scratch, name, part.file.size))


def _locate(service: Files, dataset: Row) -> tuple[list[Part], File | None, str]:
    """A dataset's parts, its label file, and the parts' SHA-256, which must be what it was."""
    source = Source.model_validate(dataset.source)
    home = service.storage / f"datasets/{dataset.id}"

    def stored(name: str) -> File:
        return StoredFile(home, name, home.size(name))

    label_file = stored("label-file") if source.has_label_file else None
    if source.url is None:
        parts = [Part(stored("source"))]
        is_new = dataset.state == "reading" and dataset.sha256
        sha256 = dataset.sha256 if is_new else sources.checksum([parts[0].file])
    else:
        parts = sources.find_parts(service, dataset.project, source.url)
        with sources.blaming(source.url):
            sha256 = sources.checksum(part.file for part in parts)
    if dataset.sha256 not in (None, sha256):
        message = f"The data of {dataset.id} has changed since it was read. Post it again."
        raise InputError("source_changed", message)
    return parts, label_file, sha256
