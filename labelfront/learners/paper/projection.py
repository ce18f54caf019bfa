"""Projects rows on a population of candidates, a tile of LANES candidates at a time.

Each projection is summed in column order, so it depends on its row and its candidate alone.
"""

import numpy as np

from labelfront.arrays import Array, Matrix, compiled
from labelfront.learners.guided.lanes import LANES, aligned_zeros, load, splat, store


def tiled(candidates: Array) -> Array:
    """float32 (tiles, features, LANES), with zeros in the lanes that are left over."""
    count, features = candidates.shape
    tiles = aligned_zeros(-(-count // LANES), features, LANES)
    for tile, start in zip(tiles, range(0, count, LANES), strict=True):
        tile[:, : count - start] = candidates[start : start + LANES].T
    return tiles


def frozen(array: Array) -> Array:
    """A read-only view, so that local and shipped arrays share one compiled kernel."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled()
def project_dense(block: Array, rows: Array, tile: Array, out: Array) -> None:
    """Two rows at a time: each load of the tile then serves twice."""
    for i in range(0, len(rows), 2):
        other = min(i + 1, len(rows) - 1)
        first, second = block[rows[i]], block[rows[other]]
        first_sum = second_sum = splat(0.0)
        for column in range(len(first)):
            weights = load(tile, column)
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
    """float32 (lanes of all tiles, rows)."""
    out = np.empty((len(tiles), len(rows), LANES), np.float32)
    for tile, own in zip(frozen(tiles), out, strict=True):
        if isinstance(block, np.ndarray):
            project_dense(frozen(block), rows, tile, own)
        else:
            project_csr(csr_arrays(block), rows, tile, own)
    return out.transpose(0, 2, 1).reshape(len(tiles) * LANES, len(rows))
