"""Mends a stored dataset from a new reading of the same data."""

from contextlib import suppress
from typing import Any

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged, read_verified
from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset, file_names, write_info
from labelfront.task_cache import caching_in
from labelfront_runtime.errors import InputError


def restore(info: DatasetInfo, folder: Store, read_again: Store) -> None:
    """Replace the damaged files of the dataset that `info` describes, and no others."""
    with caching_in({}):  # An earlier task may have kept what these folders held then.
        _restore(info, folder, read_again)


def _restore(info: DatasetInfo, folder: Store, read_again: Store) -> None:
    old = StoredDataset(folder)
    try:
        _ = old.info
    except Damaged:
        write_info(info, folder)
    if not _has_same_rows(old, StoredDataset(read_again)):
        raise InputError("source_changed", "It was read differently by another release.")
    for name in file_names(info):
        checkpoint()
        try:
            read_verified(folder, name)
        except Damaged:
            folder.write(name, read_again.read(name))


def _has_same_rows(old: StoredDataset, new: StoredDataset) -> bool:
    """The stored hashes show it, or else the features, or else that both were read the same way."""
    if _layout(old.info) != _layout(new.info):
        return False
    with suppress(Damaged):
        return np.array_equal(old.row_hashes(), new.row_hashes())
    with suppress(Damaged):
        blocks = (old.block(index, labels=False) for index in range(len(old.blocks)))
        return np.array_equal(np.concatenate([*map(hash_rows, blocks)]), new.row_hashes())
    return old.info.reading == new.info.reading


def _layout(info: DatasetInfo) -> tuple[Any, ...]:
    kinds = [(column.name, column.kind) for column in info.columns]
    return kinds, info.labels, info.label_counts, info.block_rows, info.block_numbers
