"""Rows that are copies of each other, or nearly so.

A row that keeps recurring is no copy: new rows will be the same again, and keeping all of them in
one fold would hide from the other folds what there is to learn. So groups have a largest size.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from labelfront.dataset.hashing import hash_rows, hash_strings
from labelfront.dataset.stored import StoredDataset
from labelfront.splits.groups import groups_of, join, repeated_rows
from labelfront.splits.similar_texts import Sketches, similar
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.numbers import select

_IDENTICAL_SHARE = 0.1  # Identical rows count as copies only up to this share of all rows.
_NEAR_SHARE, _NEAR_ROWS = 0.025, (5, 20)  # the same for near copies, and its bounds in rows
_SAMPLED_BLOCKS = 3


def copies(dataset: StoredDataset) -> Array:
    """Each row's group."""
    schema, rows = dataset.info.reading, dataset.info.rows
    groups = groups_of(dataset.row_hashes(), largest=max(_IDENTICAL_SHARE * rows, 2))
    if repeated_rows(groups) and not schema.names("text") and not _is_varied(dataset, dated=True):
        return np.arange(rows)
    if schema.names("text", "date"):
        for near in _near_copies(dataset, float(np.clip(_NEAR_SHARE * rows, *_NEAR_ROWS))):
            groups = join(groups, near)
    return groups


def _near_copies(dataset: StoredDataset, largest: float) -> Iterator[Array]:
    """Rows that differ only in dates and in how a text is typed, and rows with the same text."""
    schema, undated, parts = dataset.info.reading, [], []
    texts = schema.names("text")
    for index in range(len(dataset.blocks)):
        block = _without_dates(dataset.block(index, labels=False), schema)
        categories = {name: cells for name, cells in block.strings.items() if name not in texts}
        undated.append(hash_rows(replace(block, strings=categories)))
        if texts:
            parts.append(Sketches.of([block.strings[name] for name in texts], block.rows))
            undated[-1] += parts[-1].hashes
    groups = groups_of(np.concatenate(undated), largest=largest)
    if repeated_rows(groups) and _is_varied(dataset, dated=False):
        yield groups
    if texts:
        sketches = Sketches(*map(np.concatenate, zip(*parts, strict=True)))
        # A shared footer can make too many texts similar. Those with equal words are still copies.
        yield groups_of(sketches.hashes, ~sketches.distinctive, largest)
        yield groups_of(similar(sketches.signatures), ~sketches.distinctive, largest)


def _without_dates(block: RawBlock, schema: Schema) -> RawBlock:
    dates = np.isin(schema.number_names, schema.names("date"))
    if not dates.any():
        return block
    return replace(block, numbers=select(block.numbers, np.flatnonzero(~dates)))


def _is_varied(dataset: StoredDataset, *, dated: bool) -> bool:
    """Whether the columns allow so many different rows that two are seldom equal by chance."""
    enough = np.log(4 * dataset.info.rows)
    for index in np.unique(np.linspace(0, len(dataset.blocks) - 1, _SAMPLED_BLOCKS).astype(int)):
        block, entropy = dataset.block(int(index), labels=False), 0.0
        for sizes in _value_counts(block if dated else _without_dates(block, dataset.info.reading)):
            shares = sizes[sizes > 0] / block.rows
            entropy -= float(shares @ np.log(shares))
            if entropy > enough:
                return True
    return False


def _value_counts(block: RawBlock) -> Iterator[Array]:
    for cells in block.strings.values():
        yield np.unique(hash_strings(cells), return_counts=True)[1]
    cells = sparse.coo_array(block.numbers)
    order = np.argsort(cells.col, kind="stable")
    for values in np.split(cells.data[order], np.flatnonzero(np.diff(cells.col[order])) + 1):
        yield np.append(np.unique(values, return_counts=True)[1], block.rows - len(values))
