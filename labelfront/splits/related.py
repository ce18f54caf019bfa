"""Rows that belong together: those that share a key such as `customer_id`, and copies.

A model that is validated on the relatives of its training rows looks better than it is.
"""

from collections.abc import Mapping

import numpy as np

from labelfront.dataset.stored import StoredDataset
from labelfront.splits.copies import copies
from labelfront.splits.groups import groups_of, join, repeated_rows
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.keys import MISSING_KEY, key_hashes
from labelfront_runtime.messages import counted, listed

_LEAST_VALUES = 10  # fewer are kinds of rows, which new rows will be of too
_PLACEHOLDER = 0.5  # the share of rows past which a key's value means "nobody"
_NOTABLE = 0.05  # the share of copies from which the job mentions them


def related_rows(dataset: StoredDataset, keys: Mapping[str, Array]) -> tuple[Array, list[Notice]]:
    """Each row's group under the default split, and what the job says about that."""
    groups, used = np.arange(dataset.info.rows), list[str]()
    for name, hashes in keys.items():
        key = groups_of(hashes, hashes == MISSING_KEY, _PLACEHOLDER * len(hashes))
        joined = join(groups, key) if used else key
        if not np.array_equal(joined, groups):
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
    groups, of_copies = with_copies(dataset, groups)
    return groups, notices + of_copies


def with_copies(dataset: StoredDataset, groups: Array) -> tuple[Array, list[Notice]]:
    """The groups, with copies brought together, and what the job says about that."""
    copied = copies(dataset)
    if not (repeats := repeated_rows(copied)):
        return groups, []
    joined = join(groups, copied)
    if np.array_equal(joined, groups) or repeats < _NOTABLE * len(groups):
        return joined, []
    message = (
        f"The features of {counted(repeats, 'row')} repeat those of an earlier row, or nearly so. "
        "Copies were kept in one fold, so that none is validated by a model that has learned it."
    )
    return joined, [Notice(code="identical_rows", message=message)]


def repeating_keys(dataset: StoredDataset) -> dict[str, Array]:
    """Each key's hash in each row: first the key that reading found, then other ids."""
    schema, keys = dataset.info.reading, {}
    for name in dict.fromkeys(filter(None, [schema.group_column, *schema.names("id")])):
        blocks = (dataset.block(index, labels=False) for index in range(len(dataset.blocks)))
        hashes = np.concatenate([key_hashes((each.strings | each.ids)[name]) for each in blocks])
        _, counts = np.unique(hashes[hashes != MISSING_KEY], return_counts=True)
        if (counts > 1).any() and (name == schema.group_column or len(counts) >= _LEAST_VALUES):
            keys[name] = hashes
    return keys
