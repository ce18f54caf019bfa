"""The thresholds among which a label's page lets the user choose, by their held-out effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from labelfront.learners.result import LabelResult
from labelfront.reports.charts.labels import precision_recall_plot
from labelfront.selection.confusion import curve_points


def stops(result: LabelResult, metrics: Mapping[str, Any]) -> list[dict[str, float]]:
    """From the strictest on. Each lies just below a positive, with its place on the curve.

    `result` has a held-out score, or NaN, for each row.
    """
    y, scores = result.y, result.fit.heldout.astype(np.float64)
    slope, intercept = result.calibration
    points = curve_points(y, scores, metrics["positives"])
    lowest = points.pop("score")
    if slope <= 0 or not len(lowest):
        return []
    distinct = np.unique(scores[np.isfinite(scores) & (y >= 0)])
    below = np.append(distinct[0] - 1e-3, distinct)[np.searchsorted(distinct, lowest)]
    probabilities = expit(slope * (lowest + below) / 2 + intercept)
    across, down = precision_recall_plot().place(points["recall"], points["precision"])
    columns = points | {"probability": probabilities, "x": across, "y": down}
    usable = np.flatnonzero((probabilities > 0) & (probabilities < 1))
    return [{name: column[at].item() for name, column in columns.items()} for at in usable]
