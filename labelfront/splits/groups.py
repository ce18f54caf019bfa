"""Groups of rows, as an array that numbers each row's group from 0, without gaps."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelfront_runtime.arrays import Array

_CHAINED = 0.2  # the share of rows that a join may chain into one group


def groups_of(key: Array, missing: Array | None = None, largest: float = np.inf) -> Array:
    """Groups of equal values, numbered as they appear.

    A row whose value is `missing`, or is had by more rows than `largest`, is a group of its own.
    """
    known = np.arange(len(key)) if missing is None else np.flatnonzero(~missing)
    _, first, codes, sizes = np.unique(key[known], True, True, True)
    leaders = np.arange(len(key))
    leaders[known] = np.where(sizes[codes] > largest, known, known[first][codes])
    return np.unique(leaders, return_inverse=True)[1]


def components(first: Array, second: Array, size: int) -> Array:
    """The component of each of `size` nodes, where `first[i]` is linked to `second[i]`."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def join(groups: Array, others: Array) -> Array:
    """Groups that keep both kinds together, or `groups` if those chain too many rows into one."""
    count = int(groups.max()) + 1
    joined = groups_of(components(groups, count + others, count + int(others.max()) + 1)[groups])
    allowed = max(_CHAINED * len(groups), np.bincount(groups).max(), np.bincount(others).max())
    return joined if np.bincount(joined).max() <= allowed and joined.max() > 0 else groups


def repeated_rows(groups: Array) -> int:
    """How many rows are not the first of their group."""
    return len(groups) - int(groups.max()) - 1
