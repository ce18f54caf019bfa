"""What all labels share: the kernel, and its Gram matrix or the features that stand in for it."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from labelfront.learners.base import TrainingData
from labelfront.learners.mosvm.gamma import choose_gamma
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.learners.mosvm.spaces import narrowed
from labelfront.views.nystrom import nystrom_basis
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
    linear, exact = params.kernel == "linear", gram_fits(data, params)
    with np.errstate(over="ignore", invalid="ignore"):  # `_checked` reports it
        gamma = 1.0 if linear else params.gamma or choose_gamma(data, partial(kernel_of, params))
        kernel, shared = kernel_of(params, gamma), {"gamma": np.array([gamma])}
        if linear:
            shared |= _linear_summary(data)
        if exact:
            shared |= _gram(data, kernel, _draw(data, _REFERENCE))
        elif not linear:
            shared |= _nystrom(data, kernel, _draw(data, landmark_count(data, params)))
    return shared


def _draw(data: TrainingData, count: int) -> Array:
    """Up to `count` rows that are not held out, ascending."""
    rows = np.flatnonzero(~data.split.holdout)
    return np.sort(np.random.default_rng(data.seed).permutation(rows)[:count])


def _tiles(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + _TILE, rows)) for start in range(0, rows, _TILE))


def _checked(values: Array) -> Array:
    if not max(values.max(initial=0), -values.min(initial=0)) < 1e30:
        raise InputError(
            "kernel_overflow",
            "The kernel's values pass 1e30. Scale the features, or lower gamma or degree.",
        )
    return values


def _used_columns(data: TrainingData) -> Array:
    if not data.sparse:
        return np.arange(data.features)
    used = np.zeros(data.features, bool)
    for block in data.blocks:
        used[block.indices] = True
    return np.flatnonzero(used)


def _gram(data: TrainingData, kernel: Kernel, reference: Array) -> dict[str, Array]:
    """The Gram matrix around the mean of the `reference` rows in the kernel's space.

    With Σαy = 0 a shift of the origin changes only the intercept, and this one spends float32's
    digits on how the rows differ and none on what they have in common.
    """
    columns = _used_columns(data)

    def tiles_of(block: int) -> list[tuple[slice, Matrix]]:
        rows, start = narrowed(data.blocks[block], columns), data.starts[block]
        return [(slice(start + t.start, start + t.stop), rows[t]) for t in _tiles(rows.shape[0])]

    blocks, origin = range(len(data.blocks)), narrowed(data.take(reference), columns)
    centre = np.concatenate(
        [kernel(rows, origin).mean(axis=1) for block in blocks for _, rows in tiles_of(block)]
    )
    shift = centre - centre[reference].mean() / 2
    gram = np.empty((data.rows, data.rows), np.float32)
    for later in blocks:
        lower = tiles_of(later)
        for earlier in blocks[: later + 1]:
            for (down, left), (across, right) in product(lower, tiles_of(earlier)):
                if across.start <= down.start:
                    values = kernel(left, right)
                    values -= shift[down, None]
                    values -= shift[across]
                    gram[down, across] = _checked(values)
                    gram[across, down] = gram[down, across].T
    return {"gram": gram, "centre": centre}


def _nystrom(data: TrainingData, kernel: Kernel, landmarks: Array) -> dict[str, Array]:
    """Centred features whose products approximate the kernel: k(x, landmarks) @ projection."""
    rows = data.take(landmarks)
    among = _checked(kernel(rows, rows))
    projection = nystrom_basis(among, least_share=1e-8)
    centre = among.mean(axis=0) @ projection
    features = np.empty((data.rows, len(centre)), np.float32)
    for start, block in zip(data.starts, data.blocks, strict=False):
        for tile in _tiles(block.shape[0]):
            mapped = _checked(kernel(block[tile], rows)) @ projection
            features[start + tile.start : start + tile.stop] = mapped - centre
    return {"features": features, "mean": centre, "landmarks": landmarks, "projection": projection}


def _linear_summary(data: TrainingData) -> dict[str, Array]:
    """What `spaces.BlockSpace` needs beside the blocks. Sparse rows are not centred."""
    columns = _used_columns(data)
    mean = np.zeros(len(columns))
    if not data.sparse:
        mean = sum((block.sum(axis=0, dtype=np.float64) for block in data.blocks), mean) / data.rows
        mean = mean.astype(np.float32).astype(np.float64)
    squares = [
        (block.astype(np.float64).power(2) if data.sparse else np.square(block - mean)).sum(axis=1)
        for block in data.blocks
    ]
    _checked(mean**2)
    return {"columns": columns, "mean": mean, "diagonal": _checked(np.concatenate(squares))}
