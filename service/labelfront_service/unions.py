"""A job's several datasets as one more dataset, which no list shows.

A runner reads it once its parts are read. It serves every job on the same parts, and is deleted
with the last of those jobs, or with any part. A job has one even of one part where it trains labels
that the part's blocks lack: the vocabulary's unused labels, or those that were left out by reading
the part `like` other data. So has a job on a base, whose parts are read with the base's columns.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
from labelfront_service.tables import UNION_PREFIX, dataset_parts, datasets, jobs, new_id


class Planned(NamedTuple):
    """A union of which nothing is stored yet, since its job may still be refused."""

    source: dict[str, Any]
    info: DatasetInfo | None  # what it will be, once all its parts are read
    packed: PackedInfo | None
    like: PackedSchema | None  # how the base reads rows


def _is_plain(spec: JobSpec) -> bool:
    return len(spec.datasets) == 1 and not (spec.by_name or spec.base)


def _may_have_unseen_labels(row: Row) -> bool:
    is_like = row.source.get("options", {}).get("like")
    return bool(row.info.get("unseen_labels") if row.info else is_like)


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


def plan(
    service: Service, project: str, spec: JobSpec, base: Schema | None = None
) -> Planned | None:
    """None if the job trains on its one dataset as it is. Parts that do not fit are refused.

    `base` is how the job's base reads rows.
    """
    with service.database.read() as connection:
        rows = [usable(connection, project, each) for each in spec.datasets]
    if _is_plain(spec) and not _may_have_unseen_labels(rows[0]):
        return None
    source: dict[str, Any] = {"parts": spec.datasets, "by_name": spec.by_name}
    source |= {"base": spec.base, "split_column": spec.split_column} if base else {}
    like = PackedSchema.of(base) if base else None
    if not all(row.info for row in rows):
        return Planned(source, None, None, like)
    info = info_of(parts_of(rows, [infos.packed(service, row) for row in rows]), source, base)
    return Planned(source, info, PackedInfo.of(info), like)


def ensure(connection: sa.Connection, project: str, union: Planned) -> str:
    """Its id. It is made, or tried again if it has failed. The caller has locked its parts."""
    parts = union.source["parts"]
    query = sa.select(*datasets.c["id", "state", "source"]).with_for_update()
    rows = connection.execute(query.where(datasets.c.id.in_(containing(connection, parts[0]))))
    found = next((r for r in rows.all() if {"by_name": False} | r.source == union.source), None)
    if found and found.state != "failed":
        return str(found.id)
    # No id is used twice, since a deleted union's files may still be on their way out.
    id = str(found.id) if found else new_id(UNION_PREFIX.removesuffix("_"))
    values = {"state": "reading", "info": None, "error": None, "claims": 0, "lease_until": 0}
    if found:
        connection.execute(datasets.update().where(datasets.c.id == id).values(values))
    else:
        fixed = {"id": id, "project": project, "source": union.source, "created_at": now()}
        connection.execute(datasets.insert().values(values | fixed))
        connection.execute(dataset_parts.insert(), [{"whole": id, "part": each} for each in parts])
        if union.like:
            infos.record_like(connection, id, union.like)
    if union.packed:  # Until it is read, its info says what it will be.
        infos.record(connection, id, union.packed)
    return id


def release(connection: sa.Connection, job: Row) -> set[str]:
    """Delete the union that only this job uses. Returns its id, if there was one."""
    if not job.dataset.startswith(UNION_PREFIX):
        return set()
    connection.execute(sa.select(datasets.c.id).filter_by(id=job.dataset).with_for_update())
    others = sa.exists().where(jobs.c.dataset == job.dataset, jobs.c.id != job.id)
    if connection.scalar(sa.select(others)):
        return set()
    connection.execute(datasets.delete().filter_by(id=job.dataset))
    return {job.dataset}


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
