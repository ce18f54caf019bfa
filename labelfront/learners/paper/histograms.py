"""The class histograms of the candidates' projections.

A projection p falls at u/(1 + |u|), with u = (p − centre)/scale, in equal bins over (−1, 1).
Bins are thus fine among the bulk of the rows and widen toward the tails, and no outlier can
squeeze the other rows together or fall outside.
"""

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.lanes import LANES, load, maximum, minimum, splat, store
from labelfront.learners.paper.projection import csr_arrays, frozen, project_csr, project_dense
from labelfront.selection.histograms import count_row
from labelfront_runtime.arrays import Array, Matrix

BINS = 255  # odd, so that the centre, where tied rows gather, is no edge
_HALF = BINS / 2
_CHUNK = 64  # rows whose projections stay in the first-level cache


@compiled()
def _sort_lanes(values: Array) -> None:
    """An insertion sort without branches, of every lane at once."""
    for end in range(1, len(values)):
        moving = load(values, end)
        for i in range(end, 0, -1):
            before = load(values, i - 1)
            store(values, i, maximum(before, moving))
            moving = minimum(before, moving)
        store(values, 0, moving)


@compiled()
def place_bins(sample: Array) -> Array:
    """float32 (2, lanes): centres and scales, from a sample's projections, which it overwrites."""
    tiles, count, _ = sample.shape
    bins = np.ones((2, tiles * LANES), np.float32)
    for tile in range(tiles):
        values = sample[tile]
        _sort_lanes(values)
        centre = load(values, count // 2)
        store(bins[0], tile, centre)
        for i in range(count):
            store(values, i, maximum(load(values, i) - centre, centre - load(values, i)))
        _sort_lanes(values)
        for lane in range(LANES):
            ties = 1  # sparse rows often project alike
            while ties < count and values[ties, lane] == 0:
                ties += 1
            if ties < count:
                # About two standard deviations. π keeps evenly spaced values off the edges.
                bins[1, tile * LANES + lane] = np.pi * values[(ties + count) // 2, lane]
    return bins


@compiled()
def position(u: float) -> float:
    """Where u lies among the bins, from 0 to BINS."""
    return _HALF + _HALF * u / (1 + abs(u))


@compiled()
def offset(bin_position: float) -> float:
    """The u that lies at `bin_position`: the inverse of `position`."""
    return (bin_position - _HALF) / (_HALF - abs(bin_position - _HALF))


@compiled()
def _count(projections: Array, classes: Array, bins: Array, tile: int, counts: Array) -> None:
    zero, one, half, last = splat(0.0), splat(1.0), splat(_HALF), splat(BINS - 1)
    centre, scale = load(bins[0], tile), load(bins[1], tile)
    for i in range(len(classes)):
        u = (load(projections, i) - centre) / scale
        bin_position = half + half * u / (one + maximum(u, zero - u))
        store(projections, i, minimum(maximum(bin_position, zero), last))
    cells, candidates = counts.reshape(-1), counts.shape[1]
    lanes = min(LANES, candidates - tile * LANES)
    for i in range(len(classes)):
        origin = (classes[i] * candidates + tile * LANES) * BINS
        count_row(cells, origin, BINS, projections[i], 0, lanes, 1)


@compiled()
def _fill_dense(
    block: Array, rows: Array, classes: Array, tiles: Array, bins: Array, counts: Array
) -> None:
    projections = np.empty((_CHUNK, LANES), np.float32)
    for tile in range(len(tiles)):
        for start in range(0, len(rows), _CHUNK):
            project_dense(block, rows[start : start + _CHUNK], tiles[tile], projections)
            _count(projections, classes[start : start + _CHUNK], bins, tile, counts)


@compiled()
def _fill_csr(
    block: tuple[Array, Array, Array],
    rows: Array,
    classes: Array,
    tiles: Array,
    bins: Array,
    counts: Array,
) -> None:
    projections = np.empty((_CHUNK, LANES), np.float32)
    for tile in range(len(tiles)):
        for start in range(0, len(rows), _CHUNK):
            project_csr(block, rows[start : start + _CHUNK], tiles[tile], projections)
            _count(projections, classes[start : start + _CHUNK], bins, tile, counts)


def fill(
    block: Matrix, rows: Array, classes: Array, tiles: Array, bins: Array, counts: Array
) -> None:
    """Add the block's `rows`, of 0/1 `classes`, to int32 `counts` (2, candidates, BINS)."""
    if isinstance(block, np.ndarray):
        _fill_dense(frozen(block), rows, classes, frozen(tiles), frozen(bins), counts)
    else:
        _fill_csr(csr_arrays(block), rows, classes, frozen(tiles), frozen(bins), counts)
