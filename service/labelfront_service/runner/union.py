"""Reads the union of a job's several datasets."""

import hashlib
from dataclasses import replace

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.union import reading_for, unite
from labelfront.stages.tasks import Executor
from labelfront.stages.unite import store_union
from labelfront_runtime.errors import InputError
from labelfront_service import unions
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.reading import read


def read_any(
    executor: Executor, service: Service, dataset: Row, folder: str
) -> tuple[DatasetInfo, str]:
    """Read a dataset that a user posted, or a union, into `folder`. Also gives its SHA-256."""
    return (_read_union if "parts" in dataset.source else read)(executor, service, dataset, folder)


def _read_union(
    executor: Executor, service: Service, dataset: Row, folder: str
) -> tuple[DatasetInfo, str]:
    """Its SHA-256 is that of its parts' own, in hexadecimal, one after another."""
    with service.database.read() as connection:
        rows = [unions.usable(connection, dataset.project, id) for id in dataset.source["parts"]]
    given, scratch = unions.parts_of(rows), f"{folder}/again"
    union, parts = unite(given, by_name=dataset.source.get("by_name", False)), []
    for row, part in zip(rows, given, strict=True):
        home, info = row.folder, part.info
        if like := reading_for(info.reading, union.reading):
            home = f"{scratch}/{row.id}"
            try:
                info, _ = read(executor, service, row, home, like=like)
            except InputError as error:
                message = f"{row.id}, read as {rows[0].id} was: {error.message}"
                raise error.reworded(message) from None
        parts.append((replace(part, info=info), service.storage / home))
    info = store_union(executor, union, parts, service.storage / folder)
    service.storage.remove(scratch)
    return info, hashlib.sha256("".join(row.sha256 for row in rows).encode()).hexdigest()
