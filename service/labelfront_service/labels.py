"""A job's labels: their rows in the database, and their results in storage.

Results are stored a batch to a file, called a part. Jobs made by `retry` and `reselect` point into
their parent's parts, which stay until no label points there.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from labelfront.learners.result import LabelResult
from labelfront.spec import JobSpec
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.storage import Storage
from labelfront_service.tables import labels

READ_AHEAD_BYTES = 4 * 2**20
MOST_NAMES_IN_SPEC = 1000  # a job's row is read at every poll, and written at every step


def plan(connection: sa.Connection, job: str, spec: JobSpec, names: list[str]) -> dict[str, Any]:
    """List the job's labels, all pending. Returns the job's columns that follow from it."""
    if not names:
        return {}
    connection.execute(labels.delete().where(labels.c.job == job))
    rows = [{"job": job, "index": index, "name": name} for index, name in enumerate(names)]
    connection.execute(labels.insert(), rows)
    filled = spec.model_dump() | {"labels": names if len(names) <= MOST_NAMES_IN_SPEC else None}
    return {"labels_total": len(names), "labels_done": 0, "spec": filled}


def names_of(connection: sa.Connection, job: str) -> list[str]:
    query = sa.select(labels.c.name).where(labels.c.job == job).order_by(labels.c.index)
    return list(connection.scalars(query))


def inherit(connection: sa.Connection, parent: Row, child: str) -> dict[str, Any]:
    """Copy the parent's labels, of which only the finished ones keep their state."""
    kept = [
        labels.c[name] for name in ("index", "name", "summary", "origin", "part", "start", "size")
    ]
    state = sa.case((labels.c.state == "succeeded", "succeeded"), else_="pending")
    copies = sa.select(sa.literal(child), state, *kept).where(labels.c.job == parent.id)
    connection.execute(labels.insert().from_select(["job", "state", *kept], copies))
    return {name: getattr(parent, name) for name in ("labels_total", "labels_done", "exclusive")}


def origins(connection: sa.Connection, job: str) -> list[str]:
    query = sa.select(labels.c.origin).where(labels.c.job == job, labels.c.origin.is_not(None))
    return list(connection.scalars(query.distinct()))


def write_part(
    storage: Storage, job: str, results: Mapping[int, bytes]
) -> dict[int, dict[str, Any]]:
    """Store results, and return the columns that point at each. Until then the part is unused."""
    part, start, places = secrets.token_hex(12), 0, {}
    storage.write(f"parts/{job}/{part}", b"".join(results.values()))
    for index, content in results.items():
        places[index] = {"origin": job, "part": part, "start": start, "size": len(content)}
        start += len(content)
    return places


def update(connection: sa.Connection, job: str, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the same columns, to each label's own values."""
    if changes:
        query = labels.update().where(labels.c.job == job, labels.c.index == sa.bindparam("place"))
        connection.execute(query, [{"place": index, **own} for index, own in changes.items()])


def unfinished(service: Service, job: str) -> dict[int, str]:
    query = sa.select(labels.c.index, labels.c.name).order_by(labels.c.index)
    with service.database.read() as connection:
        rows = connection.execute(query.where(labels.c.job == job, labels.c.state != "succeeded"))
        return dict(rows.all())


def page(
    service: Service,
    job: str,
    *,
    state: str | None = None,
    name: str | None = None,
    after: int = -1,
    limit: int | None = None,
) -> list[Mapping[str, Any]]:
    query = labels.select().where(labels.c.job == job, labels.c.index > after)
    if state is not None:
        query = query.where(labels.c.state == state)
    if name is not None:
        query = query.where(labels.c.name == name)
    with service.database.read() as connection:
        rows = connection.execute(query.order_by(labels.c.index).limit(limit)).mappings()
        return [dict(row) for row in rows]


def result(service: Service, job: str, index: int) -> LabelResult:
    rows = page(service, job, after=index - 1, limit=1)
    if not rows:
        raise NotFound("label_not_found", f"The job has no label {index}.")
    if rows[0]["state"] != "succeeded":
        raise Conflict("label_not_trained", f"Label {index} has not been trained.")
    place = _place(rows[0])
    return LabelResult.from_bytes(service.storage.read(*place))


class Results(Sequence[LabelResult]):
    """All results of a job, read from storage on use. Neighbours in a part share a request."""

    def __init__(
        self, service: Service, job: str, replaced: Mapping[int, LabelResult] | None = None
    ) -> None:
        query = sa.select(*labels.c["origin", "part", "start", "size"]).where(labels.c.job == job)
        with service.database.read() as connection:
            rows = connection.execute(query.order_by(labels.c.index)).mappings()
            self._places = [_place(row) for row in rows]
        self._storage = service.storage
        self._replaced = replaced or {}
        self._window = "", 0, b""

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if index in self._replaced:
            return self._replaced[index]
        name, start, end = self._places[index]
        held, first, content = self._window
        if held != name or start < first or end > first + len(content):
            first, content = (
                start,
                self._storage.read(name, start, max(end, start + READ_AHEAD_BYTES)),
            )
            self._window = name, first, content
        return LabelResult.from_bytes(content[start - first : end - first])


def _place(row: Mapping[Any, Any]) -> tuple[str, int, int]:
    return f"parts/{row['origin']}/{row['part']}", row["start"], row["start"] + row["size"]
