"""Sparse matrices of rows × labels, with 1 for yes and -1 for unknown."""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array


def incidence(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """A boolean matrix that is true in these cells."""
    entries = np.ones(len(rows), bool), (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array(entries, shape)


def truth_of(positive: Any, unknown: Any) -> Any:
    """Where both boolean matrices are true, the yes holds."""
    return positive.astype(np.int8) - (unknown > positive).astype(np.int8)


def with_ancestors(truth: Any, above: Any, unknown_above: Any = None) -> Any:
    """`above` marks each label's ancestors, and `unknown_above` those that are unknown with it."""
    positive, unknown = truth > 0, truth < 0
    if unknown_above is not None:
        unknown += unknown @ unknown_above
    return truth_of(positive + (positive @ above > 0), unknown)
