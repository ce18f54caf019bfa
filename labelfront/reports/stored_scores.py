"""Reading a finished job's held-out scores back from `validation.parquet`, of any release."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.decisions.rows import HeldOutRows
from labelfront.model.excerpts import Read
from labelfront.readers.files import RangeReader
from labelfront.reports.evaluation import Evaluation, Total
from labelfront.reports.ranking import BEST_LABELS
from labelfront.reports.validation import Ids, judge
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions


class Cells(NamedTuple):
    """Pairs of a row and a label that have a known truth and were scored."""

    rows: Array
    labels: Array
    truth: Array  # bool
    scores: Array  # −∞ where the label is not listed for the row
    probabilities: Array

    def take(self, chosen: Array) -> "Cells":
        return Cells(*(column[chosen] for column in self))


class ValidationScores:
    """Files of formats 1 and 2 may lack probabilities. `sigmoids` then gives the model's."""

    def __init__(self, read: Read, size: int, sigmoids: Callable[[], Array] | None = None) -> None:
        # The footer has every label's name, which may be more than Arrow allows by default.
        limit = 2**31 - 1
        source = RangeReader(read, size)
        self._file = pq.ParquetFile(source, pre_buffer=True, thrift_string_size_limit=limit)
        schema = self._file.schema_arrow
        described = json.loads(schema.metadata[b"labelfront"])
        self.labels: list[str] = described["labels"]
        self._unlisted = np.array(described.get("unlisted", []), np.int64)
        first = schema.names.index("row")
        self._ids, self._columns = schema.names[:first], set(schema.names[first:])
        kinds = {name.partition(":")[0] for name in self._columns}
        self._earlier = None
        if sigmoids and kinds.isdisjoint(("probability", "probabilities")):
            self._earlier = Decisions(sigmoids(), np.zeros(len(self.labels), np.float32))

    @property
    def groups(self) -> range:
        """The file's row groups, which are read one at a time."""
        return range(self._file.num_row_groups)

    @property
    def lists_best(self) -> bool:
        """Whether a row has only its best, predicted and true labels."""
        return "best_labels" in self._columns

    def column(self, name: str) -> Array:
        """`fold` or `holdout`, of all rows."""
        return np.asarray(self._file.read([name]).column(0))

    def matrices(self, group: int, kinds: Sequence[str], labels: Sequence[int]) -> list[Array]:
        """Where the file has every score: rows × `labels` of each kind, with NaN for null."""
        checkpoint()
        found = []
        for kind in kinds:
            if kind in self._columns:
                lists = self._read(group, [kind]).column(0)
                values = _floats(pc.list_flatten(lists)).reshape(-1, len(self.labels))[:, labels]
            else:
                table = self._read(group, [f"{kind}:{self.labels[label]}" for label in labels])
                values = np.array(list(map(_floats, table.columns))).T
            found.append(values)
        return found

    def unlabelled(self) -> Array:
        """The rows in which no label's value is known."""
        labels, masks = list(range(len(self.labels))), []
        for group in self.groups:
            if "true_labels" in self._columns:
                masks.append(np.asarray(self._read(group, ["true_labels"]).column(0).is_null()))
            else:
                masks.append(
                    np.asarray(np.isnan(self.matrices(group, ["truth"], labels)[0]).all(1))
                )
        return np.flatnonzero(np.concatenate(masks))

    def cells(self, labels: Sequence[int] | None = None) -> Iterator[Cells]:
        """The cells of some labels or of all, one row group after another."""
        chosen, start = np.arange(len(self.labels)) if labels is None else np.array(labels), 0
        names = pa.array(map(self.labels.__getitem__, chosen.tolist()), pa.string())
        for group in self.groups:
            listed = self.lists_best
            cells = self._listed(group, chosen, names) if listed else self._every(group, chosen)
            yield cells._replace(rows=start + cells.rows)
            start += self._file.metadata.row_group(group).num_rows

    def of_labels(self, labels: Sequence[int]) -> Cells:
        """All cells of a few labels."""
        return Cells(*map(np.concatenate, zip(*self.cells(labels), strict=True)))

    def evaluation(self) -> Evaluation:
        """Count the rows of a file of format 1, which was stored without its counts."""
        assert self._earlier
        total, start, labels = Total(), 0, list(range(len(self.labels)))
        total.add(Evaluation.empty(len(labels)))
        for group in self.groups:
            truth, raw = self.matrices(group, ("truth", "score"), labels)
            given = sparse.csr_array(np.nan_to_num(truth, nan=-1), dtype=np.int8)
            scored = np.asarray(~np.isnan(raw).all(axis=1))
            rows = HeldOutRows(start + np.arange(len(raw)), given, raw, scored, ~scored)
            rows = rows.take(np.flatnonzero(scored))
            total.add(judge(rows, self._earlier, np.zeros(0), np.ones(len(labels))))
            start += len(raw)
        return total.evaluation()

    def id_columns(self) -> Ids:
        for group in self.groups if self._ids else ():
            table = self._read(group, self._ids)
            yield {name: table[name].combine_chunks() for name in self._ids}

    def ids(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """These rows' id columns."""
        found: dict[int, dict[str, Any]] = {}
        wanted, start = np.unique(np.array(rows, np.int64)), 0
        for group in self.groups if self._ids else ():
            stop = start + self._file.metadata.row_group(group).num_rows
            if len(here := wanted[(wanted >= start) & (wanted < stop)]):
                cells = self._read(group, self._ids).take(here - start).to_pylist()
                found |= dict(zip(here.tolist(), cells, strict=True))
            start = stop
        return [found.get(row, {}) for row in rows]

    def _every(self, group: int, labels: Array) -> Cells:
        truth, scores = self.matrices(group, ("truth", "score"), labels.tolist())
        if self._earlier:
            rule = Decisions(self._earlier.calibration[labels], self._earlier.thresholds[labels])
            probabilities = rule.decide(scores).probabilities
        else:
            (probabilities,) = self.matrices(group, ["probability"], labels.tolist())
        known = np.nonzero(~np.isnan(truth) & ~np.isnan(scores))
        return Cells(
            known[0], labels[known[1]], truth[known] > 0, scores[known], probabilities[known]
        )

    def _listed(self, group: int, labels: Array, known: Any) -> Cells:
        """A true label that a scored row does not list has a probability of 0. Nothing is known of
        a label that no row may list.

        `known` has the names of the `labels`.
        """
        names = ["best_labels", "true_labels", "missing_labels", "scores", "probabilities"]
        table, width = self._read(group, names).combine_chunks(), len(self.labels)
        table = table.append_column("row", pa.array(np.arange(len(table))))
        table = table.filter(
            pc.and_(table["best_labels"].is_valid(), table["true_labels"].is_valid())
        )
        owners = [pc.list_parent_indices(table[name]).to_numpy() for name in names[:3]]
        # One call looks all three up, since it begins by hashing every name.
        texts = [part for name in names[:3] for part in pc.list_flatten(table[name]).chunks]
        indices = pc.index_in(pa.chunked_array(texts, pa.string()), known).fill_null(-1).to_numpy()
        by_column = np.split(indices, np.cumsum([len(each) for each in owners[:2]]))
        numbers = table["row"].to_numpy()
        best, true, missing = (
            numbers[rows[each >= 0]] * width + labels[each[each >= 0]]
            for rows, each in zip(owners, by_column, strict=True)
        )
        kept = np.flatnonzero(by_column[0] >= 0)
        scores, probabilities = (_floats(pc.list_flatten(table[name]))[kept] for name in names[3:])
        # A label that is listed only for being true would flatter a curve with its score.
        ranks = kept - np.searchsorted(owners[0], owners[0][kept])
        scores = np.where((scores > 0) | (ranks < BEST_LABELS), scores, -np.inf)
        unlisted = np.setdiff1d(true, best)
        cells, more = np.concatenate([best, unlisted]), (0, len(unlisted))
        values = np.pad(scores, more, constant_values=-np.inf), np.pad(probabilities, more)
        found = Cells(*np.divmod(cells, width), np.isin(cells, true), *values)
        return found.take(~np.isin(cells, missing) & ~np.isin(found.labels, self._unlisted))

    def _read(self, group: int, names: list[str]) -> Any:
        return self._file.read_row_group(group, names, use_threads=False).select(names)


def _floats(column: Any) -> Array:
    return np.asarray(column.cast(pa.float32()).to_numpy(), np.float32)
