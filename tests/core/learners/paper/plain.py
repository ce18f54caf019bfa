"""The paper's generation in plain NumPy, with sorts in place of histograms: the kernels' oracle."""

import numpy as np


def sample(rng, mean, kappa, count):
    """Algorithm 1, for all candidates at once."""
    m = len(mean) - 1
    b = m / (2 * kappa + np.sqrt(4 * kappa**2 + m**2))
    x = (1 - b) / (1 + b)
    c = kappa * x + m * np.log(1 - x**2)
    w = np.empty(0)
    while len(w) < count:
        z = rng.beta(m / 2, m / 2, 2 * count)
        drawn = (1 - z * (1 + b)) / (1 - z * (1 - b))
        kept = kappa * drawn + m * np.log(1 - x * drawn) - c >= np.log(rng.random(2 * count))
        w = np.concatenate([w, drawn[kept]])[:count]
    tangents = rng.standard_normal((count, len(mean)))
    tangents -= np.outer(tangents @ mean, mean)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    return np.outer(w, mean) + np.sqrt(1 - w**2)[:, None] * tangents


def margin_accuracy(projections, y, points):
    """At each decision point, the mean share of each class that is right beyond its margin."""
    low, high = np.percentile(projections, [25, 75])
    margin = 0.05 * (high - low)
    negatives, positives = np.sort(projections[y == 0]), np.sort(projections[y == 1])
    tn = np.searchsorted(negatives, points - margin, side="right")
    fn = np.searchsorted(positives, points + margin, side="right")
    return (tn / len(negatives) + 1 - fn / len(positives)) / 2


def f1(said, y):
    return 2 * np.count_nonzero(said & (y == 1)) / (np.count_nonzero(said) + np.count_nonzero(y))


def evaluate(X, y, candidates):
    """Each candidate's F1 and decision point."""
    fitness, thresholds = [], []
    for projections in np.ascontiguousarray((X @ candidates.T.astype(X.dtype)).T):
        points = np.sort(projections)[-6 * np.count_nonzero(y) :]  # lower ones would flood
        threshold = points[margin_accuracy(projections, y, points).argmax()]
        fitness.append(f1(projections > threshold, y))
        thresholds.append(threshold)
    return np.array(fitness), np.array(thresholds)


def update(candidates, fitness, kappa, eta):
    count, dimensions = candidates.shape
    p = np.maximum(0, np.log(1 + count / 2) - np.log(np.arange(1, count + 1)))
    resultant = p / p.sum() @ candidates[np.argsort(-fitness, kind="stable")]
    r = np.linalg.norm(resultant)
    return resultant / r, (1 - eta) * kappa + eta * r * (dimensions - r**2) / (1 - r**2)
