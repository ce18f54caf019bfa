"""Means and variances of scores that a few wild rows cannot ruin."""

import numpy as np

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array

FAR = 6.0  # standard deviations
_PASSES = 16


@compiled(fastmath={"reassoc", "nnan", "nsz"})
def winsorised(scores: Array, weights: Array) -> tuple[float, float]:
    """The weighted mean and variance, with the rows beyond `FAR` drawn in to there."""
    low, high, mean, variance = -1e30, 1e30, 0.0, 1e300
    for _ in range(_PASSES):
        count = first = second = 0.0
        for i in range(len(scores)):
            apart = min(max(np.float64(scores[i]), low), high) - mean
            count += weights[i]
            first += weights[i] * apart
            second += weights[i] * apart * apart
        step, before = first / max(count, 1e-30), variance
        mean, variance = mean + step, max(second / max(count, 1e-30) - step * step, 0.0)
        if variance >= 0.5 * before:
            break
        low, high = mean - FAR * np.sqrt(variance), mean + FAR * np.sqrt(variance)
    return mean, variance
