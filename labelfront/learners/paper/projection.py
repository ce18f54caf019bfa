"""Projects rows on a population of candidates, a tile of LANES candidates at a time.

Each projection is summed in column order, so it depends on its row and its candidate alone.
"""

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.lanes import LANES, aligned_zeros, load, splat, store
from labelfront_runtime.arrays import Array, Matrix

_STRIP = 100  # columns


def tiled(candidates: Array) -> Array:
    """float32 (tiles, features, LANES), with zeros in the lanes that are left over."""
    count, features = candidates.shape
    tiles = aligned_zeros(-(-count // LANES), features, LANES)
    for tile, start in zip(tiles, range(0, count, LANES), strict=True):
        tile[:, : count - start] = candidates[start : start + LANES].T
    return tiles


def frozen(array: Array) -> Array:
    """A read-only view, so that local and shipped arrays share one compiled kernel."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


@compiled()
def project_dense(block: Array, rows: Array, tile: Array, out: Array) -> None:
    """Two rows at a time, so that each load serves twice, over a strip that stays in cache."""
    for i in range(len(rows)):
        store(out, i, splat(0.0))
    for start in range(0, block.shape[1], _STRIP):
        strip = tile[start : start + _STRIP]
        for i in range(0, len(rows), 2):
            other = min(i + 1, len(rows) - 1)
            first, second = block[rows[i]][start:], block[rows[other]][start:]
            first_sum, second_sum = load(out, i), load(out, other)
            for column in range(len(strip)):
                weights = load(strip, column)
                first_sum = first_sum + weights * splat(first[column])
                second_sum = second_sum + weights * splat(second[column])
            store(out, i, first_sum)
            store(out, other, second_sum)


@compiled()
def project_csr(block: tuple[Array, Array, Array], rows: Array, tile: Array, out: Array) -> None:
    values, columns, starts = block
    for i in range(len(rows)):
        total = splat(0.0)
        for k in range(np.uint64(starts[rows[i]]), np.uint64(starts[rows[i] + 1])):
            total = total + load(tile, columns[k]) * splat(values[k])
        store(out, i, total)


def csr_arrays(block: Matrix) -> tuple[Array, Array, Array]:
    return frozen(block.data), frozen(block.indices), frozen(block.indptr)


def project(block: Matrix, rows: Array, tiles: Array) -> Array:
    """float32 (tiles, rows, LANES)."""
    out = np.empty((len(tiles), len(rows), LANES), np.float32)
    for tile, tile_out in zip(frozen(tiles), out, strict=True):
        if isinstance(block, np.ndarray):
            project_dense(frozen(block), rows, tile, tile_out)
        else:
            project_csr(csr_arrays(block), rows, tile, tile_out)
    return out
