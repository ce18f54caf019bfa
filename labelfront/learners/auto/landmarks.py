"""Nyström features of an RBF kernel, computed once for all labels.

A linear model on these features is a kernel model whose support vectors are the landmarks. Up to
`MAX_LANDMARKS` rows, every row is a landmark. No label has a part in any of this.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelfront.learners.base import Expansion, TrainingData
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.kernels import Kernel

MAX_LANDMARKS = 2000
MIN_LANDMARKS = 64
MAX_VALUES = 1 << 26  # rows × landmarks: 256 MiB
# Sparse data with this many features, and fewer rows for each than this, is left to linear models.
MANY_FEATURES = 256
ROWS_PER_FEATURE = 100
_NEAR = 0.03  # the share of pairs that count as near each other
_LEAST_EIGENVALUE = 1e-3  # weaker components add little but large, cancelling coefficients


def landmark_count(data: TrainingData) -> int:
    return min(data.rows, MAX_LANDMARKS, MAX_VALUES // data.rows)


def reason_against(data: TrainingData) -> str | None:
    """Why a kernel cannot pay on data of this shape, or None if it can."""
    if data.sparse and data.features >= max(MANY_FEATURES, data.rows / ROWS_PER_FEATURE):
        return (
            f"with {data.features:,} sparse features for {data.rows:,} rows, "
            "they cost far more than linear models and gain little"
        )
    if data.rows > MAX_VALUES // MIN_LANDMARKS:
        return f"they are limited to {MAX_VALUES // MIN_LANDMARKS:,} rows"
    return None


def embed(data: TrainingData) -> dict[str, Array]:
    """Every row's features, centred and of unit total variance, and the way back from them."""
    rng = np.random.default_rng(data.seed)
    chosen = np.sort(rng.choice(data.rows, landmark_count(data), replace=False))
    landmarks = _rows_at(data, chosen)
    kernel = Kernel("rbf", _gamma(landmarks))
    eigenvalues, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    kept = eigenvalues > _LEAST_EIGENVALUE
    basis = vectors[:, kept] / np.sqrt(eigenvalues[kept])

    features = np.empty((data.rows, basis.shape[1]), np.float32)
    for index, (start, stop) in enumerate(pairwise(data.starts)):
        features[start:stop] = kernel(data.blocks[index], landmarks) @ basis
    centre = features.mean(axis=0, dtype=np.float64)
    features -= centre
    variance = np.einsum("ij,ij->i", features, features).mean(dtype=np.float64)
    spread = np.sqrt(variance) if variance > 1e-6 else 1.0
    features /= spread
    return {
        "kernel_features": features,
        "kernel_landmarks": chosen,
        "kernel_basis": basis / spread,
        "kernel_centre": centre / spread,
        "kernel_gamma": np.array([kernel.gamma]),
    }


def embedded(data: TrainingData) -> TrainingData:
    """The same rows and folds, with the kernel's features in place of their own."""
    features = data.shared["kernel_features"]
    return replace(
        data,
        blocks=[features[start:stop] for start, stop in pairwise(data.starts)],
        features=features.shape[1],
        sparse=False,
        stored=features.size,
        shared={},
    )


def expand(shared: Mapping[str, Array], weights: Array) -> tuple[Expansion, float]:
    """The expansion and the bias that equal a linear model on the features, its bias last."""
    kernel = Kernel("rbf", float(shared["kernel_gamma"][0]))
    coefficients = shared["kernel_basis"] @ weights[:-1]
    bias = weights[-1] - shared["kernel_centre"] @ weights[:-1]
    return Expansion(kernel, shared["kernel_landmarks"], coefficients), float(bias)


def _rows_at(data: TrainingData, rows: Array) -> Matrix:
    cuts = np.searchsorted(rows, data.starts)
    parts = [
        data.blocks[int(b)][rows[cuts[b] : cuts[b + 1]] - data.starts[b]]
        for b in np.flatnonzero(np.diff(cuts))
    ]
    return sparse.vstack(parts, format="csr") if data.sparse else np.vstack(parts)


def _gamma(landmarks: Matrix) -> float:
    """The kernel falls to 1/e at the distance of near rows.

    That is narrow in few dimensions, where boundaries can twist, and wide in many.
    """
    rows = landmarks.astype(np.float64)
    products = rows @ rows.T
    products = products.toarray() if sparse.issparse(products) else products
    norms = products.diagonal()
    distances = norms[:, None] + norms - 2 * products
    apart = distances[distances > 1e-9]
    return 1 / float(np.quantile(apart, _NEAR)) if len(apart) else 1.0
