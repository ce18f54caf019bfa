"""A job's labels: their rows in the database, and their results in storage.

Results are stored a batch to a file, called a part. Jobs made by `retry`, `reselect` and
`thresholds` point into their parent's parts, which stay until no label points there.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from labelfront.learners.result import LabelResult
from labelfront.spec import JobSpec
from labelfront.stages.parts import Results
from labelfront.stages.train import Trained
from labelfront_runtime.arrays import Array
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.tables import labels

_LOCATION = ("origin", "part", "start", "size")
_INSERTED_AT_ONCE = 2000  # each takes a kilobyte until then
MOST_NAMES_IN_SPEC = 1000  # a job's row is read at every poll, and written at every step


def plan(
    connection: sa.Connection, job: str, spec: JobSpec, names: list[str], dataset: Row
) -> dict[str, Any]:
    """List the job's labels, all pending. Returns the job's columns that follow from it."""
    if not names:
        return {}
    reading = dataset.info["reading"]
    titles, synonyms = reading.get("label_titles", {}), reading.get("label_synonyms", {})

    def row(index: int, name: str) -> dict[str, Any]:
        words = {"title": titles.get(name), "synonyms": "\n".join(synonyms.get(name, ())) or None}
        return {"job": job, "index": index, "name": name, **words}

    connection.execute(labels.delete().where(labels.c.job == job))
    for first in range(0, len(names), _INSERTED_AT_ONCE):
        batch = enumerate(names[first : first + _INSERTED_AT_ONCE], first)
        connection.execute(labels.insert(), [row(*label) for label in batch])
    filled = spec.model_dump()
    if not spec.by_name:  # That choice also says which dataset the job trains on.
        filled["labels"] = names if len(names) <= MOST_NAMES_IN_SPEC else None
    return {"labels_total": len(names), "labels_done": 0, "spec": filled}


def names_of(connection: sa.Connection, job: str) -> list[str]:
    query = sa.select(labels.c.name).where(labels.c.job == job).order_by(labels.c.index)
    return list(connection.scalars(query))


def titles_of(service: Service, job: str, names: Collection[str] | None = None) -> dict[str, str]:
    """The titles of the job's labels, or of these few."""
    has_title = (labels.c.job == job) & labels.c.title.is_not(None)
    query = sa.select(labels.c.name, labels.c.title).where(has_title)
    if names is not None:
        query = query.where(labels.c.name.in_(names))
    with service.database.read() as connection:
        return dict(connection.execute(query).tuples().all())


def inherit(
    connection: sa.Connection, parent: Row, child: str, *, summaries: bool
) -> dict[str, Any]:
    """Copy the parent's labels, of which only the finished ones keep their state."""
    kept = list(labels.c["index", "name", "title", "synonyms", *_LOCATION])
    if summaries:
        kept.append(labels.c.summary)
    state = sa.case((labels.c.state == "succeeded", "succeeded"), else_="pending")
    copies = sa.select(sa.literal(child), state, *kept).where(labels.c.job == parent.id)
    connection.execute(labels.insert().from_select(["job", "state", *kept], copies))
    return {name: getattr(parent, name) for name in ("labels_total", "labels_done", "exclusive")}


def origins(connection: sa.Connection, job: str) -> list[str]:
    query = sa.select(labels.c.origin).where(labels.c.job == job, labels.c.origin.is_not(None))
    return list(connection.scalars(query.distinct()))


def folder_of(job: str) -> str:
    return f"parts/{job}"


def record(connection: sa.Connection, job: str, trained: Sequence[Trained]) -> None:
    """Point these labels at their results."""
    rows = []
    for index, (part, start, size), summary in trained:
        _, origin, name = part.split("/")
        rows.append((index, origin, name, start, size, summary))
    columns = ["origin", "part", "start", "size", "summary"]
    _update(connection, job, columns, rows, also="state = 'succeeded', error = NULL")


def record_summaries(connection: sa.Connection, job: str, first: int, texts: Sequence[str]) -> None:
    """The JSON of the labels from index `first` on."""
    _update(connection, job, ["summary"], list(enumerate(texts, first)))


def record_failures(connection: sa.Connection, job: str, causes: Mapping[int, str]) -> None:
    _update(connection, job, ["error"], list(causes.items()), also="state = 'failed'")


def reset(connection: sa.Connection, job: str, indices: Sequence[int]) -> None:
    """Have these labels trained again."""
    rows = [(index, None) for index in indices]
    _update(connection, job, ["summary"], rows, also="state = 'pending'")


def _update(
    connection: sa.Connection,
    job: str,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    also: str | None = None,
) -> None:
    """Each row is a label's index, then its values. This is plain SQL, and on PostgreSQL one
    statement, since SQLAlchemy's work on each row would be most of what a label costs a runner."""
    if not rows:
        return
    fixed = [also] if also else []
    if connection.dialect.name == "sqlite":
        changes = ", ".join([*(f"{name} = ?{i}" for i, name in enumerate(columns, 3)), *fixed])
        query = f'UPDATE labels SET {changes} WHERE job = ?1 AND "index" = ?2'
        connection.exec_driver_sql(query, [(job, *row) for row in rows])
        return
    kinds = {name: labels.c[name].type.compile(connection.dialect) for name in columns}
    casts = [f"{name} = (given ->> {i})::{kinds[name]}" for i, name in enumerate(columns, 1)]
    query = (
        f"UPDATE labels SET {', '.join([*casts, *fixed])}"
        " FROM jsonb_array_elements(%s::jsonb) given"
        ' WHERE job = %s AND "index" = (given ->> 0)::integer AND "index" BETWEEN %s AND %s'
    )
    indices = [row[0] for row in rows]
    connection.exec_driver_sql(query, (json.dumps(rows), job, min(indices), max(indices)))


def unfinished(service: Service, job: str) -> Array:
    query = sa.select(labels.c.index).order_by(labels.c.index)
    with service.database.read() as connection:
        rows = connection.execute(query.where(labels.c.job == job, labels.c.state != "succeeded"))
        return np.fromiter(rows.scalars(), np.int32)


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


@dataclass(frozen=True)
class StoredResults(Sequence[LabelResult]):
    """A job's results. One is looked up by itself, which also works while others are trained."""

    service: Service
    job: Row
    folds: Array | None = None  # as for `Results`

    def __len__(self) -> int:
        return int(self.job.labels_total)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._all[index]
        rows = page(self.service, self.job.id, after=index - 1, limit=1)
        if not rows:
            raise NotFound("label_not_found", f"The job has no label {index}.")
        if rows[0]["state"] != "succeeded":
            raise Conflict("label_not_trained", f"Label {index} has not been trained.")
        location = _location(*(rows[0][name] for name in _LOCATION))
        return replace(Results.at(self.service.storage, [location]), folds=self.folds)[0]

    def __iter__(self) -> Iterator[LabelResult]:
        return iter(self._all)

    @cached_property
    def _all(self) -> Results:
        return replace(results(self.service, self.job.id), folds=self.folds)


def results(service: Service, job: str) -> Results:
    """The results of a job whose labels have all been trained, in the labels' order."""
    query = sa.select(*labels.c[_LOCATION]).where(labels.c.job == job).order_by(labels.c.index)
    with service.database.read() as connection:
        return Results.at(service.storage, (_location(*row) for row in connection.execute(query)))


def _location(origin: str, part: str, start: int, size: int) -> tuple[str, int, int]:
    return f"parts/{origin}/{part}", start, size
