"""A job's labels with their counts and metrics: `labels.csv`, and each label's summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from labelfront.reports import summaries
from labelfront.reports.evaluation import Evaluation, inverse_propensities
from labelfront.reports.metrics import f1_estimates
from labelfront.reports.summaries import Shared
from labelfront.selection.confusion import Confusion
from labelfront_runtime.arrays import Array
from labelfront_runtime.tables import csv_cells

_FIGURES = (
    *("f1", "precision", "recall", "accuracy", "balanced_accuracy", "mcc"),
    *("positives", *Confusion._fields),
)
_INTERVAL = ("f1_low", "f1_high")

Metrics = dict[str, Any] | None


@dataclass(frozen=True)
class LabelCounts:
    """Labels, and their rows in the training data."""

    names: list[str]
    positives: Array
    negatives: Array
    views: Sequence[Mapping[str, float]] = ({},)  # the different shares that labels have
    view_indices: Array | int = 0  # each label's among them
    titles: Mapping[str, str] = field(default_factory=dict)
    by_name: Array | bool = False  # for each label, whether its name alone suggests it
    banned: Array | bool = False

    @property
    def mean_views(self) -> dict[str, float]:
        """Over the labels that have training rows."""
        trained = np.broadcast_to(self.view_indices, len(self.names))[self.positives > 0]
        counts = np.bincount(trained, minlength=len(self.views)).tolist()
        shares = [(each, n) for each, n in zip(self.views, counts, strict=True) if each and n]
        names, total = (
            dict.fromkeys(v for each, _ in shares for v in each),
            sum(n for _, n in shares),
        )
        return {v: round(sum(each.get(v, 0) * n for each, n in shares) / total, 4) for v in names}

    @cached_property
    def constant(self) -> Array:
        return np.where(self.by_name, False, (self.positives == 0) | (self.negatives == 0))

    @property
    def per_row(self) -> float:
        """How many of the labels a row has, on average."""
        return float((self.positives / np.maximum(self.positives + self.negatives, 1)).sum())

    @property
    def weights(self) -> Array:
        """Each label's weight in propensity-scored precision."""
        return inverse_propensities(self.positives, self._rows)

    @property
    def unseen_weight(self) -> float:
        """The weight of a label that training never saw."""
        return float(inverse_propensities(np.array(0), self._rows))

    @property
    def _rows(self) -> int:
        return int(max((self.positives + self.negatives).max(), 1))


def read_labels(
    content: bytes, names: list[str], titles: Mapping[str, str]
) -> tuple[LabelCounts, Array, Array]:
    """From `labels.csv`: the labels, and for each how many of how many held-out rows got it."""
    counts = [f"validation_{name}" for name in Confusion._fields]
    columns = dict.fromkeys(["positives", "negatives", "constant", *counts], pa.int64())
    table = csv.read_csv(
        pa.BufferReader(content),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=columns, include_columns=list(columns)),
    )
    values = (each.fill_null(0).to_numpy() for each in table.columns)
    positives, negatives, constant, tp, fp, fn, tn = values
    by_name = (positives == 0) & (constant == 0)
    labels = LabelCounts(names, positives, negatives, titles=titles, by_name=by_name)
    # Validation does not look for a label's name, so it cannot tell how often that is predicted.
    return labels, tp + fp, np.where(by_name, 0, tp + fp + fn + tn)


class LabelResults:
    """Each label's counts and F1 on one set of rows."""

    def __init__(self, evaluation: Evaluation) -> None:
        tp, fp, fn, missing = evaluation.by_label
        estimates = f1_estimates(evaluation)
        self.counts = np.array([tp, fp, fn, evaluation.rows - missing - tp - fp - fn])
        self.measured = tp + fn > 0
        self.f1 = np.where(self.measured, estimates.values, np.nan)
        # Rare labels share most of their metrics, so equal ones are computed and written once.
        cells = np.column_stack([*self.counts, estimates.low, estimates.high]).astype(float)
        keys = pa.Array.from_buffers(pa.binary(6 * 8), len(cells), [None, pa.py_buffer(cells)])
        encoded = keys.dictionary_encode()
        distinct = np.frombuffer(b"".join(encoded.dictionary.to_pylist())).reshape(-1, 6).tolist()
        values = [_metrics(Confusion(*map(int, each[:4])), each[4:]) for each in distinct]
        self.shared = Shared(values, encoded.indices.to_numpy())

    def metrics(self, index: int) -> Metrics:
        metrics: Metrics = self.shared.values[self.shared.indices[index]]
        return metrics and dict(metrics)


def _metrics(counts: Confusion, interval: Sequence[float]) -> Metrics:
    if (metrics := counts.metrics()) is None:
        return None
    measured = counts.tp + counts.fn
    return metrics | dict(zip(_INTERVAL, interval if measured else (None, None), strict=True))


class LabelTable:
    """`evaluations` are by the rows that they count: `validation` and `test`."""

    def __init__(self, labels: LabelCounts, evaluations: Mapping[str, Evaluation]) -> None:
        self.labels = labels
        self.results = {rows: LabelResults(each) for rows, each in evaluations.items()}

    def summary(self, index: int) -> dict[str, Any]:
        positives, negatives = int(self.labels.positives[index]), int(self.labels.negatives[index])
        counts = {"positives": positives, "negatives": negatives}
        metrics = {rows: results.metrics(index) for rows, results in self.results.items()}
        constant = bool(self.labels.constant[index])
        return {"name": self.labels.names[index], **counts, "constant": constant, **metrics}

    def summaries(self) -> Iterator[bytes]:
        """The labels' summaries as they are stored, a run at a time."""
        labels = self.labels
        indices = np.broadcast_to(labels.view_indices, len(labels.names))
        views = Shared([each or None for each in labels.views], indices)
        for run in summaries.runs(len(labels.names)):
            documents = {rows: each.shared.run(run) for rows, each in self.results.items()}
            if any(labels.views):
                documents["views"] = views.run(run)
            counts = labels.positives[run], labels.negatives[run], labels.constant[run]
            table = summaries.table_of(counts, documents)
            if np.any(labels.banned):
                table = table.append_column("banned", pa.array(np.asarray(labels.banned)[run]))
            yield summaries.to_bytes(table)

    def write_csv(self, path: Path) -> None:
        labels, text = self.labels, pa.large_string()
        header = ["label", *(["title"] if labels.titles else []), *summaries.COUNTS]
        figures = []
        # Intervals come last, so that the other columns stay where released programs find them.
        for names in (_FIGURES, _INTERVAL):
            for rows, results in self.results.items():
                header += [f"{rows}_{name}" for name in names]
                cells = pa.array(map(partial(_csv_cells, names), results.shared.values), text)
                figures.append((cells, results.shared.indices))
        counts = labels.positives, labels.negatives, labels.constant.astype(int)
        with path.open("wb") as out:
            out.write(",".join(header).encode() + b"\n")
            for run in summaries.runs(len(labels.names)):
                columns = [csv_cells(labels.names[run])]
                if labels.titles:
                    columns.append(csv_cells([*map(labels.titles.get, labels.names[run])]))
                columns += [pa.array(each[run]).cast(text) for each in counts]
                columns += [cells.take(indices[run]) for cells, indices in figures]
                lines = pc.binary_join_element_wise(*columns, pa.scalar(",", text))
                whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
                out.write(pc.binary_join(whole, pa.scalar("\n", text))[0].as_buffer())
                out.write(b"\n")


def _csv_cells(figures: Sequence[str], metrics: Metrics) -> str:
    values = map((metrics or {}).get, figures)
    return ",".join("" if value is None else str(value) for value in values)
