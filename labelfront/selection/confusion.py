"""Confusion counts and the figures that follow from them. 0/0 is 0, as in scikit-learn."""

from typing import Any, NamedTuple

import numpy as np

from labelfront_runtime.arrays import Array

CURVE_POINTS = 200
# Without a true row these are 0 or undefined whatever the model does, so they are not reported.
_NEED_A_POSITIVE = ("f1", "precision", "recall", "balanced_accuracy", "mcc")


def ratio(part: Any, whole: Any) -> Any:
    """`part / whole`, or 0 where `whole` is 0. Both may be numbers or arrays."""
    return (whole > 0) * part / (whole + (whole == 0))


def precision_recall_f1(tp: Any, fp: Any, fn: Any) -> dict[str, Any]:
    """The three figures by name. The counts may be numbers or arrays."""
    return {
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
    }


class Confusion(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int

    def metrics(self) -> dict[str, Any] | None:
        """The figures by name, or None if no row was counted.

        A figure is None where it was not measured.
        """
        tp, fp, fn, tn = self
        if not any(self):
            return None
        recalls = [hit / (hit + miss) for hit, miss in ((tp, fn), (tn, fp)) if hit + miss]
        figures = precision_recall_f1(tp, fp, fn) | {
            "accuracy": (tp + tn) / sum(self),
            "balanced_accuracy": sum(recalls) / len(recalls),
            "mcc": ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5),
        }
        if tp + fn == 0:
            figures |= dict.fromkeys(_NEED_A_POSITIVE)
        return figures | {"positives": tp + fn, **self._asdict()}


def curve_points(y: Array, scores: Array, positives: int = 0) -> dict[str, Array]:
    """A precision-recall curve, at up to `CURVE_POINTS` positives' scores from the highest down.

    Each point has its `score`, and the `fp`, `fn`, `precision`, `recall` and `f1` of predicting the
    rows that score at least that. A row with no truth (-1) or no score (NaN) is left out, and one
    that scores -∞ is never predicted. `positives` counts all, where some are not among these rows.
    """
    positives = max(positives, int(np.count_nonzero((y == 1) & ~np.isnan(scores))))
    true, false = (np.sort(scores[(scores > -np.inf) & (y == truth)]) for truth in (1, 0))
    chosen = np.linspace(0, len(true) - 1, min(len(true), CURVE_POINTS)).round().astype(np.int64)
    cuts = np.unique(true[chosen])[::-1]
    tp, fp = (len(side) - np.searchsorted(side, cuts) for side in (true, false))
    fn = positives - tp
    return {"score": cuts, "fp": fp, "fn": fn} | precision_recall_f1(tp, fp, fn)
