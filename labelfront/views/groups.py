"""Groups of 0/1 features that share a prior variance, which each label's model learns."""

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array

_HALF_FITTED_ROWS = 30  # A feature in so many rows gets about half of its unshrunk weight.
_TINY = np.float32(1e-12)


def rescale_groups(groups: Array, sums: Array, table: Array) -> None:
    """Move variance to the groups whose weights are large for it, as MacKay's evidence procedure
    does. Each model keeps its total variance, and sees no other model's weights.

    `sums` has each feature's sum of x and of x². `table` has its weight and its prior variance in
    each model. A weight is the variance times a sum of dual variables, so both scale alike.
    """
    rows = np.square(sums[:, 0]) / (sums[:, 1] + _TINY)
    weights, variances = table[:, 0], table[:, 1]
    members = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    found = members @ (np.square(weights) / (variances + _TINY))
    expected = members @ (variances * (rows / (rows + _HALF_FITTED_ROWS))[:, None])
    factors = ((found + _TINY) / (expected + _TINY))[groups]
    factors *= (rows @ variances + _TINY) / (rows @ (variances * factors) + _TINY)
    table *= factors[:, None]
