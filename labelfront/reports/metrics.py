"""Multilabel metrics, gathered in chunks of rows. 0/0 is 0, and missing values count nowhere."""

from typing import Any

import numpy as np

from labelfront.compiled import compiled
from labelfront.selection.confusion import Confusion
from labelfront_runtime.arrays import Array

TOP_K = (1, 3, 5)
LABEL_METRICS = (
    *("f1", "precision", "recall", "accuracy", "balanced_accuracy", "mcc"),
    *("positives", "tp", "fp", "fn", "tn"),
)
_ROW_SUMS = ("sample_f1", "sample_precision", "sample_recall", "subset_accuracy")


class Tally:
    """The counts behind every metric of one set of rows."""

    def __init__(self, calibration: Array) -> None:
        """`calibration` has each label's slope and intercept: precision@k ranks by probability."""
        self._calibration = np.array(calibration, dtype=np.float64)
        self._counts = np.zeros((len(calibration), 4), dtype=np.int64)
        self._row_sums = np.zeros(len(_ROW_SUMS))
        self._hits = np.zeros(max(TOP_K), dtype=np.int64)
        self._rows = 0

    def add(self, truth: Array, scores: Array) -> None:
        """Both are labels × rows. A truth of -1 is missing, and so is a score of NaN."""
        per_row = np.zeros((4, truth.shape[1]), dtype=np.int32)
        top = np.full((len(self._hits), truth.shape[1]), -np.inf)
        top_truth = np.zeros(top.shape, dtype=np.int8)
        truth = np.require(truth, np.int8, ["C", "W"])
        scores = np.require(scores, np.float32, ["C", "W"])
        _count(truth, scores, self._counts, per_row)
        _rank(truth, scores, self._calibration, top, top_truth)
        self._hits += top_truth.sum(axis=1)
        tp, fp, fn, _ = per_row[:, per_row.any(axis=0)]
        self._rows += len(tp)
        for index, (hits, total) in enumerate(_fractions(tp, fp, fn).values()):
            self._row_sums[index] += np.sum(hits / np.maximum(total, 1))
        self._row_sums[-1] += np.count_nonzero(fp + fn == 0)

    def label(self, index: int) -> dict[str, float] | None:
        return Confusion(*self._counts[index].tolist()).metrics()

    def metrics(self) -> dict[str, Any] | None:
        """None where no row had both a truth and a score."""
        if not self._rows:
            return None
        tp, fp, fn, _ = self._counts.T
        result: dict[str, Any] = {}
        for name, (hits, total) in _fractions(tp, fp, fn).items():
            result[f"macro_{name}"] = float(np.mean(hits / np.maximum(total, 1)))
            result[f"micro_{name}"] = float(hits.sum() / max(total.sum(), 1))
        present = int(np.count_nonzero(tp + fn))
        result["macro_f1_with_positives"] = result["macro_f1"] * len(tp) / max(present, 1)
        result |= dict(zip(_ROW_SUMS, (self._row_sums / self._rows).tolist(), strict=True))
        result["hamming_loss"] = float((fp + fn).sum() / self._counts.sum())
        for k in TOP_K:
            result[f"precision_at_{k}"] = float(self._hits[:k].sum() / (k * self._rows))
        return result | {"rows": self._rows, "labels_with_positives": present}


def _fractions(tp: Array, fp: Array, fn: Array) -> dict[str, tuple[Array, Array]]:
    return {"f1": (2 * tp, 2 * tp + fp + fn), "precision": (tp, tp + fp), "recall": (tp, tp + fn)}


@compiled()
def _count(truth: Array, scores: Array, per_label: Array, per_row: Array) -> None:
    """Add each cell to the confusion counts of its label and of its row."""
    for label in range(len(truth)):
        for kind in range(4):
            wanted, yes = 1 - kind % 2, kind < 2
            total = 0
            for row in range(truth.shape[1]):
                said = scores[label, row] > 0 if yes else scores[label, row] <= 0
                match = said & (truth[label, row] == wanted)
                per_row[kind, row] += match
                total += match
            per_label[label, kind] += total


@compiled()
def _rank(truth: Array, scores: Array, calibration: Array, top: Array, top_truth: Array) -> None:
    """Keep each row's most probable labels in order. Among equals, the earlier label leads."""
    last = len(top) - 1
    for label in range(len(truth)):
        slope, intercept = calibration[label, 0], calibration[label, 1]
        for row in range(truth.shape[1]):
            logit = slope * scores[label, row] + intercept
            if logit > top[last, row] and truth[label, row] >= 0:
                rank = last
                while rank > 0 and logit > top[rank - 1, row]:
                    top[rank, row] = top[rank - 1, row]
                    top_truth[rank, row] = top_truth[rank - 1, row]
                    rank -= 1
                top[rank, row], top_truth[rank, row] = logit, truth[label, row]
