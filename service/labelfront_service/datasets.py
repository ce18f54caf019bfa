"""Datasets: storing, reading and deleting them."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from labelfront.dataset.stored import StoredDataset
from labelfront.readers.files import LocalFile, Part
from labelfront.readers.options import ReadOptions
from labelfront.stages.read import read_parts
from labelfront_runtime.errors import InputError
from labelfront_service import infos, models, records, sources, trash, unions
from labelfront_service.context import Service
from labelfront_service.database import Row, now
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.infos import PackedInfo, PackedSchema
from labelfront_service.records import Caller
from labelfront_service.sources import Source
from labelfront_service.tables import UNFINISHED, datasets, jobs, new_id


@dataclass(frozen=True)
class NewDataset:
    """Either a local copy of an upload, or a URL."""

    file: Path | None = None
    file_name: str | None = None  # the user's for it
    url: str | None = None
    label_file: Path | None = None
    labels: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    name: str | None = None
    id: str = field(default_factory=partial(new_id, "ds"))
    by_runner: bool = False  # however small it is


def create(service: Service, caller: Caller, new: NewDataset) -> Row:
    """Read a small upload now. Leave a large one, or a URL, to a runner."""
    if (new.file is None) == (new.url is None):
        raise InputError("no_data", "Give the data as either `file` or `url`.")
    with suppress(NotFound):  # this may be a second attempt
        return records.get(service, datasets, caller.project, new.id)
    sums = [file and sources.checksum([LocalFile(file)]) for file in (new.file, new.label_file)]

    def store(common: dict[str, Any]) -> Row:
        source = Source(
            url=new.url and sources.check_allowed(service, caller.project, new.url),
            file_name=new.file_name or new.name,
            has_label_file=new.label_file is not None,
            labels=new.labels,
            options=new.options,
        )
        id, like = new.id, _like(service, caller.project, new.options.like)
        with trash.unless_created(service, id):
            folder = f"datasets/{id}/blocks"
            info = _store_files(service, new, source, like, folder)
            values = common | {"id": id, "name": new.name, "sha256": sums[0], "state": "reading"}
            values["source"] = source.model_dump(exclude_unset=True)
            with service.database.write() as connection:
                connection.execute(datasets.insert().values(values))
                if like:
                    infos.record_like(connection, id, like)
                if info:
                    infos.record(connection, id, info, state="ready", folder=folder)
                return connection.execute(datasets.select().filter_by(id=id)).one()

    request = [sums, new.url, new.labels, new.options.model_dump(), new.name]
    return records.create_once(service, datasets, caller, request, store)


def workers_are_idle(service: Service) -> bool:
    waiting = (
        sa.select(jobs.c.id).where(jobs.c.state.in_(UNFINISHED)),
        sa.select(datasets.c.id).where(datasets.c.state == "reading"),
    )
    with service.database.read() as connection:
        return not any(connection.scalar(query.limit(1)) for query in waiting)


def progress(service: Service, project: str, id: str) -> tuple[Row, bool]:
    """The dataset, and whether a runner is reading it."""
    with service.database.read() as connection:
        held = sa.select(datasets.c.id).where(datasets.c.id == id, datasets.c.lease_until > now())
        return records.find(connection, datasets, project, id), bool(connection.scalar(held))


def open_stored(service: Service, dataset: Row) -> StoredDataset:
    return StoredDataset(service.storage / dataset.folder)


def delete(service: Service, project: str, id: str, *, unused: bool = False) -> None:
    """With `unused`, a finished job keeps it too."""

    def check(connection: sa.Connection) -> set[str]:
        records.find(connection, datasets, project, id, lock=True)
        wholes = unions.containing(connection, id)
        named = jobs.c.dataset.in_([id, *wholes]) | (jobs.c.test_dataset == id)
        users = sa.select(jobs.c.id).where(
            named, sa.true() if unused else jobs.c.state.in_(UNFINISHED)
        )
        if user := connection.scalar(users.limit(1)):
            unfinished = "" if unused else " and has not finished"
            raise Conflict("dataset_in_use", f"Job {user} uses this dataset{unfinished}.")
        connection.execute(datasets.delete().where(datasets.c.id.in_(wholes)))
        return {id, *wholes}

    trash.delete(service, datasets, id, check)


def _store_files(
    service: Service, new: NewDataset, source: Source, like: PackedSchema | None, folder: str
) -> PackedInfo | None:
    """A small upload is also read, into `folder`."""
    info = None
    small = new.file and new.file.stat().st_size <= service.settings.background_bytes
    if new.file and small and not new.by_runner:
        label_file = LocalFile(new.label_file) if new.label_file else None
        request = source.request(label_file, service.settings.limits, like.unpack if like else None)
        info = PackedInfo.of(
            read_parts([Part(LocalFile(new.file))], service.storage / folder, request)
        )
    for name, file in (("source", new.file), ("label-file", new.label_file)):
        if file:
            service.storage.write(f"datasets/{new.id}/{name}", file)
    return info


def _like(service: Service, project: str, id: str | None) -> PackedSchema | None:
    if id is None:
        return None
    try:
        if id.startswith("job_"):
            job = records.check_usable(records.get(service, jobs, project, id))
            return PackedSchema.of(models.schema_of(service, job))
        other = records.get(service, datasets, project, id)
    except NotFound as error:
        raise InputError(error.code, f"options.like: {error}") from None
    if other.state != "ready":
        raise InputError("dataset_not_ready", f"options.like: {id} is {other.state}, not ready.")
    return PackedSchema.of(infos.load(service, other).reading)
