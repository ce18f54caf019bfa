"""Multilabel metrics, with their intervals. 0/0 is 0, and missing values count nowhere.

A true label that training never saw is missed. It counts in the figures that pool labels or go by
row, and has no figures of its own.
"""

from typing import Any

import numpy as np

from labelfront.reports.evaluation import BUCKETS, FN, MISSING, SUMS, TOP_K, UNSEEN, Evaluation
from labelfront.reports.intervals import Estimates, jackknife_variance, wilson
from labelfront.selection.confusion import precision_recall_f1, ratio
from labelfront_runtime.arrays import Array

LABEL_HEADLINES = ("macro_f1", "micro_f1", "micro_precision", "micro_recall")
# These figures come with an interval. The later ones depend on all of a row's labels together.
HEADLINES = (
    *LABEL_HEADLINES,
    *("sample_f1", "subset_accuracy", *(f"precision_at_{k}" for k in TOP_K)),
)


def metrics_of(evaluation: Evaluation) -> dict[str, Any] | None:
    """The evaluation's metrics, or None if no row had both a truth and a score."""
    if not evaluation.rows:
        return None
    tp, fp, fn, missing = evaluation.by_label
    sums = evaluation.sums.sum(axis=0)
    result = _row_metrics(sums)
    pooled = precision_recall_f1(tp.sum(), fp.sum(), fn.sum() + sums[UNSEEN])
    for name, by_label in precision_recall_f1(tp, fp, fn).items():
        result |= {f"macro_{name}": by_label.mean(), f"micro_{name}": pooled[name]}
    present = int(np.count_nonzero(tp + fn))
    result["macro_f1_with_positives"] = result["macro_f1"] * len(tp) / max(present, 1)
    result["hamming_loss"] = (fp + fn).sum() / (evaluation.rows * len(tp) - missing.sum())
    spread = headline_estimates(evaluation)
    for name, low, high in zip(HEADLINES, spread.low, spread.high, strict=True):
        result |= {f"{name}_low": low, f"{name}_high": high}
    counts = {"rows": evaluation.rows, "labels_with_positives": present}
    counts |= {name: int(total) for name, total in zip(SUMS[UNSEEN:], sums[UNSEEN:], strict=True)}
    counted = (name for name in (*HEADLINES, *result) if not np.isnan(result[name]))
    figures = {name: float(result[name]) for name in counted}
    return figures | counts | {"grouped": evaluation.grouped}


def headline_estimates(evaluation: Evaluation) -> Estimates:
    """`HEADLINES`, in order."""
    totals, sums = evaluation.by_label[:MISSING], evaluation.sums
    _, bucket, counts = evaluation.by_bucket
    pooled = np.array([np.bincount(bucket, kind, BUCKETS) for kind in counts[:MISSING]], float)
    pooled[FN] += sums[:, UNSEEN]
    # Each figure with one bucket left out, for every bucket, and last with none left out.
    rest = pooled.sum(axis=1)[:, None] - np.pad(pooled, ((0, 0), (0, 1)))
    figures = _row_metrics((sums.sum(axis=0) - np.pad(sums, ((0, 1), (0, 0)))).T)
    figures |= {f"micro_{name}": values for name, values in precision_recall_f1(*rest).items()}
    changes = np.bincount(bucket, _f1_changes(evaluation), BUCKETS + 1)
    figures["macro_f1"] = (_f1(totals).sum() + changes) / evaluation.labels
    table = np.array([figures[name] for name in HEADLINES])

    used = np.flatnonzero(sums[:, 0])
    values, moves = table[:, -1], table[:, used] - table[:, -1:]
    figure, column = np.indices(moves.shape).reshape(2, -1)
    variance = jackknife_variance(figure, moves.ravel(), len(HEADLINES), len(used))
    # Where all buckets agree, as when nothing is wrong, the size of the sample speaks alone.
    tp, fp, fn = pooled.sum(axis=1)
    cases = [tp + fp + fn, tp + fp + fn, tp + fp, tp + fn]
    cases += [evaluation.rows] * (len(HEADLINES) - len(cases))
    units = len(used) if evaluation.grouped else evaluation.rows
    low, high = wilson(values, variance, np.minimum(cases, units), len(used))
    return Estimates(values, low, high, figure * BUCKETS + used[column], moves.ravel(), len(used))


def f1_estimates(evaluation: Evaluation) -> Estimates:
    """Each label's F1, which is 2j / (1 + j) for the share j of its cases that are right.

    A case is a row where the label is true or predicted. Wilson's interval of a share holds with a
    handful of cases too, where a resampled one shrinks to a point.
    """
    totals = evaluation.by_label[:MISSING]
    label, bucket, counts = evaluation.by_bucket
    cases, used = totals.sum(axis=0), int(np.count_nonzero(evaluation.sums[:, 0]))
    share = ratio(totals[0], cases)
    if evaluation.grouped:
        in_bucket = counts[:MISSING].sum(axis=0, dtype=np.int64)
        squares, concentration, buckets = (
            np.bincount(label, each, len(cases))
            for each in ((counts[0] - share[label] * in_bucket) ** 2, in_bucket**2, in_bucket > 0)
        )
        variance = ratio(squares * buckets, cases**2 * (buckets - 1))
        variance = np.where(variance > 0, np.maximum(variance, ratio(share - share**2, cases)), 0)
        low, high = wilson(share, variance, ratio(cases**2, concentration), used)
    else:
        low, high = wilson(share, np.zeros(len(cases)), cases, np.inf)
    low, high = (2 * each / (1 + each) for each in (low, high))
    return Estimates(
        _f1(totals), low, high, label * BUCKETS + bucket, _f1_changes(evaluation), used
    )


def _f1_changes(evaluation: Evaluation) -> Array:
    """For each pair of a label and a bucket, what the label's F1 gains without the bucket."""
    label, _, counts = evaluation.by_bucket
    totals = evaluation.by_label[:MISSING]
    right, cases = totals[0], totals.sum(axis=0) + totals[0]
    changes = 2.0 * (right[label] - counts[0])
    changes /= np.maximum(cases[label] - counts[0] - counts[:MISSING].sum(axis=0), 1)
    changes -= _f1(totals)[label]
    return np.asarray(changes)


def _row_metrics(sums: Array) -> dict[str, Any]:
    named = dict(zip(SUMS[:UNSEEN], sums[:UNSEEN], strict=True))
    rows = named.pop("rows")
    weighted = {
        f"psp_at_{k}": ratio(named.pop(f"weighted_at_{k}"), named.pop(f"best_weighted_at_{k}"))
        for k in TOP_K
    }
    return {name: ratio(total, rows) for name, total in named.items()} | weighted


def _f1(counts: Array) -> Array:
    tp, fp, fn = counts
    return np.asarray(2 * tp / np.maximum(2 * tp + fp + fn, 1))
