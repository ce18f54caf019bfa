"""What all labels share: the kernel, and its Gram matrix or the features that stand in for it."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from labelfront.learners.base import TrainingData
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.kernels import Kernel

_TILE = 256  # rows of the kernel that are computed at a time, in float64
_REFERENCE = 64  # rows whose mean is the Gram matrix's origin
_MIN_LANDMARKS = 16


def gram_fits(data: TrainingData, params: MoSvmParams) -> bool:
    return 4 * data.rows**2 <= params.memory_mib * 2**20


def landmark_count(data: TrainingData, params: MoSvmParams) -> int:
    """How many Nyström features the budget holds."""
    affordable = params.memory_mib * 2**20 // (4 * data.rows)
    if affordable < _MIN_LANDMARKS:
        raise LimitError(
            "too_many_rows",
            f"{data.rows:,} rows leave room for fewer than {_MIN_LANDMARKS} Nyström features in "
            f"{params.memory_mib} MiB. Raise memory_mib, or use the linear kernel.",
        )
    return min(params.landmarks, affordable, int((~data.split.holdout).sum()))


def kernel_of(params: MoSvmParams, gamma: float) -> Kernel:
    if params.kernel == "linear":
        return Kernel("poly", 1.0, 1, 0.0)
    return Kernel(params.kernel, gamma, params.degree, params.coef0)


def share(data: TrainingData, params: MoSvmParams) -> dict[str, Array]:
    """The arrays that `spaces.space_of` reads."""
    gamma = params.gamma or default_gamma(data, params.kernel)
    kernel = kernel_of(params, gamma)
    shared = {"gamma": np.array([gamma])}
    if params.kernel == "linear":
        shared |= _linear_rows(data)
    with np.errstate(over="ignore", invalid="ignore"):  # `_checked` reports it
        if gram_fits(data, params):
            shared |= _gram(_stack(list(data.blocks)), kernel, _draw(data, _REFERENCE))
        elif params.kernel != "linear":
            shared |= _nystrom(data, kernel, _draw(data, landmark_count(data, params)))
    return shared


def default_gamma(data: TrainingData, kernel: str) -> float:
    """1 / the features' total variance; for the polynomial kernel, 1 / the mean of x·x."""
    sums, square = np.zeros(data.features), 0.0
    for block in data.blocks:
        values = block.astype(np.float64)
        sums += values.sum(axis=0)
        square += (values * values).sum() / data.rows
    size = square - sums @ sums / data.rows**2 if kernel == "rbf" else square
    return float(1 / size) if size > 1e-14 * square else 1.0


def _draw(data: TrainingData, count: int) -> Array:
    """Up to `count` rows that are not held out, ascending."""
    rows = np.flatnonzero(~data.split.holdout)
    return np.sort(np.random.default_rng(data.seed).permutation(rows)[:count])


def _take(data: TrainingData, rows: Array) -> Matrix:
    cuts = np.searchsorted(rows, data.starts)
    parts = [
        data.blocks[b][rows[cuts[b] : cuts[b + 1]] - data.starts[b]]
        for b in np.flatnonzero(np.diff(cuts)).tolist()
    ]
    return _stack(parts)


def _stack(parts: list[Matrix]) -> Matrix:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def _tiles(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + _TILE, rows)) for start in range(0, rows, _TILE))


def _checked(values: Array) -> Array:
    if not max(values.max(initial=0), -values.min(initial=0)) < 1e30:
        raise InputError(
            "kernel_overflow",
            "The kernel's values pass 1e30. Scale the features, or lower gamma or degree.",
        )
    return values


def _narrow(rows: Matrix) -> tuple[Matrix, Array]:
    """Sparse rows without their empty columns, and the columns that are left."""
    columns, indices = np.unique(rows.indices, return_inverse=True)
    parts = (rows.data, indices.astype(rows.indptr.dtype), rows.indptr)
    return sparse.csr_array(parts, shape=(rows.shape[0], len(columns))), columns


def _gram(rows: Matrix, kernel: Kernel, reference: Array) -> dict[str, Array]:
    """The Gram matrix around the mean of the `reference` rows in the kernel's space.

    With Σαy = 0 a shift of the origin changes only the intercept, and this one spends float32's
    digits on how the rows differ and none on what they have in common.
    """
    if sparse.issparse(rows):
        rows = _narrow(rows)[0]
    count, origin = rows.shape[0], rows[reference]
    centre = np.concatenate([kernel(rows[t], origin).mean(axis=1) for t in _tiles(count)])
    shift = centre - centre[reference].mean() / 2
    tiles = [(tile, rows[tile]) for tile in _tiles(count)]
    gram = np.empty((count, count), np.float32)
    for done, (down, left) in enumerate(tiles):
        for across, right in tiles[: done + 1]:
            values = kernel(left, right)
            values -= shift[down, None]
            values -= shift[across]
            gram[down, across] = _checked(values)
            gram[across, down] = gram[down, across].T
    return {"gram": gram, "centre": centre}


def _nystrom(data: TrainingData, kernel: Kernel, landmarks: Array) -> dict[str, Array]:
    """Centred features whose products approximate the kernel: k(x, landmarks) @ projection."""
    rows = _take(data, landmarks)
    among = _checked(kernel(rows, rows))
    values, vectors = np.linalg.eigh(among)
    kept = values > max(1e-8 * values[-1], 1e-30)
    projection = vectors[:, kept] / np.sqrt(values[kept])
    centre = among.mean(axis=0) @ projection
    features = np.empty((data.rows, len(centre)), np.float32)
    for start, block in zip(data.starts, data.blocks, strict=False):
        for tile in _tiles(block.shape[0]):
            mapped = _checked(kernel(block[tile], rows)) @ projection
            features[start + tile.start : start + tile.stop] = mapped - centre
    return {"features": features, "mean": centre, "landmarks": landmarks, "projection": projection}


def _linear_rows(data: TrainingData) -> dict[str, Array]:
    """The rows themselves: centred where dense, and without empty columns where sparse."""
    rows = _stack(list(data.blocks))
    if data.sparse:
        rows, columns = _narrow(rows)
        _checked(rows.data.astype(np.float64) ** 2)
        return {
            "values": rows.data,
            "indices": rows.indices,
            "indptr": rows.indptr,
            "mean": np.zeros(len(columns)),
            "columns": columns,
        }
    _checked(np.array([rows.min(initial=0), rows.max(initial=0)], np.float64) ** 2)
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows -= mean
    return {"features": rows, "mean": mean.astype(np.float64), "columns": np.arange(data.features)}
