"""From a label's score to the probability that the label applies."""

import numpy as np

from labelfront.compiled import compiled
from labelfront.splits.weights import typical_weight
from labelfront_runtime.arrays import Array

BINS = 256
REACH = 30.0  # scores further than this many spreads from the median are taken to be there
PRIOR_SLOPE, PRIOR_WIDTH = 1.5, 2.0  # a normal prior on the slope, per spread
LEAST_SLOPE = 0.01  # a higher score is never less probable
# Divided by one more than the rarer class's rows. A model that has seen few of those scores all
# rows nearly alike, and the next such model differs from it by many of these spreads.
LEAST_SPREAD = 0.2


def calibrate(scores: Array, y: Array, weights: Array | None = None) -> tuple[float, float]:
    """Slope and intercept of Platt's sigmoid, from finite held-out scores and 0/1 truths.

    Platt's softened targets and a prior on the slope keep it sound with a handful of positives.
    """
    positive = y > 0
    if weights is not None:
        weights = weights / typical_weight(weights[positive == (2 * positive.sum() <= len(y))])
    low, centre, high = _quartiles(scores)
    lift = abs(_quartiles(scores[positive])[1] - centre) if positive.any() else 0.0
    spread = max((high - low) / 1.35, lift / 3) or float(np.abs(scores - centre).mean())
    if spread == 0:
        return 0.0, base_logit(y, weights)
    rarer = min(np.count_nonzero(positive), np.count_nonzero(~positive))
    spread = max(spread, LEAST_SPREAD / (1 + rarer))
    slope, intercept = _platt(*_bin(scores.astype(np.float32), positive, weights, centre, spread))
    return slope / spread, intercept - slope * centre / spread


def base_logit(y: Array, weights: Array | None = None) -> float:
    """The log odds of a label about which scores say nothing, by Laplace's rule."""
    negatives, positives = np.bincount(y > 0, weights, 2)
    return float(np.log((positives + 1) / (negatives + 1)))


def _quartiles(scores: Array) -> tuple[float, float, float]:
    sample = np.sort(scores[:: len(scores) // 256 + 1])
    count = len(sample)
    return float(sample[count // 4]), float(sample[count // 2]), float(sample[3 * count // 4])


def _bin(
    scores: Array, positive: Array, weights: Array | None, centre: float, spread: float
) -> tuple[Array, Array]:
    """Per class and bin, the number of rows and the sum of their standardised scores."""
    z = np.clip((scores - centre) / spread, -REACH, REACH)
    cells = ((z / (3 + np.abs(z)) + 1) * (BINS / 2)).astype(np.intp) + BINS * positive
    terms = weights, z if weights is None else z * weights
    counts, sums = (np.bincount(cells, each, 2 * BINS) for each in terms)
    return counts.reshape(2, BINS).astype(np.float64), sums.reshape(2, BINS)


@compiled()
def _platt(counts: Array, sums: Array) -> tuple[float, float]:
    """Newton's method on the binned likelihood, halving any step that does not help."""
    negatives, positives = counts[0].sum(), counts[1].sum()
    a, b = 1.0, np.log((positives + 1) / (negatives + 1))
    best, step_a, step_b = np.inf, 0.0, 0.0
    for _ in range(100):
        next_a, next_b = max(a + step_a, LEAST_SLOPE), b + step_b
        h_aa, h_ab, h_bb = 1 / PRIOR_WIDTH**2, 0.0, 1e-12
        g_a, g_b = (next_a - PRIOR_SLOPE) * h_aa, 0.0
        loss = g_a * (next_a - PRIOR_SLOPE) / 2
        for side in range(2):
            target = (positives + 1) / (positives + 2) if side else 1 / (negatives + 2)
            for bin_index in range(BINS):
                n = counts[side, bin_index]
                if n > 0:
                    z = sums[side, bin_index] / n
                    logit = next_a * z + next_b
                    tail = np.exp(-abs(logit))
                    p = (1 if logit > 0 else tail) / (1 + tail)
                    loss += n * (max(logit, 0.0) + np.log1p(tail) - target * logit)
                    slack, curve = n * (p - target), n * p * (1 - p)
                    g_a, g_b = g_a + slack * z, g_b + slack
                    h_aa, h_ab, h_bb = h_aa + curve * z * z, h_ab + curve * z, h_bb + curve
        if loss < best:
            a, b, best = next_a, next_b, loss
            step_a = (h_ab * g_b - h_bb * g_a) / (h_aa * h_bb - h_ab * h_ab)
            step_a = max(step_a, LEAST_SLOPE - a)
            step_b = -(g_b + h_ab * step_a) / h_bb
        else:
            step_a, step_b = step_a / 2, step_b / 2
        if abs(step_a) + abs(step_b) < 1e-4:
            break
    return a, b
