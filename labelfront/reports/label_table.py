"""A job's labels with their counts and metrics: `labels.csv`, and each label's summary."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from labelfront.reports.evaluation import Evaluation, inverse_propensities
from labelfront.reports.metrics import f1_estimates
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
        self._columns = [*self.counts, estimates.low, estimates.high]

    def metrics(self, index: int) -> Metrics:
        return _metrics(*(column[index].item() for column in self._columns))

    def as_text(self, write: Callable[[Metrics], str]) -> Iterator[str]:
        """Each label's metrics. Rare labels share most of them, so equal ones are written once."""
        once = cache(lambda *values: write(_metrics(*values)))
        return map(once, *(column.tolist() for column in self._columns))


def _metrics(tp: int, fp: int, fn: int, tn: int, *interval: float) -> Metrics:
    if (metrics := Confusion(tp, fp, fn, tn).metrics()) is None:
        return None
    return metrics | dict(zip(_INTERVAL, interval if tp + fn else (None, None), strict=True))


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

    def summaries(self) -> Iterator[str]:
        """Each label's `summary` as a line of JSON."""
        fields = '{{"name": {}, "positives": {}, "negatives": {}, "constant": {}'
        form = fields + "".join(f', "{rows}": {{}}' for rows in self.results) + "{}}}\n"
        constant = np.where(self.labels.constant, "true", "false").tolist()
        columns = self._columns(partial(json.dumps, separators=(",", ":")))
        names = self.labels.names
        shares = [f', "views": {json.dumps(each)}' if each else "" for each in self.labels.views]
        views = map(shares.__getitem__, np.broadcast_to(self.labels.view_indices, len(names)))
        return map(form.format, map(json.dumps, names), *self._counts(), constant, *columns, views)

    def write_csv(self, path: Path) -> None:
        texts = {"label": self.labels.names}
        if titles := self.labels.titles:
            texts["title"] = [titles.get(name, "") for name in self.labels.names]
        header = [*texts, "positives", "negatives", "constant"]
        columns: list[Iterable[Any]] = [csv_cells(each).to_pylist() for each in texts.values()]
        columns += [*self._counts(), self.labels.constant.astype(int).tolist()]
        # Intervals come last, so that the other columns stay where released programs find them.
        for figures in (_FIGURES, _INTERVAL):
            header += [f"{rows}_{name}" for rows in self.results for name in figures]
            columns += self._columns(partial(_csv_cells, figures))
        form = ",".join(["{}"] * len(columns)) + "\n"
        with path.open("w", encoding="utf-8", newline="") as out:
            out.write(",".join(header) + "\n")
            out.writelines(map(form.format, *columns))

    def _counts(self) -> tuple[list[int], list[int]]:
        return self.labels.positives.tolist(), self.labels.negatives.tolist()

    def _columns(self, write: Callable[[Metrics], str]) -> list[Iterator[str]]:
        return [results.as_text(write) for results in self.results.values()]


def _csv_cells(figures: Sequence[str], metrics: Metrics) -> str:
    values = map((metrics or {}).get, figures)
    return ",".join("" if value is None else str(value) for value in values)
