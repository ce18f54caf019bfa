"""Rows for prediction that are already in memory."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.formats.columnar import batch_chunks
from labelfront.readers.formats.records import record_chunks
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.tables.convert import convert_like
from labelfront_runtime.block import BLOCK_ROWS, RawBlock, cut_blocks
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, shown
from labelfront_runtime.schema import Schema


def rows_from_json(schema: Schema, rows: Iterable[Any]) -> Iterator[RawBlock]:
    """Each row is an object by column, a list of the features in order, or the only feature."""
    if isinstance(rows, Sequence) and not rows:
        return iter(())
    if schema.width is not None:
        return cut_blocks(_numbered(schema, rows))
    context = Context(ReadOptions(), Limits(), schema, predicting=True)
    names = schema.feature_names
    records = ((number, _record(row, names, number)) for number, row in enumerate(rows, 1))
    chunks = record_chunks(records, context, "Row")
    return cut_blocks(convert_like(chunks, schema, context, keyed=True)[1])


def rows_from_table(schema: Schema, table: Any) -> Iterator[RawBlock]:
    """The rows of an Arrow table."""
    context = Context(ReadOptions(), Limits(), schema, predicting=True)
    chunks = batch_chunks(table.to_batches(BLOCK_ROWS), context)
    return cut_blocks(convert_like(chunks, schema, context)[1]) if table.num_rows else iter(())


def _record(row: Any, names: Sequence[str], number: int) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    values = row if isinstance(row, list | tuple) else [row]
    _check_length(len(values), len(names), number)
    return dict(zip(names, values, strict=True))


def _check_length(length: int, width: int, number: int) -> None:
    if length != width:
        message = f"Row {number} has {counted(length, 'value')}, for {counted(width, 'feature')}."
        raise InputError("missing_column", message)


def _numbered(schema: Schema, rows: Iterable[Any]) -> Iterator[RawBlock]:
    entries = (_entries(row, schema, number) for number, row in enumerate(rows, 1))
    while batch := list(islice(entries, BLOCK_ROWS)):
        starts = np.cumsum([0, *map(len, batch)])
        values = np.array([value for row in batch for value in row.values()], np.float64)
        indices = np.array([index for row in batch for index in row], np.int32)
        shape = (len(batch), schema.number_count)
        yield RawBlock(sparse.csr_array((values, indices, starts), shape=shape))


def _entries(row: Any, schema: Schema, number: int) -> dict[int, float]:
    """An object has the indices that the training file used; unseen ones are dropped."""
    if isinstance(row, Mapping):
        if wrong := [key for key in row if not str(key).isdecimal()]:
            message = f"Row {number}: features are numbered, and {shown(wrong[0])} is no index."
            raise InputError("unknown_column", message)
        pairs = [(schema.number_index(str(key)), value) for key, value in row.items()]
    else:
        values = row if isinstance(row, list | tuple) else [row]
        _check_length(len(values), schema.number_count, number)
        pairs = list(enumerate(values))
    return {index: _number(value, number) for index, value in pairs if index is not None}


def _number(value: Any, row: int) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not math.isinf(number := math.nan if value is None else float(value)):
            return number
    raise InputError("bad_number", f"Row {row}: {shown(value)} is not a finite number.")
