"""The rows and cells that users are warned of, counted as the blocks go by."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.context import Context, Counts
from labelfront.readers.labels.hierarchy import closure
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, listed, shown, unknown_labels
from labelfront_runtime.rows.chunk import count_cells
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import mask


def checked(blocks: Iterable[RawBlock], schema: Schema, context: Context) -> Iterator[RawBlock]:
    """The blocks, counted, with the hierarchy and `unlabeled_rows` applied."""
    ignore, totals = _ignores_unlabeled(schema, context), context.counts.totals
    rows, stated = 0, len(schema.labels) - schema.found.implied_labels
    close = closure(schema, set(schema.labels[stated:]))
    for block in blocks:
        totals["featureless"] += _featureless(block)
        context.counts.missing.update(_missing(block, schema))
        if block.labels is not None:
            block = replace(block, labels=(labels := close(block.labels)))
            unknown = np.zeros(block.rows, bool) if block.unknown is None else block.unknown
            totals["unknown"] += int((labels.data < 0).sum() + unknown.sum() * len(schema.labels))
            # With one label, a row without it is an ordinary negative.
            bare = (np.diff(labels.indptr) == 0) & ~unknown & (len(schema.labels) > 1)
            if block.unseen is not None:
                bare &= block.unseen == 0
            if ignore or not schema.writes_negatives:
                totals["unlabeled"] += int(bare.sum())
            if schema.exclusive and not context.like:
                _check_one_each(labels, rows, schema)
            if ignore:
                block = replace(block, unknown=unknown | bare)
        rows += block.rows
        yield block


def _ignores_unlabeled(schema: Schema, context: Context) -> bool:
    must_have_one = schema.exclusive and schema.writes_negatives and not context.like
    return must_have_one or context.options.unlabeled_rows == "ignore"


def warn_of_counts(counts: Counts, info: DatasetInfo, context: Context) -> None:
    totals, schema = counts.totals, info.reading
    if totals["zero_weights"] == info.rows and not context.like:
        column = f" in column {shown(schema.weight_column)}" if schema.weight_column else ""
        raise InputError("bad_weight", f"Every weight{column} is 0, so no row would count.")
    if rows := totals["blank_weights"]:
        context.warn("missing_weights", f"{counted(rows, 'row')} with no weight. Each gets 1.")
    if counts.strangers:
        context.warn("unknown_labels", unknown_labels(counts.strangers))
    if rows := totals["classless"]:
        context.warn(
            "unlabeled_rows", f"{counted(rows, 'row')} with no class. They count for none."
        )
    if rows := totals["unlabeled"]:
        ignored = _ignores_unlabeled(schema, context) or not info.has_labels
        effect = "They count for no label." if ignored else _NEGATIVES
        context.warn("unlabeled_rows", f"{counted(rows, 'row')} with no label. {effect}")
    if rows := totals["featureless"]:
        message = f"{counted(rows, 'row')} with no feature other than 0. They are kept."
        context.warn("featureless_rows", message)
    if missing := +counts.missing:
        context.warn(
            "missing_values",
            f"{counted(missing.total(), 'missing value')}, imputed from the training rows, in "
            f"{listed([name for name, _ in missing.most_common()])}.",
        )
    if unknown := totals["unknown"]:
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
        names = listed([schema.labels[index] for index in positive[[row]].indices])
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
    counts = count_cells(block.numbers, np.isnan)
    missing = {schema.number_name(at): int(counts[at]) for at in np.flatnonzero(counts).tolist()}
    missing |= {name: cells.null_count for name, cells in block.strings.items()}
    return missing | {column.name: 0 for column in schema.columns if column.source}
