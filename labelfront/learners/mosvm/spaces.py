"""The two ways to multiply by the kernel: through its Gram matrix, or through explicit features.

A dual vector β over all rows has an *image*, which is linear in β and gives the outputs Kβ: the
outputs themselves for a Gram matrix, and the weight vector for features.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from labelfront.learners.mosvm.smo import MAX_WORKING_SET, add_rows
from labelfront_runtime.arrays import Array, Matrix, freeze


class GramSpace:
    working_set = MAX_WORKING_SET
    tolerance = 1e-3  # the duality gap that settles a candidate, as a share of its dual value

    def __init__(self, gram: Array) -> None:
        self._gram = freeze(gram)
        self.width = len(gram)
        self.diagonal = gram.diagonal().astype(np.float64)

    def among(self, rows: Array) -> tuple[Array, Array]:
        """A matrix that holds the kernel among `rows`, and their places in it."""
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
    tolerance = 3e-3  # each round reads every row

    def __init__(self, features: Matrix) -> None:
        self.features = freeze(features)
        self.width = features.shape[1]
        # Up to `width` rows lie on the margin, and a round does best when it holds them all.
        self.working_set = min(max(2 * self.width, 1024), MAX_WORKING_SET)

    @cached_property
    def diagonal(self) -> Array:
        if sparse.issparse(self.features):
            return np.asarray(self.features.power(2).sum(axis=1), np.float64)
        return np.asarray(np.einsum("ij,ij->i", self.features, self.features), np.float64)

    def among(self, rows: Array) -> tuple[Array, Array]:
        chosen = self.features[rows]
        gram = chosen @ chosen.T
        return freeze(gram.toarray() if sparse.issparse(gram) else gram), np.arange(len(rows))

    def add(self, image: Array, rows: Array, amounts: Array) -> None:
        if sparse.issparse(self.features):
            image += amounts @ self.features[rows]
        else:
            add_rows(self.features, rows, amounts, image)

    def outputs(self, image: Array) -> Array:
        return np.asarray(self.features @ image.astype(np.float32), np.float64)

    def multiply(self, betas: Array) -> Array:
        return np.asarray((self.features @ (betas @ self.features).T).T)


Space: TypeAlias = GramSpace | FeatureSpace


def features_of(shared: Mapping[str, Array]) -> FeatureSpace:
    if "features" in shared:
        return FeatureSpace(shared["features"])
    parts = (shared["values"], shared["indices"], shared["indptr"])
    shape = (len(shared["indptr"]) - 1, len(shared["columns"]))
    return FeatureSpace(sparse.csr_array(parts, shape=shape))


def space_of(shared: Mapping[str, Array]) -> Space:
    return GramSpace(shared["gram"]) if "gram" in shared else features_of(shared)
