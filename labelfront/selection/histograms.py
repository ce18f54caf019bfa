"""Class histograms of many candidates' scores. They are integers, so shards add up exactly."""

import numpy as np

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array

REACH = 4.0  # even bins span this many spreads to either side of the positives' mean


@compiled(inline="always")
def count_row(
    cells: Array, origin: int, bins: int, positions: Array, start: int, stop: int, weight: int
) -> None:
    """Count a row for candidates `start` to `stop`, each at its position from 0 to `bins`.

    `cells` are the flat histograms of (classes, candidates, bins), and the row's class begins at
    `origin`.
    """
    for candidate in range(start, stop):
        cells[np.uint64(origin + candidate * bins + int(positions[np.uint64(candidate)]))] += weight


@compiled()
def bin_spread(positives: float, gap: float, of_positives: float, of_negatives: float) -> float:
    """The unit of even bins, from the gap between the classes' means and from their variances.

    It is the positives' standard deviation, steadied by the negatives' where they are few. However
    far apart the classes are, the bins reach half-way to the negatives.
    """
    variance = (positives * of_positives + 2 * of_negatives) / (positives + 1)
    return float(max(np.sqrt(max(variance, 1e-8)), gap / (2 * REACH)))
