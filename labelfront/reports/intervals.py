"""95% intervals of figures between 0 and 1, and of the differences between two sets of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from labelfront.reports.evaluation import BUCKETS
from labelfront_runtime.arrays import Array

_NO_VARIANCE = 1e-20  # what rounding leaves where all buckets agree


@dataclass(frozen=True)
class Estimates:
    """Figures with their intervals, and how each moves when one bucket of rows is left out."""

    values: Array
    low: Array
    high: Array
    cells: Array  # ascending: figure × BUCKETS + bucket. Other buckets do not move the figure
    moves: Array
    buckets: int  # that hold a row

    def variance(self) -> Array:
        figures = self.cells // BUCKETS
        return jackknife_variance(figures, self.moves, len(self.values), self.buckets)


def jackknife_variance(figures: Array, moves: Array, count: int, buckets: int) -> Array:
    """The variance of each of `count` figures, of which `figures[i]` moves by `moves[i]`."""
    sums, squares = (np.bincount(figures, each, count) for each in (moves, moves**2))
    return np.asarray(np.maximum(squares - sums**2 / buckets, 0) * (buckets - 1) / buckets)


def wilson(share: Array, variance: Array, cases: Array, buckets: float) -> tuple[Array, Array]:
    """Wilson's interval, for as many independent cases as would give this variance.

    Without a variance, `cases` is their number. The variance is itself estimated, from `buckets`
    samples, so Student's quantile stands for the normal one.
    """
    binomial = share * (1 - share)
    known = (variance > _NO_VARIANCE) & (binomial > 0)
    size = np.divide(binomial, variance, out=cases.astype(float), where=known)
    z = stdtrit(min(max(buckets - 1, 1), 1e9), 0.975)
    centre = (size * share + z * z / 2) / (size + z * z)
    reach = z * np.sqrt(size * np.maximum(binomial, 0) + z * z / 4) / (size + z * z)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def difference(first: Estimates, second: Estimates) -> tuple[Array, Array, Array]:
    """Second less first on the same rows, and its interval, by Newcombe's method for pairs.

    What both owe to the rows that happened to be drawn cancels, as far as they move together.
    """
    indices, inverse = np.unique(np.concatenate([first.cells, second.cells]), return_inverse=True)
    moves = np.bincount(inverse, np.concatenate([-first.moves, second.moves]), len(indices))
    apart = jackknife_variance(indices // BUCKETS, moves, len(first.values), first.buckets)
    one, other = first.variance(), second.variance()
    known = np.minimum(one, other) > _NO_VARIANCE
    correlation = np.divide(
        one + other - apart, 2 * np.sqrt(one * other), out=np.zeros(len(one)), where=known
    ).clip(-1, 1)

    def reach(a: Array, b: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(a * a + b * b - 2 * correlation * a * b, 0)))

    gain = second.values - first.values
    below = reach(second.values - second.low, first.high - first.values)
    above = reach(second.high - second.values, first.values - first.low)
    return gain, gain - below, gain + above
