"""Multilabel metrics, gathered in chunks of rows. 0/0 is 0, and missing values count nowhere."""

from typing import Any, NamedTuple, Self

import numpy as np

from labelfront.arrays import Array, compiled

TOP_K = (1, 3, 5)
_ROW_SUMS = ("sample_f1", "sample_precision", "sample_recall", "subset_accuracy")


class Confusion(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, y: Array, scores: Array) -> Self:
        """Over the rows that have both a truth (not -1) and a score (not NaN)."""
        said = (scores > 0, scores <= 0)
        return cls(*(int(np.count_nonzero(s & (y == truth))) for s in said for truth in (1, 0)))

    def metrics(self) -> dict[str, float] | None:
        tp, fp, fn, tn = self
        if not any(self):
            return None
        spread = ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5
        rates = [hit / (hit + miss) for hit, miss in ((tp, fn), (tn, fp)) if hit + miss]
        return {
            "f1": 2 * tp / max(2 * tp + fp + fn, 1),
            "precision": tp / max(tp + fp, 1),
            "recall": tp / max(tp + fn, 1),
            "accuracy": (tp + tn) / sum(self),
            "balanced_accuracy": sum(rates) / len(rates),
            "mcc": (tp * tn - fp * fn) / spread if spread else 0.0,
            "positives": tp + fn,
            **self._asdict(),
        }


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
        """Both are rows × labels."""
        self._rows += _tally(
            np.require(truth, np.int8, "CW"),
            np.require(scores, np.float32, "CW"),
            self._calibration,
            self._counts,
            self._row_sums,
            self._hits,
        )

    def label(self, index: int) -> dict[str, float] | None:
        return Confusion(*self._counts[index].tolist()).metrics()

    def metrics(self) -> dict[str, Any] | None:
        """None where no row had both a truth and a score."""
        if not self._rows:
            return None
        tp, fp, fn, _ = self._counts.T
        fractions = {
            "f1": (2 * tp, 2 * tp + fp + fn),
            "precision": (tp, tp + fp),
            "recall": (tp, tp + fn),
        }
        result: dict[str, Any] = {}
        for name, (hits, total) in fractions.items():
            result[f"macro_{name}"] = float(np.mean(hits / np.maximum(total, 1)))
            result[f"micro_{name}"] = float(hits.sum() / max(total.sum(), 1))
        present = int(np.count_nonzero(tp + fn))
        result["macro_f1_with_positives"] = result["macro_f1"] * len(tp) / max(present, 1)
        result |= dict(zip(_ROW_SUMS, (self._row_sums / self._rows).tolist(), strict=True))
        result["hamming_loss"] = float((fp + fn).sum() / self._counts.sum())
        for k in TOP_K:
            result[f"precision_at_{k}"] = float(self._hits[:k].sum() / (k * self._rows))
        return result | {"rows": self._rows, "labels_with_positives": present}


@compiled()
def _tally(
    truth: Array, scores: Array, calibration: Array, counts: Array, sums: Array, hits: Array
) -> int:
    """Add to the labels' counts, the rows' sums and the hits by rank. Returns the rows counted."""
    rows, last = 0, len(hits) - 1
    top, top_truth = np.empty(len(hits)), np.empty(len(hits), dtype=np.int64)
    for row in range(len(truth)):
        known = tp = said = real = 0
        for rank in range(len(hits)):
            top[rank], top_truth[rank] = -np.inf, 0
        for label in range(truth.shape[1]):
            y, score = int(truth[row, label]), scores[row, label]
            if y < 0 or np.isnan(score):
                continue
            yes = int(score > 0)
            counts[label, 3 - 2 * yes - y] += 1
            known, tp, said, real = known + 1, tp + yes * y, said + yes, real + y
            logit = calibration[label, 0] * score + calibration[label, 1]
            if logit > top[last]:
                rank = last
                while rank > 0 and logit > top[rank - 1]:
                    top[rank], top_truth[rank] = top[rank - 1], top_truth[rank - 1]
                    rank -= 1
                top[rank], top_truth[rank] = logit, y
        if known:
            rows += 1
            sums[0] += 2 * tp / max(said + real, 1)
            sums[1] += tp / max(said, 1)
            sums[2] += tp / max(real, 1)
            sums[3] += tp == said and tp == real
            for rank in range(len(hits)):
                hits[rank] += top_truth[rank]
    return rows
