"""The class histograms of many blends of the directions' scores."""

from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.lanes import LANES, load, maximum, minimum, splat, store
from labelfront.selection.histograms import REACH, bin_spread, count_row
from labelfront_runtime.arrays import Array, freeze


class ScoredRows(NamedTuple):
    """Rows with their directions' out-of-fold scores."""

    scores: Array  # float32 (rows, directions)
    y: Array  # int8
    folds: Array  # int8
    weights: Array  # int32: how much each counts. Whole numbers add up alike on any shards

    def take(self, index: Array | slice) -> "ScoredRows":
        return ScoredRows(*(part[index] for part in self))


class ScoreMoments(NamedTuple):
    """The means and covariances of the directions' scores, by search and class.

    Search s leaves out the rows of fold s.
    """

    counts: Array  # (searches, 2)
    means: Array  # (searches, 2, directions)
    covariances: Array  # (searches, 2, directions, directions)

    @classmethod
    def of(cls, rows: ScoredRows, searches: int, per_row: float = 1.0) -> "ScoreMoments":
        """A weight of `per_row` counts as one row."""
        size = rows.scores.shape[1] + 1
        sums = np.zeros((searches + 1, 2, size, size))
        _add_products(*rows, sums)
        sums = np.tensordot(1 - np.eye(searches, searches + 1), sums, 1) / per_row
        counts = sums[..., -1, -1].copy()
        sums /= np.where(counts > 0, counts, 1)[..., None, None]
        means = sums[..., -1, :-1].copy()
        return cls(counts, means, sums[..., :-1, :-1] - means[..., None] * means[..., None, :])


@compiled()
def _add_products(scores: Array, y: Array, folds: Array, weights: Array, sums: Array) -> None:
    """Sum the weighted zzᵀ by fold and class, where z is a row's scores followed by 1."""
    z = np.ones(scores.shape[1] + 1)
    for i in range(len(y)):
        for a in range(scores.shape[1]):
            z[a] = scores[i, a]
        fold, kind = np.uint64(folds[i]), np.uint64(y[i])
        for a in range(len(z)):
            weighted = weights[i] * z[a]
            for b in range(len(z)):
                sums[fold, kind, a, b] += weighted * z[b]


@compiled()
def place_bins(blends: Array, moments: ScoreMoments, bins: int) -> tuple[Array, Array, Array]:
    """For (searches, population, directions) blends: the affine maps from scores to bins, laid out
    in lanes, and the centre and the spread that place each blend's bins.
    """
    searches, population, size = blends.shape
    maps = np.zeros((-(-searches * population // LANES), size + 1, LANES), np.float32)
    centres, spreads = np.zeros((searches, population)), np.zeros((searches, population))
    for s in range(searches):
        positives = moments.counts[s, 1]
        for c in range(population):
            centre = gap = of_positives = of_negatives = 0.0
            for a in range(size):
                centre += blends[s, c, a] * moments.means[s, 1, a]
                gap += blends[s, c, a] * (moments.means[s, 1, a] - moments.means[s, 0, a])
                for b in range(size):
                    both = blends[s, c, a] * blends[s, c, b]
                    of_negatives += both * moments.covariances[s, 0, a, b]
                    of_positives += both * moments.covariances[s, 1, a, b]
            spread = bin_spread(positives, gap, of_positives, of_negatives)
            centres[s, c], spreads[s, c] = centre, spread
            group, lane = divmod(s * population + c, LANES)
            scale = bins / (2 * REACH * spread)
            for a in range(size):
                maps[group, a, lane] = scale * blends[s, c, a]
            maps[group, size, lane] = bins / 2 - scale * centre
    return maps, centres, spreads


@compiled()
def fill(rows: ScoredRows, maps: Array, out: Array) -> None:
    """Add the rows to the (2, searches, population, bins) histograms. Outliers go in the ends."""
    scores, y, folds, weights = rows
    _, searches, population, bins = out.shape
    size = scores.shape[1]
    positions = np.empty(len(maps) * LANES, np.float32)
    cells = out.reshape(-1)
    for i in range(len(y)):
        for group in range(len(maps)):
            position = load(maps, group * (size + 1) + size)
            for a in range(size):
                position = position + splat(scores[i, a]) * load(maps, group * (size + 1) + a)
            store(positions, group, minimum(maximum(position, splat(0)), splat(bins - 1)))
        first, weight = y[i] * searches * population * bins, weights[i]
        for s in range(searches):
            if s != folds[i]:
                count_row(
                    cells, first, bins, positions, s * population, (s + 1) * population, weight
                )


class Shard:
    """Holds some rows, and answers (maps, the histograms' shape) with their histograms."""

    def __init__(self, _: TrainingData | None, rows: ScoredRows) -> None:
        self._rows = ScoredRows(*(freeze(part.view()) for part in rows))

    def __call__(self, request: tuple[Array, tuple[int, ...]]) -> Array:
        maps, shape = request
        histograms = np.zeros(shape, np.int32)
        fill(self._rows, freeze(maps), histograms)
        return histograms
