"""Kernel functions, on dense or sparse rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix


@dataclass(frozen=True)
class Kernel:
    """exp(−γ‖x − z‖²), or (γ x·z + coef0)^degree. A linear model is stored as weights instead."""

    kind: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 1.0

    def __call__(self, left: Matrix, right: Matrix) -> Array:
        """The float64 matrix of k(left row, right row)."""
        left, right = left.astype(np.float64), right.astype(np.float64)
        products = left @ right.T
        values: Array = products.toarray() if sparse.issparse(products) else products
        if self.kind == "poly":
            return np.asarray((self.gamma * values + self.coef0) ** self.degree)
        values *= 2
        values -= (left * left).sum(axis=1)[:, None]
        values -= (right * right).sum(axis=1)
        np.minimum(values, 0, out=values)
        values *= self.gamma
        return np.exp(values, out=values)
