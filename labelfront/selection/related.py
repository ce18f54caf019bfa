"""Rows that belong together: those that share a key such as `customer_id`, and copies.

A model that is validated on the relatives of its training rows looks better than it is.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted, listed

_LEAST_VALUES = 10  # fewer are kinds of rows, which new rows will be of too
_PLACEHOLDER = 0.5  # the share of rows past which a key's value means "nobody"
_COMMON = 0.1  # the share past which identical rows are no copies, but a common kind of row
_CHAINED = 0.2  # the share of rows that further keys may join into one group
_SAMPLED_BLOCKS = 3


def related_rows(dataset: StoredDataset) -> tuple[Array, list[Notice]]:
    """Each row's group under the default split, and what the job says about that."""
    rows = dataset.info.rows
    groups, used = np.arange(rows), list[str]()
    for name, key in _keys(dataset):
        joined = join(groups, key) if used else key
        if joined is not groups and not np.array_equal(joined, groups):
            groups = joined
            used.append(name)
    notices = []
    if used:
        message = (
            f"Rows that share a value of {listed(used)} were kept in one fold, so the validation "
            "figures are those of values that training has not seen. To split otherwise, set the "
            "job's `split`, or read the column as `ignore`."
        )
        notices.append(Notice(code="grouped_split", message=message))
    return with_copies(dataset, groups, notices)


def with_copies(
    dataset: StoredDataset, groups: Array, notices: list[Notice]
) -> tuple[Array, list[Notice]]:
    """`groups` and `notices`, with identical rows brought together."""
    copies = groups_of(dataset.row_hashes(), largest=max(_COMMON * len(groups), 2))
    repeats = len(copies) - int(copies.max()) - 1
    if not repeats or _repeat_by_chance(dataset):
        return groups, notices
    joined = join(groups, copies)
    if np.array_equal(joined, groups) or repeats < 0.05 * len(groups):
        return joined, notices
    message = (
        f"The features of {counted(repeats, 'row')} repeat those of an earlier row. Identical rows "
        "were kept in one fold, so that none is validated by a model that has learned it."
    )
    return joined, [*notices, Notice(code="identical_rows", message=message)]


def groups_of(key: Array, missing: Array | None = None, largest: float = np.inf) -> Array:
    """Groups of equal values, numbered as they appear.

    A row whose value is `missing`, or is had by more rows than `largest`, is a group of its own.
    """
    known = np.arange(len(key)) if missing is None else np.flatnonzero(~missing)
    _, first, codes, sizes = np.unique(key[known], True, True, True)
    leaders = np.arange(len(key))
    leaders[known] = np.where(sizes[codes] > largest, known, known[first][codes])
    return np.unique(leaders, return_inverse=True)[1]


def join(groups: Array, others: Array) -> Array:
    """Groups that keep both kinds together, or `groups` if those chain too many rows into one."""
    count = int(groups.max()) + 1
    size = count + int(others.max()) + 1
    links = sparse.coo_array((np.ones(len(groups), bool), (groups, count + others)), (size, size))
    joined = groups_of(connected_components(links, directed=False)[1][groups])
    allowed = max(_CHAINED * len(groups), np.bincount(groups).max(), np.bincount(others).max())
    return joined if np.bincount(joined).max() <= allowed and joined.max() > 0 else groups


def _keys(dataset: StoredDataset) -> Iterator[tuple[str, Array]]:
    """The keys that repeat, each with its groups: the one that reading found, then other ids."""
    info = dataset.info
    if not any(warning.code == "repeating_key" for warning in info.warnings):
        return
    found = info.reading.group_column
    for name in dict.fromkeys(filter(None, [found, *info.reading.names("id")])):
        codes = _codes(dataset.key(name))
        groups = groups_of(codes, codes < 0, _PLACEHOLDER * len(codes))
        if (name == found or codes.max() + 1 >= _LEAST_VALUES) and groups.max() + 1 < len(groups):
            yield name, groups


def _codes(values: Any) -> Array:
    """A number from 0 for each different value, and -1 for a missing one."""
    cells = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    return np.asarray(cells.dictionary_encode().indices.fill_null(-1))


def _repeat_by_chance(dataset: StoredDataset) -> bool:
    """Whether the columns allow so few different rows that new rows will be the same ones again.

    Such rows are no copies, and keeping them together would hide from a fold all there is to learn.
    """
    if dataset.info.reading.names("text"):
        return False
    count = len(dataset.info.block_rows)
    sampled = np.unique(np.linspace(0, count - 1, _SAMPLED_BLOCKS).astype(int))
    enough = np.log(4 * dataset.info.rows)
    return not any(
        _entropy_reaches(dataset.block(int(index), labels=False), enough) for index in sampled
    )


def _entropy_reaches(block: RawBlock, enough: float) -> bool:
    total = 0.0
    for sizes in _value_counts(block):
        shares = sizes[sizes > 0] / block.rows
        total -= float(shares @ np.log(shares))
        if total > enough:
            return True
    return False


def _value_counts(block: RawBlock) -> Iterator[Array]:
    for cells in block.strings.values():
        yield np.bincount(_codes(cells) + 1)
    cells = sparse.coo_array(block.numbers)
    order = np.argsort(cells.col, kind="stable")
    for values in np.split(cells.data[order], np.flatnonzero(np.diff(cells.col[order])) + 1):
        yield np.append(np.unique(values, return_counts=True)[1], block.rows - len(values))
