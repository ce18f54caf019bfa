"""A job's labels as they are shown: a few columns of all of them, or all of a few."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.reports import summaries
from labelfront.selection.confusion import Confusion, precision_recall_f1
from labelfront.stages.train import COUNTS
from labelfront_runtime.arrays import Array
from labelfront_service import labels
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound


class LabelFigures:
    """Until a job has succeeded, its figures are those that training reported.

    A scoring job's `positives` and `negatives` count the scored rows.
    """

    def __init__(self, service: Service, job: Row) -> None:
        self._service, self._job = service, job
        self._is_final = job.state == "succeeded" or bool(job.model)
        self._errors = {int(index): cause for index, cause in (job.label_errors or {}).items()}
        self._figures: dict[str, Array] = {}

    def __len__(self) -> int:
        return int(self._job.labels_total)

    def words(self, column: str) -> Any:
        """Each label's `name`, `title` or `synonyms`, as an Arrow array."""
        chunks = [
            each for run in self._names for each in summaries.from_bytes(run, [column])[0].chunks
        ]
        return pa.chunked_array(chunks, pa.large_string()).combine_chunks()

    @cached_property
    def kept(self) -> Array:
        """Whether each label scores as in the job's base, and is not trained."""
        if not (self._job.spec.get("base") and len(self)):
            return np.zeros(len(self), bool)
        return np.concatenate([summaries.from_bytes(run, ["kept"])[0] for run in self._names])

    def figure(self, name: str) -> Array:
        """Each label's `positives`, or a figure such as `test_f1`, with NaN where it has none."""
        if name not in self._figures:
            self._figures[name] = self._final(name) if self._is_final else self._provisional(name)
        return self._figures[name]

    def has_state(self, state: str) -> Array:
        failed = np.zeros(len(self), bool)
        failed[list(self._errors)] = True
        if state == "succeeded":
            return self._trained
        return ~self._trained & (failed if state == "failed" else ~failed)

    def page(
        self,
        *,
        state: str | None = None,
        name: str | None = None,
        after: int = -1,
        limit: int | None = None,
    ) -> list[dict[str, Any]]:
        chosen = self.has_state(state) if state else np.ones(len(self), bool)
        if name is not None:
            chosen = chosen & np.asarray(pc.equal(self.words("name"), name))
        return self.rows((after + 1 + np.flatnonzero(chosen[after + 1 :]))[:limit])

    def rows(self, indices: Sequence[int] | Array) -> list[dict[str, Any]]:
        """These labels, in this order."""
        indices = np.asarray(indices, np.int64)
        numbers, offsets = np.divmod(indices, summaries.RUN_LABELS)
        needed, found = np.unique(numbers).tolist(), {}
        figures = dict(zip(needed, self._runs("summaries", needed), strict=False))
        for number, names in zip(needed, self._runs("names", needed), strict=True):
            chosen, within = indices[numbers == number].tolist(), offsets[numbers == number]
            shown: Sequence[Any] = [self._summary(index) for index in chosen]
            if number in figures:
                shown = summaries.rows_of(summaries.from_bytes(figures[number]).take(within))
                shown = [*map(_of_scored_rows, shown)] if self._job.model else shown
            words = summaries.from_bytes(names).take(within).to_pylist()
            for index, named, summary in zip(chosen, words, shown, strict=True):
                found[index] = {"index": index, **named, **self._state(index), "summary": summary}
        return [found[index] for index in indices.tolist()]

    def _state(self, index: int) -> dict[str, str | None]:
        if self._trained[index]:
            return {"state": "succeeded", "error": None}
        error = self._errors.get(index)
        return {"state": "pending" if error is None else "failed", "error": error}

    def _summary(self, index: int) -> dict[str, Any] | None:
        if self._is_final or not self._trained[index]:
            return None
        positives, negatives, constant, *confusion = self._counts[index].tolist()
        counts = {"positives": positives, "negatives": negatives, "constant": bool(constant)}
        return counts | {"validation": Confusion(*confusion).metrics()}

    def _final(self, name: str) -> Array:
        if name == "positives" and self._job.model and self._summaries:
            return np.nan_to_num(self._final("test_positives"))
        tables = [summaries.from_bytes(run, [name]) for run in self._summaries]
        if not tables or not tables[0].num_columns:
            return np.full(len(self), np.nan)
        return np.concatenate([table[name].to_numpy() for table in tables], dtype=float)

    def _provisional(self, name: str) -> Array:
        positives, _, _, tp, fp, fn, _ = self._counts.T
        if name == "positives":
            return np.where(self._trained, positives, np.nan)
        rows, _, figure = name.partition("_")
        measured = (tp + fn > 0) & (rows == "validation")
        return np.where(measured, precision_recall_f1(tp, fp, fn)[figure], np.nan)

    @cached_property
    def _trained(self) -> Array:
        return np.ones(len(self), bool) if self._is_final else self._counts[:, 0] >= 0

    @cached_property
    def _counts(self) -> Array:
        counts = np.full((len(self), COUNTS), -1, np.int32)
        for batch in labels.batches(self._service, self._job.id) if len(self) else ():
            counts[batch.labels] = batch.counts
        return counts

    @cached_property
    def _names(self) -> list[bytes]:
        return self._runs("names")

    @cached_property
    def _summaries(self) -> list[bytes]:
        return self._runs("summaries")

    def _runs(self, kind: str, numbers: list[int] | None = None) -> list[bytes]:
        if not len(self) or numbers == [] or (kind != "names" and self._job.state != "succeeded"):
            return []
        with self._service.database.read() as connection:
            runs = list(labels.stored_runs(connection, self._job.id, kind, numbers))
        if kind == "names" and not runs:
            raise NotFound("job_not_found", f"Job {self._job.id} was deleted during the request.")
        return runs


def _of_scored_rows(summary: dict[str, Any]) -> dict[str, Any]:
    test = summary.get("test")
    counts = (test["tp"] + test["fn"], test["fp"] + test["tn"]) if test else (0, 0)
    return summary | dict(zip(("positives", "negatives"), counts, strict=True))
