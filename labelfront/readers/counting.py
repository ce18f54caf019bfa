"""The rows and cells that users are warned of, counted as the blocks go by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.labels.reader import unknown_in
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, listed
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import mask


def checked(blocks: Iterable[RawBlock], schema: Schema, context: Context) -> Iterator[RawBlock]:
    """The blocks, with `unlabeled_rows` applied. The warnings are made after the last."""
    ignore = context.options.unlabeled_rows == "ignore"
    # Label columns that are all 0 say so outright, unless the row must have one of them.
    outright = schema.format == "npz" or not (
        schema.tag_column or schema.width or schema.found.blank_is_negative
    )
    ignore |= schema.exclusive and outright and not context.like
    rows = unlabeled = featureless = unknown = 0
    missing: Counter[str] = Counter()
    for block in blocks:
        featureless += _featureless(block)
        missing.update(_missing(block, schema))
        if block.labels is not None:
            unknown += int((block.labels.data < 0).sum())
            # With one label, a row without it is an ordinary negative.
            bare = (np.diff(block.labels.indptr) == 0) & (len(schema.labels) > 1)
            unlabeled += int(bare.sum()) * (ignore or not outright)
            if schema.exclusive and not context.like:
                _check_one_each(block.labels, rows, schema)
            if ignore and bare.any():
                block = replace(block, labels=unknown_in(block.labels, bare))
        rows += block.rows
        yield block
    if unlabeled:
        effect = "They count for no label." if ignore else _NEGATIVES
        context.warn("unlabeled_rows", f"{counted(unlabeled, 'row')} with no label. {effect}")
    if featureless:
        message = f"{counted(featureless, 'row')} with no feature other than 0. They are kept."
        context.warn("featureless_rows", message)
    if missing := +missing:
        context.warn(
            "missing_values",
            f"{counted(missing.total(), 'missing value')}, imputed from the training rows, in "
            f"{listed([name for name, _ in missing.most_common()])}.",
        )
    if unknown:
        message = "Each leaves its row out for that label only."
        context.warn("missing_labels", f"{counted(unknown, 'missing label value')}. {message}")


_NEGATIVES = (
    "They are negatives for every label. If they were never labelled, set the option "
    '`unlabeled_rows` to "ignore".'
)


def _check_one_each(labels: Any, before: int, schema: Schema) -> None:
    positive = labels > 0
    if (several := np.diff(positive.indptr) > 1).any():
        row = int(several.argmax())
        names = listed([schema.labels[place] for place in positive[[row]].indices])
        message = (
            f"The option `exclusive` allows one label a row, and row {before + row + 1:,} has "
        )
        raise InputError("not_exclusive", f"{message}{names}.")


def _featureless(block: RawBlock) -> int:
    numbers = block.numbers
    if sparse.issparse(numbers):
        filled = np.diff(np.append(0, np.cumsum(~np.isnan(numbers.data)))[numbers.indptr]) > 0
    else:
        filled = (np.abs(numbers) > 0).any(axis=1)
    for cells in block.strings.values():
        filled |= mask(cells.is_valid())
    return int((~filled).sum())


def _missing(block: RawBlock, schema: Schema) -> dict[str, int]:
    numbers = block.numbers
    if sparse.issparse(numbers):
        columns = numbers.indices[np.isnan(numbers.data)]
    else:
        columns = np.nonzero(np.isnan(numbers))[1]
    places, counts = (each.tolist() for each in np.unique(columns, return_counts=True))
    missing = dict(zip(map(schema.number_name, places), counts, strict=True))
    return missing | {name: cells.null_count for name, cells in block.strings.items()}
