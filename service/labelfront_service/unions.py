"""A job's several datasets as one more dataset, which no list shows.

A runner reads it once its parts are read. It serves every job on the same parts, and is deleted
with any of them. A job has one even of one part where it trains labels that the part's blocks lack:
the vocabulary's unused labels, or those that were left out by reading the part `like` other data.
So has a job on a base, for which the parts are read with the base's columns.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.labels.unseen import with_unseen_labels
from labelfront.readers.on_base import unite_on_base
from labelfront.readers.union import Part, unite
from labelfront.spec import JobSpec
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_service import infos, records
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import NotFound
from labelfront_service.infos import PackedInfo, PackedSchema
from labelfront_service.tables import UNION_PREFIX, dataset_parts, datasets


def _is_plain(spec: JobSpec) -> bool:
    return len(spec.datasets) == 1 and not (spec.by_name or spec.base)


def _may_have_unseen_labels(row: Row) -> bool:
    is_like = row.source.get("options", {}).get("like")
    return bool(row.info.get("unseen_labels") if row.info else is_like)


def union_id(spec: JobSpec) -> str:
    # No id holds a control character.
    key = "\n".join(spec.datasets) + ("\tby name" if spec.by_name else "")
    key += f"\t{spec.base}\t{spec.split_column!r}" if spec.base else ""
    return UNION_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:24]


def usable(connection: sa.Connection, project: str, id: str, *, lock: bool = False) -> Row:
    """A dataset that a job names."""
    try:
        dataset = records.find(connection, datasets, project, id, lock=lock)
    except NotFound as error:
        raise InputError(error.code, error.message) from None
    if dataset.state == "failed":
        subject = "The datasets" if id.startswith(UNION_PREFIX) else f"Dataset {id}"
        raise InputError(
            "dataset_failed", f"{subject} could not be read: {dataset.error['message']}"
        )
    return dataset


def ensure(service: Service, project: str, spec: JobSpec, base: Schema | None = None) -> str:
    """The id of the one dataset that the job trains on. `base` is how its base reads rows.

    A union is made, or tried again. Parts that do not fit are refused.
    """
    with service.database.read() as connection:
        rows = [usable(connection, project, each) for each in spec.datasets]
    if _is_plain(spec) and not _may_have_unseen_labels(rows[0]):
        return spec.datasets[0]
    id = union_id(spec)
    source = {"parts": spec.datasets, "by_name": spec.by_name, "split_column": spec.split_column}
    # Until it is read, `info` says what it will be, for the checks of a job.
    info = None
    if all(row.info for row in rows):
        parts = parts_of(rows, [infos.packed(service, row) for row in rows])
        info = PackedInfo.of(info_of(parts, source, base))
    with service.database.write() as connection:
        for each in sorted(spec.datasets):
            usable(connection, project, each, lock=True)
        state = connection.scalar(sa.select(datasets.c.state).where(datasets.c.id == id))
        values = {"state": "reading", "info": None, "error": None, "claims": 0, "lease_until": 0}
        if state == "failed":
            connection.execute(datasets.update().where(datasets.c.id == id).values(values))
        elif state is None:
            fixed = {"id": id, "project": project, "source": source}
            connection.execute(datasets.insert().values(values | fixed | {"created_at": now()}))
            links = [{"whole": id, "part": each} for each in spec.datasets]
            connection.execute(dataset_parts.insert(), links)
            if base:
                infos.record_like(connection, id, PackedSchema.of(base))
        if info and state in ("failed", None):
            infos.record(connection, id, info)
    return id


def info_of(parts: Sequence[Part], source: Mapping[str, Any], base: Schema | None) -> DatasetInfo:
    if base:
        return unite_on_base(parts, base, source["split_column"])
    return unite(parts, by_name=source.get("by_name", False))


def parts_of(rows: Sequence[Row], packed: Sequence[PackedInfo]) -> list[Part]:
    pairs = zip(rows, (with_unseen_labels(each.unpack()) for each in packed), strict=True)
    return [Part(row.id, info, _lists_labels(row, info), row.name) for row, info in pairs]


def _lists_labels(row: Row, info: DatasetInfo) -> bool:
    is_like = row.source.get("options", {}).get("like")
    return bool(row.source.get("has_label_file") and not is_like and not info.label_parents)


def containing(connection: sa.Connection, part: str) -> list[str]:
    query = sa.select(dataset_parts.c.whole).where(dataset_parts.c.part == part)
    return list(connection.scalars(query))
