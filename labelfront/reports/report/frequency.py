"""Quality by how often a label occurs in training."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from labelfront.reports.evaluation import FN, TP
from labelfront.reports.label_table import LabelResults
from labelfront.selection.confusion import precision_recall_f1, ratio
from labelfront_runtime.arrays import Array

EDGES = (0, 1, 2, 5, 20, 100, 1000, 10_000)


@dataclass(frozen=True)
class Band:
    """Labels of like frequency. A figure is None where none of them has a positive."""

    name: str
    labels: int
    share: float  # of all true labels
    precision: float | None
    recall: float | None
    micro_f1: float | None
    macro_f1: float | None


def bands(positives: Array, results: LabelResults) -> list[Band]:
    """The bands that hold a label, commonest first. `positives` are those of training."""
    found, all_true = [], int(results.counts[[TP, FN]].sum())
    for least, past in pairwise([*EDGES, np.inf]):
        members = (positives >= least) & (positives < past)
        if not members.any():
            continue
        tp, fp, fn, _ = results.counts[:, members].sum(axis=1).tolist()
        figures = precision_recall_f1(tp, fp, fn) if tp + fn else {}
        band = Band(
            name=_name(least, past),
            labels=int(members.sum()),
            share=ratio(tp + fn, all_true),
            precision=figures.get("precision"),
            recall=figures.get("recall"),
            micro_f1=figures.get("f1"),
            macro_f1=float(np.nanmean(results.f1[members])) if figures else None,
        )
        found.append(band)
    return found[::-1]


def _name(least: float, past: float) -> str:
    if past == np.inf:
        return f"{least:,} or more"
    return f"{least:,} to {past - 1:,}" if past > least + 1 else f"{least:,}"
