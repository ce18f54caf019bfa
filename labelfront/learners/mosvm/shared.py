"""What all labels share: the kernel, and its Gram matrix or the features that stand in for it."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from labelfront.arrays import Array, Matrix
from labelfront.errors import InputError, LimitError
from labelfront.kernels import Kernel
from labelfront.learners.base import TrainingData
from labelfront.learners.mosvm.params import MoSvmParams

_TILE = 256  # rows of the kernel that are computed at a time, in float64
_SAMPLE = 400  # rows that γ is taken from
_MIN_LANDMARKS = 16
_NEAR = 0.05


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
    sample = _take(data, _draw(data, _SAMPLE))
    gamma = params.gamma or default_gamma(sample, params.kernel)
    kernel = kernel_of(params, gamma)
    shared = {"gamma": np.array([gamma])}
    if params.kernel == "linear":
        shared |= _linear_rows(data)
    with np.errstate(over="ignore", invalid="ignore"):  # `_checked` reports it
        if gram_fits(data, params):
            shared |= _gram(_stack(list(data.blocks)), kernel, sample[::8])
        elif params.kernel != "linear":
            shared |= _nystrom(data, kernel, _draw(data, landmark_count(data, params)))
    return shared


def default_gamma(sample: Matrix, kernel: str) -> float:
    """For RBF, the γ that gives a row's nearest 5% a kernel value of 1/e or more.

    In many dimensions that is close to 1 / total variance. In few it is larger, as it must be to
    follow a winding boundary. For the polynomial kernel, γ makes the mean of γ x·x 1.
    """
    sample = sample.astype(np.float64)
    products = Kernel("poly", 1.0, 1, 0.0)(sample, sample)
    norms = products.diagonal()
    if kernel != "rbf":
        return float(1 / norms.mean()) if norms.any() else 1.0
    distances = norms[:, None] + norms - 2 * products
    distances = distances[distances > 1e-13 * norms.max()]
    return float(1 / np.quantile(distances, _NEAR)) if len(distances) else 1.0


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


def _gram(rows: Matrix, kernel: Kernel, reference: Matrix) -> dict[str, Array]:
    """The Gram matrix around the mean of the `reference` rows in the kernel's space.

    With Σαy = 0 a shift of the origin changes only the intercept, and this one spends float32's
    digits on how the rows differ and none on what they have in common.
    """
    count = rows.shape[0]
    centre = np.concatenate([kernel(rows[t], reference).mean(axis=1) for t in _tiles(count)])
    shift = centre - kernel(reference, reference).mean() / 2
    if sparse.issparse(rows):
        rows = _narrow(rows)[0]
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
