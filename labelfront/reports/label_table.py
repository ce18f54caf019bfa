"""A job's labels with their counts and metrics: `labels.csv`, and each label's summary."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow import csv

from labelfront.reports.evaluation import Evaluation, inverse_propensities
from labelfront.reports.metrics import LABEL_METRICS, label_metrics
from labelfront_runtime.arrays import Array
from labelfront_runtime.tables import csv_cells

_COUNTS = slice(LABEL_METRICS.index("tp"), LABEL_METRICS.index("tn") + 1)


@dataclass(frozen=True)
class LabelCounts:
    """Labels, and their rows in the training data."""

    names: list[str]
    positives: Array
    negatives: Array
    views: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # shares, by label

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [name for part in parts for name in part.names],
            np.concatenate([part.positives for part in parts]),
            np.concatenate([part.negatives for part in parts]),
            {name: shares for part in parts for name, shares in part.views.items()},
        )

    @property
    def mean_views(self) -> dict[str, float]:
        shares = list(self.views.values())
        names = dict.fromkeys(view for own in shares for view in own)
        return {v: round(sum(own.get(v, 0) for own in shares) / len(shares), 4) for v in names}

    @property
    def constant(self) -> Array:
        return np.asarray((self.positives == 0) | (self.negatives == 0))

    @property
    def per_row(self) -> float:
        """How many of the labels a row has, on average."""
        return float((self.positives / np.maximum(self.positives + self.negatives, 1)).sum())

    @property
    def weights(self) -> Array:
        """Of propensity-scored precision."""
        return inverse_propensities(self.positives, max((self.positives + self.negatives).max(), 1))


def read_labels(content: bytes, names: list[str]) -> tuple[LabelCounts, Array, Array]:
    """From `labels.csv`: the labels, and for each how many of how many held-out rows got it."""
    counts = [f"validation_{name}" for name in LABEL_METRICS[_COUNTS]]
    columns = dict.fromkeys(["positives", "negatives", *counts], pa.int64())
    table = csv.read_csv(
        pa.BufferReader(content),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=columns, include_columns=list(columns)),
    )
    positives, negatives, tp, fp, fn, tn = (each.fill_null(0).to_numpy() for each in table.columns)
    return LabelCounts(names, positives, negatives), tp + fp, tp + fp + fn + tn


class LabelTable:
    """`evaluations` are by the rows that they count: `validation` and `test`."""

    def __init__(self, labels: LabelCounts, evaluations: Mapping[str, Evaluation]) -> None:
        self.labels = labels
        self.metrics = {rows: label_metrics(each) for rows, each in evaluations.items()}

    def scored(self, rows: str) -> Array:
        """The labels that any of these rows counted for."""
        return np.asarray(sum(self.metrics[rows][name] for name in LABEL_METRICS[_COUNTS]) > 0)

    def summary(self, index: int) -> dict[str, Any]:
        positives, negatives = int(self.labels.positives[index]), int(self.labels.negatives[index])
        counts = {"positives": positives, "negatives": negatives}
        metrics = {
            rows: _named(tuple(columns[name][index].item() for name in LABEL_METRICS))
            for rows, columns in self.metrics.items()
        }
        constant = not (positives and negatives)
        return {"name": self.labels.names[index], **counts, "constant": constant, **metrics}

    def summaries(self) -> Iterator[str]:
        """Each label's `summary` as a line of JSON."""
        fields = '{{"name": {}, "positives": {}, "negatives": {}, "constant": {}'
        form = fields + "".join(f', "{rows}": {{}}' for rows in self.metrics) + "{}}}\n"
        constant = np.where(self.labels.constant, "true", "false").tolist()
        columns = self._columns(lambda values: json.dumps(_named(values), separators=(",", ":")))
        names, shares = self.labels.names, self.labels.views
        views = (f', "views": {json.dumps(shares[n])}' if n in shares else "" for n in names)
        return map(form.format, map(json.dumps, names), *self._counts(), constant, *columns, views)

    def write_csv(self, path: Path) -> None:
        def cells(values: tuple[float, ...]) -> str:
            return ",".join(map(str, values)) if _named(values) else "," * (len(values) - 1)

        # Intervals come last, so that the other columns keep their places.
        split = LABEL_METRICS.index("f1_low")
        header, columns = ["label", "positives", "negatives", "constant"], []
        for part in (slice(None, split), slice(split, None)):
            header += [f"{rows}_{name}" for rows in self.metrics for name in LABEL_METRICS[part]]
            columns += self._columns(
                lambda values, part=part: ",".join(cells(values).split(",")[part])
            )
        names, constant = csv_cells(self.labels.names), self.labels.constant.astype(int).tolist()
        form = ",".join(["{}"] * (4 + len(columns))) + "\n"
        with path.open("w", encoding="utf-8", newline="") as out:
            out.write(",".join(header) + "\n")
            out.writelines(map(form.format, names.to_pylist(), *self._counts(), constant, *columns))

    def _counts(self) -> tuple[list[int], list[int]]:
        return self.labels.positives.tolist(), self.labels.negatives.tolist()

    def _columns(self, written: Callable[..., str]) -> list[Iterator[str]]:
        """For each set of rows, each label's metrics as text. Rare labels share most of them."""
        once = cache(written)
        return [
            map(once, zip(*(columns[name].tolist() for name in LABEL_METRICS), strict=True))
            for columns in self.metrics.values()
        ]


def _named(values: tuple[float, ...]) -> dict[str, float] | None:
    return dict(zip(LABEL_METRICS, values, strict=True)) if any(values[_COUNTS]) else None
