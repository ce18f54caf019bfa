"""The held-out scores of all labels: their metrics, and `validation.parquet`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelfront.cancel import checkpoint
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.table import Table
from labelfront.reports import ranking
from labelfront.reports.evaluation import Evaluation, buckets_of, depth_for
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions, Ranked
from labelfront_runtime.tables import id_names, plain_lists

FORMAT_VERSION = 3
GROUP_SCORES = 2**22  # rows × labels in one row group
# A Parquet writer remembers every column of every row group. Past this many labels, truths and
# scores are two columns of lists, so that memory stays flat.
WIDE_LABELS = 1000


Ids = Iterable[Mapping[str, Any]]  # the id columns of one run of training rows after another


def evaluate(rows: HeldOutRows, table: Table, weights: Array) -> Evaluation:
    """`weights` are the labels' inverse propensities."""
    groups = table.setting.split.groups
    parts = (
        judge(chunk.take(indices), decisions, groups, weights)
        for chunk in rows.chunks()
        for indices, decisions in table.by_fold(chunk)
    )
    return Evaluation.merged(chain([Evaluation.empty(len(weights))], parts))


def judge(rows: HeldOutRows, decisions: Decisions, groups: Array, weights: Array) -> Evaluation:
    """Evaluate scored rows to which one set of decisions applies. `groups` are those of `Split`."""
    checkpoint()
    truth, grouped = ranking.closed(rows.judged_truth(), decisions), len(groups) > 0
    buckets = buckets_of(groups[rows.rows] if grouped else rows.rows)
    ranked = rows.ranked(decisions, depth_for(truth))
    return Evaluation.of(truth, ranked, weights, buckets, grouped=grouped)


class ValidationFile:
    """The file of held-out scores.

    With `full` it has every score of every row. Otherwise it has each row's best labels and its
    true ones.
    """

    def __init__(self, table: Table, *, full: bool) -> None:
        self._table, self._split, self._full = table, table.setting.split, full
        self._wide = len(table) <= WIDE_LABELS

    def groups(self, run: HeldOutRows) -> Iterator[Any]:
        """The row groups of a run of rows, as Arrow tables that still lack the id columns."""
        for chunk in run.chunks(GROUP_SCORES // (1 if self._wide and self._full else 4)):
            checkpoint()
            columns = {
                "row": pa.array(chunk.rows),
                "fold": pa.array(self._split.folds[chunk.rows]),
                "holdout": pa.array(self._split.holdout[chunk.rows]),
            }
            truth = ranking.closed(chunk.truth, self._table.decisions())
            columns |= self._all(chunk, truth) if self._full else self._best(chunk, truth)
            yield pa.table(columns)

    def write(self, path: Path, ids: Ids, groups: Iterable[Any]) -> None:
        tables: Iterator[Any] = map(_IdReader(ids).before, groups)
        first = next(tables)
        described = {"format_version": FORMAT_VERSION, "labels": self._table.names.tolist()}
        if not self._full and self._table.banned.any():  # No row lists them, not even as true.
            described["unlisted"] = np.flatnonzero(self._table.banned).tolist()
        schema = first.schema.with_metadata({"labelfront": json.dumps(described)})
        options = {
            "use_dictionary": False,
            "write_statistics": False,
            "compression": "none" if self._full else "zstd",
        }
        tables = chain([first], tables)
        del first
        with path.open("wb") as out, pq.ParquetWriter(out, schema, **options) as file:
            for table in tables:
                checkpoint()
                file.write_table(table)

    @cached_property
    def _names(self) -> Any:
        return pa.array(self._table.names, pa.large_string())

    def _all(self, chunk: HeldOutRows, truth: Any) -> dict[str, Any]:
        scores, probabilities = np.full((2, *chunk.raw.shape), np.nan, np.float32)
        for indices, decisions in self._table.by_fold(chunk):
            scores[indices], probabilities[indices] = chunk.take(indices).decided(decisions)
        given = truth.toarray(order="F")
        given[chunk.unlabelled] = -1
        columns = self._columns("truth", given > 0, given < 0)
        for kind, values in (("score", scores), ("probability", probabilities)):
            columns |= self._columns(kind, values, np.isnan(values))
        return columns

    def _columns(self, kind: str, values: Array, missing: Array) -> dict[str, Any]:
        rows, labels = values.shape
        if not self._wide:
            flat = _nullable(values.ravel(), missing.ravel())
            return {kind: pa.ListArray.from_arrays(np.arange(rows + 1) * labels, flat)}
        flat, names = _nullable(values.ravel("F"), missing.ravel("F")), self._table.names
        return {f"{kind}:{name}": flat.slice(i * rows, rows) for i, name in enumerate(names)}

    def _best(self, chunk: HeldOutRows, truth: Any) -> dict[str, Any]:
        """A row without held-out scores has nulls for all but its truth."""
        folds, parts = [np.zeros(0, int)], [Ranked.empty()]
        for indices, decisions in self._table.by_fold(chunk):
            folds.append(indices)
            rows, true = chunk.take(indices), truth[indices] > 0
            parts.append(rows.ranked(decisions, ranking.BEST_LABELS, true))
        scored, unscored = np.concatenate(folds), np.flatnonzero(~chunk.scored)
        parts.append(Ranked.empty()._replace(starts=np.zeros(len(unscored) + 1, int)))
        order = np.concatenate([scored, unscored])
        back = np.argsort(order)
        known, shown = pa.array(back), pa.array(back, mask=~chunk.scored)
        ranked, unlabelled = Ranked.joined(parts), chunk.unlabelled[order]
        columns = ranking.columns(ranked, truth[order], self._names, unlabelled)
        return {
            name: plain_lists(lists.take(known if name in ranking.TRUTHS else shown))
            for name, lists in columns.items()
        }


class _IdReader:
    """Cuts id columns into other runs of rows."""

    def __init__(self, ids: Ids) -> None:
        self._runs = iter(ids)
        self._held = {name: [cells] for name, cells in next(self._runs, {}).items()}

    def before(self, table: Any) -> Any:
        """The table of the next rows, with their ids as its first columns."""
        keys = self._next(len(table))
        names = id_names(keys, table.column_names)
        return pa.table([*keys.values(), *table.columns], [*names, *table.column_names])

    def _next(self, count: int) -> dict[str, Any]:
        while any(sum(map(len, held)) < count for held in self._held.values()):
            for name, cells in next(self._runs).items():
                self._held[name].append(cells)
        columns = {name: pa.chunked_array(held) for name, held in self._held.items()}
        self._held = {name: cells[count:].chunks for name, cells in columns.items()}
        return {name: cells[:count] for name, cells in columns.items()}


def _nullable(values: Array, missing: Array) -> Any:
    """The same as `pa.array(values, mask=missing)`, which is many times slower."""
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(content)])
