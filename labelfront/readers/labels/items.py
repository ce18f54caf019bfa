"""Tables with one row for each item and label, as a database join or `explode` gives them.

Such rows repeat with different labels, and hardly ever with the same one. Rows of a class column
that are equal by chance, or that several people labelled, mostly agree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset, write_blocks
from labelfront.readers.context import Context
from labelfront.readers.labels.reader import answered
from labelfront.readers.tables.column_names import has_key_name
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, cut_blocks, unknown_in
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, shown
from labelfront_runtime.schema import Schema

_EXAMINED_BLOCKS = 50
_EXAMINED_KEYS = 3


@dataclass(frozen=True)
class _Items:
    """`first` marks each item's first row, and `labels` has the items' truth, in that order."""

    schema: Schema
    first: Array
    labels: Any
    unseen: Array

    def blocks(self, dataset: StoredDataset) -> Iterator[RawBlock]:
        row = item = 0
        for block in dataset.blocks:
            kept = self.first[row : row + block.rows]
            row, start, item = row + block.rows, item, item + int(kept.sum())
            yield RawBlock(
                block.numbers[np.flatnonzero(kept)],
                {name: cells.filter(kept) for name, cells in block.strings.items()},
                {name: cells.filter(kept) for name, cells in block.ids.items()},
                self.labels[start:item],
                unseen=self.unseen[start:item],
            )


def merged(
    info: DatasetInfo, folder: Store, context: Context, first: int, classless: int
) -> DatasetInfo:
    """The dataset whose blocks are in `folder`, with one row for each item.

    Merged blocks are numbered from `first` on, so that a second attempt finds the old ones.
    `classless` rows had an empty cell, and were stored as unknown because the column seemed to
    hold classes.
    """
    schema, like = info.reading, context.like
    if len(schema.tag_columns) != 1 or context.options.exclusive or (like and like.exclusive):
        return info
    dataset = StoredDataset(folder)
    dataset.info = info
    if not dataset.has_labels or (items := _find_items(dataset, context, classless)) is None:
        return info
    return write_blocks(cut_blocks(items.blocks(dataset)), items.schema, folder, first)


def _find_items(dataset: StoredDataset, context: Context, classless: int) -> _Items | None:
    schema, like = dataset.info.reading, context.like
    known, unknown = zip(*map(dataset.known_labels, range(len(dataset.blocks))), strict=True)
    truth, own = sparse.vstack(known, format="csr"), len(schema.label_columns)
    keys = schema.found.item_keys
    if keys is None:
        tags = truth[:, own:] > 0
        parents = {parent for above in schema.label_parents.values() for parent in above}
        leaves = np.array([name not in parents for name in schema.labels[own:]], np.int64)
        if (tags @ leaves > 1).any():
            return None
        keys = _find_keys(dataset, hash_rows(RawBlock(tags.astype(np.float64).sorted_indices())))
    if keys is None:
        return None
    negative = context.options.unlabeled_rows == "negative"
    if negative and classless == sum(map(np.count_nonzero, unknown)) > 0:  # items without a tag
        message = f"{counted(classless, 'row')} with no label. They are negatives for every label."
        context.warn("unlabeled_rows", message)
    else:
        truth = unknown_in(truth, np.concatenate(unknown))
    _, firsts, items = np.unique(_hashes(dataset, keys), return_index=True, return_inverse=True)
    if not like:
        found = schema.found.model_copy(update={"item_keys": keys})
        schema = schema.model_copy(update={"found": found, "exclusive": False})
        if own == 1 and (truth[:, :1] != truth[firsts[items], :1]).nnz:
            schema, truth = _with_answers(schema), answered(truth[:, 1:], truth[:, :1])
    if len(firsts) == len(items):
        return None
    same = f"{shown(keys[0])} and features" if keys else "features"
    context.warn(
        "merged_rows",
        f"Rows with the same {same} are one item with all their labels: "
        f"{counted(len(items), 'row')} became {len(firsts):,}. If each row has a class of its own, "
        "set the option `exclusive` to true.",
    )
    owners = np.argsort(np.argsort(firsts))[items]
    members = sparse.csr_array((np.ones(len(items), bool), (owners, np.arange(len(items)))))
    unseen = members @ np.concatenate(list(map(dataset.unseen_labels, range(len(known)))))
    return _Items(schema, np.isin(np.arange(len(items)), firsts), _joined(members, truth), unseen)


def _find_keys(dataset: StoredDataset, tags: Array) -> list[str] | None:
    """The id column that tells items apart beside their features, or none; None for no items."""
    schema = dataset.info.reading
    features = dataset.row_hashes()
    named = [name for name in schema.names("category") if has_key_name(name)]
    keys = None
    if len(np.unique(features)) < len(features):
        for key in schema.names("id")[:_EXAMINED_KEYS]:
            if _is_long(_hashes(dataset, [key]), tags, keyed=True):
                keys = [key]
                break
        else:
            keys = [] if _is_long(features, tags, keyed=False) else None
    if schema.names("text") or keys is not None:
        for key in (keys or [*schema.names("id"), *named])[:_EXAMINED_KEYS]:
            _check_agreement(dataset, key, tags)
    return keys


def _hashes(dataset: StoredDataset, keys: list[str]) -> Array:
    present = [key for key in keys if key in dataset.info.reading.names("id")]
    if not present:
        return dataset.row_hashes()
    keyed = (replace(b, strings=b.strings | {k: b.ids[k] for k in present}) for b in dataset.blocks)
    return np.concatenate(list(map(hash_rows, keyed)))


def _is_long(items: Array, tags: Array, *, keyed: bool) -> bool:
    """Without a key, it takes more items, and fewer rows that repeat a label."""
    count = len(np.unique(items))
    further = len(np.unique(items + tags)) - count
    repeats = len(items) - count - further
    if keyed:
        return further >= max(2, 0.02 * count) and repeats <= 0.1 * further
    several = int((np.unique(items, return_counts=True)[1] > 1).sum())
    return several >= max(5, 0.05 * count) and repeats <= 0.02 * further


def _check_agreement(dataset: StoredDataset, key: str, tags: Array) -> None:
    """Refuse items whose rows differ in a feature: it describes the label, not the item."""
    schema = dataset.info.reading
    texts = schema.names("text")
    narrow, wide = [], []
    for block in islice(dataset.blocks, _EXAMINED_BLOCKS):
        cells = block.strings | block.ids
        nothing = np.zeros((block.rows, 0))
        narrow.append(hash_rows(RawBlock(nothing, {name: cells[name] for name in [key, *texts]})))
        wide.append(hash_rows(replace(block, strings=block.strings | {key: cells[key]})))
    items, rows = np.concatenate(narrow), np.concatenate(wide)
    if len(np.unique(rows)) <= 1.02 * len(np.unique(items)):
        return
    if _is_long(items, tags[: len(items)], keyed=True):
        raise InputError(
            "repeated_rows",
            f"Rows repeat the same {shown(key)}, one for each label, but they cannot be merged, as "
            f"they differ in {_differing(dataset, items)}. Leave that out with the option "
            "`columns`, or add it to `labels` if it says yes or no to the row's label. If each row "
            "has a class of its own, set the option `exclusive` to true.",
        )


def _differing(dataset: StoredDataset, items: Array) -> str:
    """The feature that differs most often within an item."""
    _, firsts, owners = np.unique(items, return_index=True, return_inverse=True)
    counts = {}
    for name in dataset.info.reading.feature_names[-_EXAMINED_BLOCKS:]:
        values = dataset.key(name)[: len(items)]
        counts[name] = int(((values != values[firsts[owners]]) & (values == values)).sum())
    return shown(max(counts, key=counts.__getitem__))


def _with_answers(schema: Schema) -> Schema:
    """The one column of yes and no is not a label: it says whether the row's tag holds."""
    found = schema.found.model_copy(update={"answer_column": schema.labels[0]})
    update = {"labels": schema.labels[1:], "own_columns": None, "found": found}
    return schema.model_copy(update=update)


def _joined(members: Any, truth: Any) -> Any:
    """A label that any of an item's rows has. Else it is unknown if it is so in any of them."""
    positive, unknown = members @ (truth > 0), members @ (truth < 0)
    return positive.astype(np.int8) - (unknown > positive).astype(np.int8)
