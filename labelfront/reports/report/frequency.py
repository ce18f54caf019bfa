"""Quality by how often a label occurs in training."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from labelfront_runtime.arrays import Array

EDGES = (0, 1, 2, 5, 20, 100, 1000, 10_000)


@dataclass(frozen=True)
class Band:
    """Labels of like frequency. A figure is None where it has no case to go by."""

    name: str
    labels: int
    share: float  # of all true labels
    precision: float | None
    recall: float | None
    micro_f1: float | None
    macro_f1: float | None


def bands(positives: Array, metrics: Mapping[str, Array]) -> list[Band]:
    """The bands that hold a label, commonest first. `metrics` has a column for each metric."""
    found = []
    for least, past in pairwise([*EDGES, np.inf]):
        own = (positives >= least) & (positives < past)
        tp, fp, fn = (int(metrics[name][own].sum()) for name in ("tp", "fp", "fn"))
        present = metrics["f1"][own & (metrics["positives"] > 0)]
        upto = " or more" if past == np.inf else f" to {past - 1:,}" * int(past > least + 1)
        band = Band(
            name=f"{least:,}{upto}",
            labels=int(own.sum()),
            share=(tp + fn) / max(int(metrics["positives"].sum()), 1),
            precision=_ratio(tp, tp + fp),
            recall=_ratio(tp, tp + fn),
            micro_f1=_ratio(2 * tp, 2 * tp + fp + fn),
            macro_f1=_ratio(float(present.sum()), len(present)),
        )
        found += [band] if band.labels else []
    return found[::-1]


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
