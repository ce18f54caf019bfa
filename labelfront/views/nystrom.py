"""Nyström's method: features whose products approximate a kernel."""

import numpy as np

from labelfront_runtime.arrays import Array


def nystrom_basis(among: Array, *, least: float = 1e-30, least_share: float = 0.0) -> Array:
    """What k(x, landmarks) is multiplied by, from the kernel `among` the landmarks.

    Eigenvalues below `least`, or below `least_share` of the largest, are left out.
    """
    values, vectors = np.linalg.eigh(among)
    kept = values > max(least, least_share * values[-1])
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
