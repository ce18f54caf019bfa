"""The rows' weights as training uses them: only their proportions count."""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError

_BITS = 8  # Rounding to so many bits hides the last-bit errors that a change of unit brings.
_LEAST = 2.0**-20  # Solvers divide by a weight in single precision.


def relative_weights(weights: Array) -> Array | None:
    """float32, with a mean of about 1 among those above 0. None where all are equal."""
    live = weights > 0
    shares = weights / weights.max().astype(np.float64)
    fractions, exponents = np.frexp(np.maximum(shares / shares[live].mean(), _LEAST))
    rounded = np.ldexp(np.rint(fractions * 2**_BITS), exponents - _BITS)
    rounded = np.where(live, rounded, 0).astype(np.float32)
    return rounded if rounded.min() < rounded.max() else None


def training_weights(dataset: StoredDataset) -> Array | None:
    """Each row's relative weight. Rows without labels have no say in the scale."""
    if (weights := dataset.weights()) is None:
        return None
    weights = weights.astype(np.float64)
    unknown = np.concatenate([dataset.known_labels(at)[1] for at in range(len(dataset.blocks))])
    taught = weights[~unknown & (weights > 0)]
    if not len(taught):
        raise InputError("bad_weight", "Every row that has labels has the weight 0.")
    weights[unknown & (weights > 0)] = taught.mean()
    return relative_weights(weights)


def training_labels(dataset: StoredDataset) -> tuple[Any, Array]:
    """All rows' labels as CSR, and a mask of the unlabelled rows, as those of weight 0 are."""
    known, unknown = zip(*map(dataset.known_labels, range(len(dataset.blocks))), strict=True)
    labels, unlabelled = sparse.vstack(known, format="csr"), np.concatenate(unknown)
    if (weights := dataset.weights()) is not None:
        unlabelled |= weights == 0
        labels.data[unlabelled.repeat(np.diff(labels.indptr))] = 0
        labels.eliminate_zeros()
    return labels, unlabelled
