"""The held-out scores of all labels: their metrics, and `validation.parquet`."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelfront.cancel import checkpoint
from labelfront.dataset.stored import StoredDataset
from labelfront.reports import listed_classes, ranking
from labelfront.reports.decisions import CrossFitted
from labelfront.reports.evaluation import Evaluation, buckets_of, depth_for
from labelfront.reports.heldout import HeldOut
from labelfront.selection.split import Split
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions, Ranked
from labelfront_runtime.tables import id_names, plain_lists

FORMAT_VERSION = 2
GROUP_SCORES = 2**22  # rows × labels in one row group
# A Parquet writer remembers every column of every row group. Past this many labels, truths and
# scores are two columns of lists, so that memory stays flat.
WIDE_LABELS = 1000


def evaluate(rows: HeldOut, fitted: CrossFitted, groups: Array, weights: Array) -> Evaluation:
    """`groups` are those of `Split`, and `weights` the inverse propensities."""
    grouped = len(groups) > 0

    def parts() -> Iterator[Evaluation]:
        yield Evaluation.empty(len(weights))
        for chunk in rows.chunks():
            checkpoint()
            for places, decisions in fitted.divide(chunk):
                own = chunk.take(places)
                truth = ranking.closed(own.judged_truth(), decisions)
                ranked = _rank(own, decisions, depth_for(truth))
                buckets = buckets_of(groups[own.rows] if grouped else own.rows)
                yield Evaluation.of(truth, ranked, weights, buckets, grouped=grouped)

    return Evaluation.merged(parts())


def _rank(rows: HeldOut, decisions: Decisions, depth: int, truth: Any = None) -> Ranked:
    if not len(rows.rows):
        return Ranked.empty()
    if isinstance(rows.raw, np.ndarray):
        return ranking.rank(decisions.decide(np.ascontiguousarray(rows.raw)), depth, truth)
    return listed_classes.ranked(decisions, rows)


class ValidationFile:
    """With `full`, every score of every row. Without, each row's best labels and its true ones."""

    def __init__(self, labels: list[str], fitted: CrossFitted, split: Split, *, full: bool) -> None:
        self._labels, self._fitted, self._split, self._full = labels, fitted, split, full
        self._names = pa.array(labels, pa.large_string())
        self._wide = len(labels) <= WIDE_LABELS

    def write(self, path: Path, dataset: StoredDataset, runs: Iterable[HeldOut]) -> None:
        tables = self._tables(runs, _Ids(dataset))
        first = next(tables)
        described = {"format_version": FORMAT_VERSION, "labels": self._labels}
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
                file.write_table(table)

    def _tables(self, runs: Iterable[HeldOut], ids: "_Ids") -> Iterator[Any]:
        cells = GROUP_SCORES // (1 if self._wide and self._full else 4)
        for chunk in (chunk for run in runs for chunk in run.chunks(cells)):
            checkpoint()
            columns = {
                "row": pa.array(chunk.rows),
                "fold": pa.array(self._split.folds[chunk.rows]),
                "holdout": pa.array(self._split.holdout[chunk.rows]),
            }
            truth = ranking.closed(chunk.truth, self._fitted.decisions[-1])
            columns |= self._all(chunk, truth) if self._full else self._best(chunk, truth)
            own = ids.next(len(chunk.rows))
            yield pa.table(dict(zip(id_names(own, columns), own.values(), strict=True)) | columns)

    def _all(self, chunk: HeldOut, truth: Any) -> dict[str, Any]:
        raw, model = chunk.dense(), self._fitted.decisions[-1]
        decided = {"score": raw}
        # Where labels bear on one another, a probability no longer follows from the score alone.
        if model.exclusive or model.hierarchical:
            decided = {kind: np.full_like(raw, np.nan) for kind in ("score", "probability")}
            for places, decisions in self._fitted.divide(chunk):
                own = decisions.decide(np.ascontiguousarray(raw[places]))
                decided["score"][places] = own.scores
                decided["probability"][places] = own.probabilities
        given = truth.toarray(order="F")
        given[chunk.unlabelled] = -1
        columns = self._columns("truth", given > 0, given < 0)
        for kind, values in decided.items():
            columns |= self._columns(kind, values, np.isnan(values))
        return columns

    def _columns(self, kind: str, values: Array, missing: Array) -> dict[str, Any]:
        rows, labels = values.shape
        if not self._wide:
            flat = _nullable(values.ravel(), missing.ravel())
            return {kind: pa.ListArray.from_arrays(np.arange(rows + 1) * labels, flat)}
        flat = _nullable(values.ravel("F"), missing.ravel("F"))
        return {f"{kind}:{name}": flat.slice(i * rows, rows) for i, name in enumerate(self._labels)}

    def _best(self, chunk: HeldOut, truth: Any) -> dict[str, Any]:
        """A row without held-out scores has nulls for all but its truth."""
        places, parts = [np.zeros(0, int)], [Ranked.empty()]
        for own, decisions in self._fitted.divide(chunk):
            places.append(own)
            parts.append(_rank(chunk.take(own), decisions, ranking.BEST_LABELS, truth[own]))
        scored, unscored = np.concatenate(places), np.flatnonzero(~chunk.scored)
        parts.append(Ranked.empty()._replace(starts=np.zeros(len(unscored) + 1, int)))
        order = np.concatenate([scored, unscored])
        back = np.argsort(order)
        known, shown = pa.array(back), pa.array(back, mask=~chunk.scored)
        ranked, unlabelled = ranking.joined(parts), chunk.unlabelled[order]
        columns = ranking.columns(ranked, truth[order], self._names, unlabelled)
        return {
            name: plain_lists(lists.take(known if name in ranking.TRUTHS else shown))
            for name, lists in columns.items()
        }


class _Ids:
    """The id columns of one run of rows after another."""

    def __init__(self, dataset: StoredDataset) -> None:
        self._blocks = iter(dataset.blocks)
        self._held: dict[str, list[Any]] = {name: [] for name in dataset.info.reading.names("id")}
        self._rows = 0

    def next(self, count: int) -> dict[str, Any]:
        while self._held and self._rows < count:
            block = next(self._blocks)
            self._rows += block.rows
            for name, held in self._held.items():
                held.append(pa.concat_arrays([block.ids[name]]))  # a copy, which frees the block
        columns = {name: pa.chunked_array(held) for name, held in self._held.items()}
        self._held = {name: cells[count:].chunks for name, cells in columns.items()}
        self._rows -= count
        return {name: cells[:count] for name, cells in columns.items()}


def _nullable(values: Array, missing: Array) -> Any:
    """As `pa.array(values, mask=missing)`, which is many times slower."""
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(content)])
