"""Tables with one row for each item and label, as a database join or `explode` gives them.

Such rows repeat with different labels, and hardly ever with the same one. Rows of a class column
that are equal by chance, or that several people labelled, mostly agree.
"""

from collections.abc import Iterator
from dataclasses import replace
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
from labelfront.readers.labels.truth import incidence, truth_of
from labelfront.readers.tables.column_names import has_key_name
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, cut_blocks, unknown_in
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, shown
from labelfront_runtime.schema import Schema

_EXAMINED_BLOCKS = _EXAMINED_COLUMNS = 50
_EXAMINED_KEYS = 3


def merged(
    info: DatasetInfo, folder: Store, context: Context, first: int, classless: int
) -> tuple[DatasetInfo, Array | None]:
    """The dataset in `folder` with one row for each item, and the rows kept, unless all are.

    Merged blocks are numbered from `first` on, so that a second attempt finds the old ones.
    `classless` rows had an empty cell, and were stored as unknown because the column seemed to
    hold classes.
    """
    schema, like = info.reading, context.like
    if len(schema.tag_columns) != 1 or context.options.exclusive or (like and like.exclusive):
        return info, None
    dataset = StoredDataset(folder)
    dataset.info = info
    if not dataset.has_labels:
        return info, None
    known, unknown = zip(*map(dataset.known_labels, range(len(dataset.blocks))), strict=True)
    truth, flags = sparse.vstack(known, format="csr"), len(schema.label_columns)
    keys = schema.found.item_keys
    if keys is None and (keys := _find_keys(dataset, truth[:, flags:] > 0)) is None:
        return info, None
    negative = context.options.unlabeled_rows == "negative"
    if negative and classless == sum(map(np.count_nonzero, unknown)) > 0:
        message = f"{counted(classless, 'row')} with no label. They are negatives for every label."
        context.warn("unlabeled_rows", message)
    else:
        truth = unknown_in(truth, np.concatenate(unknown))
    _, firsts, items = np.unique(_hashes(dataset, keys), return_index=True, return_inverse=True)
    if not like:
        found = schema.found.model_copy(update={"item_keys": keys})
        schema = schema.model_copy(update={"found": found, "exclusive": False})
        if flags == 1 and (truth[:, :1] != truth[firsts[items], :1]).nnz:
            schema, truth = _with_answers(schema), answered(truth[:, 1:], truth[:, :1])
    if len(firsts) == len(items):
        return info, None
    same = f"{shown(keys[0])} and features" if keys else "features"
    mean = " and their mean weight" if info.weighted else ""
    context.warn(
        "merged_rows",
        f"Rows with the same {same} are one item with all their labels{mean}: "
        f"{counted(len(items), 'row')} became {len(firsts):,}. If each row has a class of its own, "
        "set the option `exclusive` to true.",
    )
    owners = np.argsort(np.argsort(firsts))[items]
    members = incidence(owners, np.arange(len(items)), (len(firsts), len(items)))
    truth = truth_of(members @ (truth > 0), members @ (truth < 0))
    unseen = members @ np.concatenate(list(map(dataset.unseen_labels, range(len(known)))))
    if (weights := dataset.weights()) is not None:
        weights = np.bincount(owners, weights) / np.bincount(owners)
    blocks = _first_rows(dataset, np.isin(np.arange(len(items)), firsts), truth, unseen, weights)
    return write_blocks(cut_blocks(blocks), schema, folder, first), np.sort(firsts)


def _first_rows(
    dataset: StoredDataset, is_first: Array, labels: Any, unseen: Array, weights: Array | None
) -> Iterator[RawBlock]:
    """Each item's first row, with the item's labels."""
    row = item = 0
    for block in dataset.blocks:
        kept = is_first[row : row + block.rows]
        row, start, item = row + block.rows, item, item + int(kept.sum())
        yield RawBlock(
            block.numbers[np.flatnonzero(kept)],
            {name: cells.filter(kept) for name, cells in block.strings.items()},
            {name: cells.filter(kept) for name, cells in block.ids.items()},
            labels[start:item],
            unseen=unseen[start:item],
            weights=None if weights is None else weights[start:item],
        )


def _find_keys(dataset: StoredDataset, truth: Any) -> list[str] | None:
    """The id column that tells items apart beside their features, or none; None for no items."""
    schema = dataset.info.reading
    parents = {parent for above in schema.label_parents.values() for parent in above}
    leaves = [name not in parents for name in schema.labels[len(schema.label_columns) :]]
    if (truth @ np.array(leaves, np.int64) > 1).any():
        return None
    tags = hash_rows(RawBlock(truth.astype(np.float64).sorted_indices()))
    ids, features, keys = schema.names("id")[:_EXAMINED_KEYS], dataset.row_hashes(), None
    if len(np.unique(features)) < len(features):
        choices = [*([key] for key in ids), []]
        long = (k for k in choices if _is_long(_hashes(dataset, k), tags, keyed=bool(k)))
        keys = next(long, None)
    if schema.names("text") or keys is not None:
        named = filter(has_key_name, schema.names("category"))
        for key in (keys or [*ids, *named])[:_EXAMINED_KEYS]:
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
    schema, hashes = dataset.info.reading, []
    for block in islice(dataset.blocks, _EXAMINED_BLOCKS):
        cells = {name: (block.strings | block.ids)[name] for name in [key, *schema.names("text")]}
        hashes.append(hash_rows(RawBlock(np.zeros((block.rows, 0)), cells)))
    items = np.concatenate(hashes)
    if not _is_long(items, tags[: len(items)], keyed=True):
        return
    _, firsts, owners = np.unique(items, return_index=True, return_inverse=True)
    for name in schema.feature_names[-_EXAMINED_COLUMNS:]:
        values = dataset.key(name)[: len(items)]
        if ((values != values[firsts[owners]]) & (values == values)).sum() > 0.02 * len(firsts):
            raise InputError(
                "repeated_rows",
                f"Rows repeat the same {shown(key)}, one for each label, but they cannot be "
                f"merged, as they differ in {shown(name)}. Leave that out with the option "
                "`columns`, or add it to `labels` if it says yes or no to the row's label. If each "
                "row has a class of its own, set the option `exclusive` to true.",
            )


def _with_answers(schema: Schema) -> Schema:
    """The one column of yes and no is not a label: it says whether the row's tag holds."""
    found = schema.found.model_copy(update={"answer_column": schema.labels[0]})
    update = {"labels": schema.labels[1:], "own_columns": None, "found": found}
    return schema.model_copy(update=update)
