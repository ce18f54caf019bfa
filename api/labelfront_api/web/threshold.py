"""The thresholds among which a label's page lets the user choose, by their held-out effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from labelfront.learners.result import LabelResult
from labelfront.reports.charts.labels import CURVE_POINTS, precision_recall_plot


def stops(result: LabelResult, metrics: Mapping[str, Any]) -> list[dict[str, float]]:
    """From the strictest on. Each lies just below a positive, with its place on the curve.

    `result` has a held-out score, or NaN, for each row.
    """
    y, scores = result.y, result.fit.heldout.astype(np.float64)
    slope, intercept = result.calibration
    scored = np.isfinite(scores) & (y >= 0)
    positives, negatives = (np.sort(scores[scored & (y == truth)]) for truth in (1, 0))
    if slope <= 0 or not len(positives):
        return []
    places = np.linspace(0, len(positives) - 1, min(len(positives), CURVE_POINTS))
    lowest = np.unique(positives[places.round().astype(np.int64)])[::-1]
    distinct = np.unique(scores[scored])
    below = np.append(distinct[0] - 1e-3, distinct)[np.searchsorted(distinct, lowest)]
    probabilities = expit(slope * (lowest + below) / 2 + intercept)
    tp, fp = (len(side) - np.searchsorted(side, lowest) for side in (positives, negatives))
    fn = max(len(positives), metrics["tp"] + metrics["fn"]) - tp
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    across, down = precision_recall_plot().place(recall, precision)
    columns = {
        "probability": probabilities,
        "precision": precision,
        "recall": recall,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "fp": fp,
        "fn": fn,
        "x": across,
        "y": down,
    }
    usable = np.flatnonzero((probabilities > 0) & (probabilities < 1))
    return [{name: column[at].item() for name, column in columns.items()} for at in usable]
