"""A job's labels in the database, and their results in storage.

A row of `label_runs` holds many labels, so that no label costs a statement. Its kinds are:

- `names`: a run of labels, with what a vocabulary says of them, since a job outlasts its dataset,
  and in a job on a base, which of them are `kept`;
- `trained`: the labels of one commit, in any order. A later row overrules an earlier one;
- `summaries`: a run's final figures, which count once the job has succeeded.

Results are stored a batch to a file, called a part. Jobs made by `retry`, `reselect` and
`thresholds`, or on a base, point into their parent's parts, which stay until no row points there.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.result import LabelResult
from labelfront.reports import summaries
from labelfront.spec import JobSpec
from labelfront.stages.parts import Results
from labelfront.stages.train import Trained
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.schema import Schema
from labelfront_service.compression import compressed, decompressed
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.tables import jobs, label_runs

MOST_NAMES_IN_SPEC = 1000  # a job's row is read at every poll, and written at every step


class Listing(NamedTuple):
    """A job's labels, packed so that a runner can pass them on."""

    runs: list[bytes]
    total: int
    few: list[str] | None  # those that are trained
    exclusive: bool

    @classmethod
    def of(cls, names: list[str], schema: Schema, trained: list[str] | None = None) -> Self:
        """A job on a base has only some labels `trained`."""
        synonyms = {name: "\n".join(each) or None for name, each in schema.label_synonyms.items()}
        chosen = None if trained is None else set(trained)
        runs = [
            names_run(names[run], schema.label_titles, synonyms, chosen)
            for run in summaries.runs(len(names))
        ]
        few = (trained or names) if len(trained or names) <= MOST_NAMES_IN_SPEC else None
        return cls(runs, len(names), few, schema.is_exclusive(names))


def names_run(
    names: list[str],
    titles: Mapping[str, str],
    synonyms: Mapping[str, str | None],
    trained: Collection[str] | None = None,
) -> bytes:
    columns = {"name": pa.array(names, pa.large_string())}
    for column, words in (("title", titles), ("synonyms", synonyms)):
        cells = pa.array(map(words.get, names)) if words else pa.nulls(len(names))
        columns[column] = cells.cast(pa.large_string())
    if trained is not None:
        columns["kept"] = pa.array([name not in trained for name in names])
    return summaries.to_bytes(pa.table(columns))


def plan(connection: sa.Connection, job: str, spec: JobSpec, listing: Listing) -> dict[str, Any]:
    """List the job's labels, all pending. Returns the job's columns that follow from it."""
    for number, content in enumerate(listing.runs):
        record_run(connection, job, "names", number, content)
    filled = spec.model_dump(exclude={"labels"})
    # The choice of a vocabulary also says which dataset the job trains on.
    filled["labels"] = {"vocabulary": True} if spec.by_name else listing.few
    return {"labels_total": listing.total, "exclusive": listing.exclusive, "spec": filled}


def record_run(connection: sa.Connection, job: str, kind: str, number: int, content: bytes) -> None:
    key = {"job": job, "kind": kind, "number": number}
    connection.execute(label_runs.delete().filter_by(**key))
    connection.execute(label_runs.insert(), key | {"content": content})


def stored_runs(
    connection: sa.Connection, job: str, kind: str, numbers: Collection[int] | None = None
) -> Iterator[bytes]:
    query = sa.select(label_runs.c.content).filter_by(job=job, kind=kind)
    if numbers is not None:
        query = query.where(label_runs.c.number.in_(numbers))
    return iter(connection.scalars(query.order_by(label_runs.c.number)))


def names_in(runs: Iterable[bytes]) -> list[str]:
    return [name for run in runs for name in summaries.from_bytes(run, ["name"])[0].to_pylist()]


def trained_in(runs: Iterable[bytes]) -> list[str]:
    """The labels that a job on a base trains."""
    tables = (summaries.from_bytes(run, ["name", "kept"]) for run in runs)
    return [name for t in tables for name in t["name"].filter(pc.invert(t["kept"])).to_pylist()]


def kept_refusal(label: str, what: str) -> InputError:
    return InputError(
        "label_kept",
        f"{shown(label)} was kept from the job's base, and was not trained on this job's rows. "
        f"{what} in the job that trained it.",
    )


def names_of(connection: sa.Connection, job: str) -> list[str]:
    return names_in(stored_runs(connection, job, "names"))


