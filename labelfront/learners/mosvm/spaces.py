"""The ways to multiply by the kernel: through its Gram matrix, features, or the rows themselves.

A dual vector β over all rows has an *image*, which is linear in β and gives the outputs Kβ: the
outputs themselves for a Gram matrix, and the weight vector for features.
"""

from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from labelfront.learners.base import TrainingData
from labelfront.learners.mosvm.smo import MAX_WORKING_SET, add_rows
from labelfront_runtime.arrays import Array, Matrix, freeze

_WIDE = 100  # features for each that is used, past which weights are not laid out over all


class GramSpace:
    working_set = MAX_WORKING_SET
    tolerance = 1e-3  # the duality gap that settles a candidate, as a share of its dual value

    def __init__(self, gram: Array) -> None:
        self._gram = freeze(gram)
        self.width = len(gram)
        self.diagonal = gram.diagonal().astype(np.float64)

    def among(self, rows: Array) -> tuple[Array, Array]:
        """A matrix that holds the kernel among `rows`, and their indices in it."""
        return self._gram, rows

    def add(self, image: Array, rows: Array, amounts: Array) -> None:
        """Update `image` for a β that has grown by `amounts` at `rows`."""
        add_rows(self._gram, rows, amounts, image)

    def outputs(self, image: Array) -> Array:
        return image

    def multiply(self, betas: Array) -> Array:
        """The outputs of many dual vectors at once, in float32."""
        return np.asarray(betas @ self._gram)


class FeatureSpace:
    """Dense features, in memory."""

    tolerance = 3e-3  # each round reads every row

    def __init__(self, features: Array) -> None:
        self._features = freeze(features)
        self.width = features.shape[1]
        self.working_set = _working_set(self.width)

    @cached_property
    def diagonal(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self._features, self._features), np.float64)

    def among(self, rows: Array) -> tuple[Array, Array]:
        chosen = self._features[rows]
        return freeze(chosen @ chosen.T), np.arange(len(rows))

    def add(self, image: Array, rows: Array, amounts: Array) -> None:
        add_rows(self._features, rows, amounts, image)

    def outputs(self, image: Array) -> Array:
        return np.asarray(self._features @ image.astype(np.float32), np.float64)

    def multiply(self, betas: Array) -> Array:
        return np.asarray((self._features @ (betas @ self._features).T).T)


class BlockSpace:
    """The linear kernel on the job's own blocks, one at a time, so that none need stay in memory.

    Weights are for the columns that hold a value, and dense rows are centred.
    """

    tolerance = FeatureSpace.tolerance

    def __init__(self, data: TrainingData) -> None:
        self._data, self._columns = data, data.shared["columns"]
        self._mean = data.shared["mean"].astype(np.float32)
        self.diagonal, self.width = data.shared["diagonal"], len(self._columns)
        self.working_set = _working_set(self.width)
        # Near the origin, the mean can be taken off a product without losing its digits.
        self._far = bool(self._mean @ self._mean > self.diagonal.mean())
        self._gathered: tuple[Array, Matrix] | None = None

    def among(self, rows: Array) -> tuple[Array, Array]:
        chosen = narrowed(self._data.take(rows), self._columns)
        chosen = chosen if self._data.sparse else chosen - self._mean
        self._gathered, gram = (rows, chosen), chosen @ chosen.T
        return freeze(gram.toarray() if self._data.sparse else gram), np.arange(len(rows))

    def add(self, image: Array, rows: Array, amounts: Array) -> None:
        if self._gathered and self._gathered[0] is rows:
            image += amounts @ self._gathered[1]
        else:
            image += self.weights(amounts[None], rows)[0]

    def outputs(self, image: Array) -> Array:
        return np.asarray(self._project(image.astype(np.float32)), np.float64)

    def multiply(self, betas: Array) -> Array:
        return self._project(self.weights(betas, np.arange(self._data.rows)).T).T

    def weights(self, betas: Array, rows: Array) -> Array:
        """The weight vector of each row of `betas`, which are for the ascending `rows`."""
        total, starts = np.zeros((len(betas), self.width), betas.dtype), self._data.starts
        for index, (first, stop) in enumerate(pairwise(np.searchsorted(rows, starts))):
            if first < stop:
                block = self._data.blocks[index][rows[first:stop] - starts[index]]
                block = narrowed(block, self._columns) if self._data.sparse else block - self._mean
                total += betas[:, first:stop] @ block
        return total

    def _project(self, weights: Array) -> Array:
        blocks = self._data.blocks
        if self._far:
            return np.concatenate([(block - self._mean) @ weights for block in blocks])
        if self._data.features > _WIDE * self.width:
            return np.concatenate([narrowed(block, self._columns) @ weights for block in blocks])
        wide = np.zeros((self._data.features, *weights.shape[1:]), np.float32)
        wide[self._columns] = weights
        return np.asarray(np.concatenate([block @ wide for block in blocks]) - self._mean @ weights)


Space: TypeAlias = GramSpace | FeatureSpace | BlockSpace


def space_of(data: TrainingData) -> Space:
    if "gram" in data.shared:
        return GramSpace(data.shared["gram"])
    return FeatureSpace(data.shared["features"]) if "features" in data.shared else BlockSpace(data)


def narrowed(rows: Matrix, columns: Array) -> Matrix:
    """The rows with only these ascending columns, which include all that hold a value."""
    if len(columns) == rows.shape[1]:
        return rows
    indices = np.searchsorted(columns, rows.indices).astype(rows.indptr.dtype)
    return sparse.csr_array((rows.data, indices, rows.indptr), shape=(rows.shape[0], len(columns)))


def _working_set(width: int) -> int:
    """Up to `width` rows lie on the margin, and a round does best when it holds them all."""
    return min(max(2 * width, 1024), MAX_WORKING_SET)
