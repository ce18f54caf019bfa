"""Reading a finished job's held-out scores back from `validation.parquet`, of any release."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.model.excerpts import Read
from labelfront.readers.files import RangeReader
from labelfront.reports.decisions import CrossFitted
from labelfront.reports.evaluation import Evaluation, Total
from labelfront.reports.heldout import HeldOut
from labelfront.reports.validation import evaluate
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions


@dataclass(frozen=True)
class Cells:
    """Pairs of a row and a label, with a known truth."""

    rows: Array
    labels: Array
    truth: Array  # bool
    scores: Array | None  # those that a probability follows from, where the file has none
    probabilities: Array | None


class ValidationScores:
    def __init__(self, read: Read, size: int) -> None:
        self._file = pq.ParquetFile(RangeReader(read, size), pre_buffer=True)
        schema = self._file.schema_arrow
        self.labels: list[str] = json.loads(schema.metadata[b"labelfront"])["labels"]
        first = schema.names.index("row")
        self._ids, self._own = schema.names[:first], set(schema.names[first:])

    @property
    def groups(self) -> range:
        """Of rows, which are read one at a time."""
        return range(self._file.num_row_groups)

    def matrices(self, group: int, kinds: Sequence[str], labels: Sequence[int]) -> list[Array]:
        """Where the file has every score: rows × `labels` of each kind, with NaN for null."""
        checkpoint()
        found = []
        for kind in kinds:
            if kind in self._own:
                lists = self._read(group, [kind]).column(0)
                values = _floats(pc.list_flatten(lists)).reshape(-1, len(self.labels))[:, labels]
            else:
                table = self._read(group, [f"{kind}:{self.labels[label]}" for label in labels])
                values = np.array(list(map(_floats, table.columns))).T
            found.append(values)
        return found

    def cells(self, label: int | None) -> Iterator[Cells]:
        """All that the file has a score or a probability for, of one label or of all."""
        labels, start = np.arange(len(self.labels)) if label is None else np.array([label]), 0
        chances = not self._own.isdisjoint(("probability", f"probability:{self.labels[0]}"))
        for group in self.groups:
            if "best_labels" in self._own:
                yield self._listed(group, start, label)
            else:
                kinds = ("truth", "probability" if chances else "score")
                truth, values = self.matrices(group, kinds, labels.tolist())
                rows, places = np.nonzero(~np.isnan(truth + values))
                own = values[rows, places]
                pair = (None, own) if chances else (own, None)
                yield Cells(start + rows, labels[places], truth[rows, places] > 0, *pair)
            start += self._file.metadata.row_group(group).num_rows

    def evaluation(self, calibration: Array) -> Evaluation:
        """By rows, of a file with every score."""
        total, start, labels = Total(), 0, range(len(self.labels))
        fitted, weights = CrossFitted([Decisions(calibration)]), np.ones(len(labels))
        for group in self.groups:
            truth, raw = self.matrices(group, ("truth", "score"), list(labels))
            given = sparse.csr_array(np.nan_to_num(truth, nan=-1), dtype=np.int8)
            scored = np.asarray(~np.isnan(raw).all(axis=1))
            rows = HeldOut(start + np.arange(len(raw)), given, raw, scored, np.zeros_like(scored))
            total.add(evaluate(rows, fitted, np.zeros(0), weights))
            start += len(raw)
        return total.evaluation()

    def ids(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """These rows' id columns."""
        found: dict[int, dict[str, Any]] = {}
        wanted, start = np.unique(np.array(rows, np.int64)), 0
        for group in self.groups if self._ids else ():
            stop = start + self._file.metadata.row_group(group).num_rows
            if len(own := wanted[(wanted >= start) & (wanted < stop)]):
                cells = self._read(group, self._ids).take(own - start).to_pylist()
                found |= dict(zip(own.tolist(), cells, strict=True))
            start = stop
        return [found.get(row, {}) for row in rows]

    def _listed(self, group: int, start: int, label: int | None) -> Cells:
        """A true label that a scored row does not list has a probability of 0."""
        names = ["best_labels", "true_labels", "missing_labels", "probabilities"]
        table, width = self._read(group, names).combine_chunks(), len(self.labels)
        table = table.append_column("row", pa.array(np.arange(len(table))))
        table = table.filter(
            pc.and_(table["best_labels"].is_valid(), table["true_labels"].is_valid())
        )
        known, numbers = pa.array(self.labels), table["row"].to_numpy()

        def places(name: str) -> Array:
            owners = numbers[pc.list_parent_indices(table[name]).to_numpy()]
            return np.asarray(owners * width + pc.index_in(pc.list_flatten(table[name]), known))

        best, true, missing = map(places, names[:3])
        unlisted = np.setdiff1d(true, best)
        cells = np.concatenate([best, unlisted])
        chances = np.pad(_floats(pc.list_flatten(table["probabilities"])), (0, len(unlisted)))
        kept = ~np.isin(cells, missing) & (True if label is None else cells % width == label)
        rows, labels = np.divmod(cells[kept], width)
        return Cells(start + rows, labels, np.isin(cells[kept], true), None, chances[kept])

    def _read(self, group: int, names: list[str]) -> Any:
        return self._file.read_row_group(group, names, use_threads=False).select(names)


def _floats(column: Any) -> Array:
    return np.asarray(column.cast(pa.float32()).to_numpy(), np.float32)