def spec_of(connection: sa.Connection, job: Row) -> JobSpec:
    """The job's spec with its labels, which the stored one leaves out where they are many."""
    spec = JobSpec(**job.spec)
    if spec.labels is None and job.labels_total:
        names = (trained_in if spec.base else names_in)(stored_runs(connection, job.id, "names"))
        return spec.model_copy(update={"labels": names})
    return spec


def titles_of(service: Service, job: str, names: Collection[str]) -> dict[str, str]:
    """The titles of a few of the job's labels."""
    titles: dict[str, str] = {}
    with service.database.read() as connection:
        for run in stored_runs(connection, job, "names"):
            table = summaries.from_bytes(run, ["name", "title"]).drop_null()
            table = table.filter(pc.is_in(table["name"], pa.array(names, pa.large_string())))
            titles.update(zip(*table.to_pydict().values(), strict=True))
    return titles


def inherit(connection: sa.Connection, parent: Row, child: str) -> dict[str, Any]:
    """Copy the parent's labels, and where the finished ones have their results."""
    _copy(connection, parent.id, child, ["names", "trained"])
    return {name: getattr(parent, name) for name in ("labels_total", "labels_done", "exclusive")}


def keep(connection: sa.Connection, base: str, job: str, trained: Array) -> None:
    """Point all labels but those to be `trained` at the base's results. They have its indices."""
    _copy(connection, base, job, ["trained"])
    record(connection, job, Trained.none(trained))


def _copy(connection: sa.Connection, source: str, job: str, kinds: list[str]) -> None:
    columns = list(label_runs.c["kind", "number", "origin", "content"])
    copies = sa.select(sa.literal(job), *columns)
    copies = copies.where(label_runs.c.job == source, label_runs.c.kind.in_(kinds))
    connection.execute(label_runs.insert().from_select(["job", *columns], copies))


def origins(connection: sa.Connection, job: str) -> list[str]:
    query = sa.select(label_runs.c.origin).filter_by(job=job).distinct()
    return list(filter(None, connection.scalars(query)))


def folder_of(job: str) -> str:
    return f"parts/{job}"


def record(
    connection: sa.Connection, job: str, trained: Trained, origin: str | None = None
) -> None:
    """Point these labels at their results, which are in the parts of `origin` or of this job."""
    arrays = trained._asdict()
    content = compressed(pack(arrays.pop("parts"), arrays))
    last = sa.select(sa.func.max(label_runs.c.number)).filter_by(job=job, kind="trained")
    row = {"job": job, "kind": "trained", "number": (connection.scalar(last) or 0) + 1}
    connection.execute(label_runs.insert(), row | {"origin": origin or job, "content": content})


def record_failures(connection: sa.Connection, job: str, causes: Mapping[int, str]) -> None:
    errors = {str(index): cause for index, cause in causes.items()}
    connection.execute(jobs.update().filter_by(id=job).values(label_errors=errors))


def reset(connection: sa.Connection, job: str, indices: Sequence[int]) -> None:
    """Have these labels trained again."""
    record(connection, job, Trained.none(np.array(indices, np.int32)))


def reset_all(connection: sa.Connection, job: str) -> None:
    connection.execute(label_runs.delete().filter_by(job=job, kind="trained"))


def batches(service: Service, job: str) -> Iterator[Trained]:
    """What has been committed, in order."""
    with service.database.read() as connection:
        for content in stored_runs(connection, job, "trained"):
            parts, arrays = unpack(decompressed(content))
            yield Trained(parts, **arrays)


def unfinished(service: Service, job: str, total: int) -> Array:
    done = np.zeros(total, bool)
    for batch in batches(service, job):
        done[batch.labels] = batch.has_result
    return np.flatnonzero(~done).astype(np.int32)


def results(service: Service, job: str, total: int) -> Results:
    """In the labels' order. A label that has not been trained has the size -1."""
    return Trained.results(service.storage, batches(service, job), total)


@dataclass(frozen=True)
class StoredResults(Sequence[LabelResult]):
    """A job's results. One can be looked up while others are trained."""

    service: Service
    job: Row
    folds: Array | None = None  # as for `Results`

    def __len__(self) -> int:
        return int(self.job.labels_total)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            if index >= len(self):
                raise NotFound("label_not_found", f"The job has no label {index}.")
            if self._all.locations[index, 2] < 0:
                raise Conflict("label_not_trained", f"Label {index} has not been trained.")
        return self._all[index]

    def __iter__(self) -> Iterator[LabelResult]:
        return iter(self._all)

    @cached_property
    def _all(self) -> Results:
        return replace(results(self.service, self.job.id, len(self)), folds=self.folds)
