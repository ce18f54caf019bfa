"""Reads the union of a job's several datasets."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from labelfront.dataset.store import Store
from labelfront.readers.union import reading_for
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.stages.unite import Union, store_union
from labelfront_runtime.errors import InputError
from labelfront_service import infos, unions
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.infos import PackedInfo, PackedSchema
from labelfront_service.reading import pack, read


def read_any(
    executor: Executor, service: Service, dataset: Row, folder: str
) -> tuple[PackedInfo, str]:
    """Read a dataset that a user posted, or a union, into `folder`. Also gives its SHA-256."""
    return (_read_union if "parts" in dataset.source else read)(executor, service, dataset, folder)


def _read_union(
    executor: Executor, service: Service, dataset: Row, folder: str
) -> tuple[PackedInfo, str]:
    """Its SHA-256 is that of its parts' own, in hexadecimal, one after another."""
    with service.database.read() as connection:
        rows = [unions.usable(connection, dataset.project, id) for id in dataset.source["parts"]]
    given, scratch = [infos.packed(service, row) for row in rows], f"{folder}/again"
    base = infos.like(service, dataset)
    planning = partial(_plan, service.storage, rows, given, dataset.source, base)
    (planned,) = executor.hold([Task("Uniting the datasets", planning)])
    likes = executor.run(Task("Comparing the datasets", partial(_readings, planned)))
    again: dict[int, tuple[PackedInfo, Store]] = {}
    for index, (row, like) in enumerate(zip(rows, likes, strict=True)):
        if like:
            home = f"{scratch}/{row.id}"
            try:
                info, _ = read(executor, service, row, home, like=like.unpack)
            except InputError as error:
                other = "the base's data" if base else rows[0].id
                message = f"{row.id}, read as {other} was: {error.message}"
                raise error.reworded(message) from None
            again[index] = info, service.storage / home
    (union,) = executor.hold([Task("Uniting the datasets", partial(_with, planned, again))])
    info = pack(executor, store_union(executor, union, service.storage / folder))
    service.storage.remove(scratch)
    return info, hashlib.sha256("".join(row.sha256 for row in rows).encode()).hexdigest()


def _plan(
    storage: Store,
    rows: Sequence[Row],
    given: Sequence[PackedInfo],
    source: Mapping[str, Any],
    base: PackedSchema | None,
) -> Union:
    parts = unions.parts_of(rows, given)
    folders = (storage / row.folder for row in rows)
    return Union(
        unions.info_of(parts, source, base and base.unpack()),
        list(zip(parts, folders, strict=True)),
    )


def _readings(union: Held[Union]) -> list[PackedSchema | None]:
    """How each part is to be read again, if it is."""
    info, parts = union.get()
    likes = (
        reading_for(part.info.reading, info.reading)
        or (part.info.reading if part.info.unseen_labels else None)
        for part, _ in parts
    )
    return [PackedSchema.of(like) if like else None for like in likes]


def _with(union: Held[Union], again: dict[int, tuple[PackedInfo, Store]]) -> Union:
    """The union with the parts that were read again."""
    info, parts = union.get()
    parts = list(parts)
    for index, (packed, folder) in again.items():
        parts[index] = replace(parts[index][0], info=packed.unpack()), folder
    return Union(info, parts)
