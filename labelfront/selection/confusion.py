"""One label's confusion counts, and its metrics. 0/0 is 0."""

from typing import NamedTuple, Self

import numpy as np

from labelfront_runtime.arrays import Array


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
