"""NSGA-II's selection, for the two objectives: a high `alpha_sum` and a low `quadratic`."""

from bisect import bisect_right

import numpy as np

from labelfront_runtime.arrays import Array


def ranks(alpha_sum: Array, quadratic: Array) -> Array:
    """0 for the non-dominated, 1 for those that only they dominate, … A copy ranks behind."""
    result = np.empty(len(alpha_sum), np.int64)
    lowest: list[float] = []  # each rank's least quadratic so far, which ascends
    order = np.lexsort((quadratic, -alpha_sum))
    for i, value in zip(order.tolist(), quadratic[order].tolist(), strict=True):
        rank = result[i] = bisect_right(lowest, value)
        lowest[rank : rank + 1] = [value]
    return result


def crowding(log_c: Array) -> Array:
    """The distance in log C between each member's two neighbours; infinite at the ends."""
    order = np.argsort(log_c, kind="stable")
    distance = np.full(len(log_c), np.inf)
    distance[order[1:-1]] = log_c[order[2:]] - log_c[order[:-2]]
    return distance


def survivors(rank: Array, log_c: Array, count: int) -> Array:
    """The best `count`: whole ranks, then the next rank thinned where it is most crowded.

    Members leave one at a time, since two close neighbours that left together would open a gap.
    """
    if len(rank) <= count:
        return np.arange(len(rank))
    last = np.sort(rank)[count - 1]
    safe, tied = np.flatnonzero(rank < last), np.flatnonzero(rank == last)
    tied = tied[np.argsort(log_c[tied], kind="stable")]
    while len(safe) + len(tied) > count:
        tied_log_c = log_c[tied]
        leaving = (
            1 + int(np.argmin(tied_log_c[2:] - tied_log_c[:-2])) if len(tied) > 2 else len(tied) - 1
        )
        tied = np.concatenate([tied[:leaving], tied[leaving + 1 :]])
    return np.concatenate([safe, tied])


def hypervolume(points: Array, extremes: Array) -> float:
    """The area that rows of (alpha_sum, quadratic) dominate, up to (1.1, 1.1).

    Both objectives are minimised, and scaled so that the rows of `extremes` span 0 to 1.
    """
    least, span = extremes.min(axis=0), np.ptp(extremes, axis=0)
    scaled = (points - least) / np.where(span > 0, span, 1)
    order = np.argsort(-scaled[:, 0])
    across = np.minimum(1 - scaled[order, 0], 1.1)
    up = np.minimum.accumulate(np.minimum(scaled[order, 1], 1.1))
    return float(np.diff(across, append=1.1) @ (1.1 - up))
