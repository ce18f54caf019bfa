"""Small training problems, cut into several blocks."""

import numpy as np
from scipy import sparse

from labelfront.learners.base import TrainingData
from labelfront.splits.split import Split
from labelfront_runtime.arrays import freeze


def linear(rows=1500, features=12, *, positives=0.3, noise=0.3, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < density)
    signal = X @ np.random.default_rng(0).normal(size=features)
    signal = signal / signal.std() + rng.normal(0, noise, rows)
    return X.astype(np.float32), (signal > np.quantile(signal, 1 - positives)).astype(np.int8)


def training_data(X, *, csr=False, block_rows=401):
    """Every fifth row is held out."""
    starts = np.array([*range(0, len(X), block_rows), len(X)])
    blocks = [freeze(sparse.csr_array(b) if csr else b.copy()) for b in np.split(X, starts[1:-1])]
    index = np.arange(len(X))
    split = Split((index // 5 % 5).astype(np.int8), ~np.eye(5, 6, dtype=bool), index % 5 == 0)
    stored = sum(block.size for block in blocks)
    return TrainingData(blocks, starts, X.shape[1], csr, stored, split, 1.0, seed=0)


def scores(predictor, X):
    if predictor.weights is None:
        return np.full(len(X), predictor.bias[0])
    return np.median(X @ predictor.weights.T + predictor.bias, axis=1)
