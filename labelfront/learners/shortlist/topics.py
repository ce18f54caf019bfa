"""Rough topics of the rows, by spherical k-means on a sample."""

import numpy as np
from scipy import sparse

from labelfront.learners.base import TrainingData
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.numbers import select

_SAMPLE_VALUES, _SAMPLE_BLOCKS = 2**22, 32
_FEATURES = 2**16  # Only the sample's commonest features count, which bounds the centroids.
_ROUNDS = 10


def topics_of(data: TrainingData, count: int) -> tuple[Array, Array]:
    """Each row's topic, and the values that it holds."""
    rng = np.random.default_rng(data.seed)
    sample = _sample(data, rng)
    rows_with = np.bincount(sample.indices, minlength=data.features)
    features = np.sort(np.argsort(-rows_with, kind="stable")[:_FEATURES])
    centroids = np.zeros((data.features, count), np.float32)  # Its untouched pages take no memory.
    centroids[features] = _k_means(select(sample, features), count, rng)
    topics, sizes = [], []
    for block in map(sparse.csr_array, data.blocks):
        topics.append((block @ centroids).argmax(axis=1).astype(np.int32))
        sizes.append(np.diff(block.indptr))
    return np.concatenate(topics), np.concatenate(sizes)


def _sample(data: TrainingData, rng: np.random.Generator) -> Matrix:
    blocks = np.sort(rng.permutation(len(data.blocks))[:_SAMPLE_BLOCKS])
    rows = np.concatenate([np.arange(*data.starts[block : block + 2]) for block in blocks])
    count = 1 + _SAMPLE_VALUES * data.rows // data.stored
    return sparse.csr_array(data.take(np.sort(rng.permutation(rows)[:count])))


def _k_means(rows: Matrix, count: int, rng: np.random.Generator) -> Array:
    """Features × topics. The mean row is taken off each, or what all rows share would decide."""
    topics, mean = rng.integers(count, size=rows.shape[0]), rows.mean(axis=0)[:, None]
    squares = rows.power(2).sum(axis=1)[:, None]
    for _ in range(_ROUNDS):
        members = np.eye(count, dtype=np.float32)[topics]
        centroids = rows.T @ members - mean * members.sum(axis=0)
        lengths = np.linalg.norm(centroids, axis=0) + np.float32(1e-30)
        # A sparse row would otherwise stay where it is, for the words that it alone brought there.
        topics = ((rows @ centroids - squares * members) / lengths).argmax(axis=1)
    return np.asarray(centroids / lengths)
