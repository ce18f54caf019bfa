"""Rows for prediction that are already in memory."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from labelfront_runtime.arrays import csr
from labelfront_runtime.block import BLOCK_CELLS, BLOCK_ROWS, RawBlock, cut_blocks
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, past_limit, shown
from labelfront_runtime.names import MAX_COLUMNS
from labelfront_runtime.rows.arrow import batch_chunks
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.dialect import Dialect
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.rows.matching import matched, with_indices
from labelfront_runtime.rows.records import record_chunks
from labelfront_runtime.schema import Schema


def rows_from_json(schema: Schema, rows: Iterable[Any]) -> Iterator[RawBlock]:
    """Each row is an object by column, a list of the features in order, or the only feature."""
    if isinstance(rows, Sequence) and not rows:
        return iter(())
    # Messages give no number to a row that comes by itself.
    alone = isinstance(rows, Sequence) and len(rows) == 1
    numbered = enumerate(rows, 0 if alone else 1)
    if schema.width is not None:
        return _numbered(schema, numbered)
    names = schema.feature_names
    records = ((number, _record(row, names, number)) for number, row in numbered)
    chunks = record_chunks(records, _Predicting(schema), "" if alone else "Row")
    return _blocks(chunks, schema, "The row" if alone else "Every row", keyed=True)


def rows_from_table(schema: Schema, table: Any) -> Iterator[RawBlock]:
    """The rows of an Arrow table."""
    chunks = batch_chunks(table.to_batches(BLOCK_ROWS), _Predicting(schema))
    return _blocks(chunks, schema, "The table", keyed=False) if table.num_rows else iter(())


class _Predicting:
    """A `Reading` of which nobody is warned."""

    def __init__(self, schema: Schema) -> None:
        self._tags = schema.tag_columns
        self._limit = max(MAX_COLUMNS, len(schema.columns) + len(schema.labels))

    def is_label(self, name: str) -> bool:
        return name in self._tags

    def check_columns(self, count: int) -> None:
        if count > self._limit:
            raise past_limit(f"The rows have {count:,} columns", "columns", self._limit)

    def warn(self, code: str, message: str) -> None:
        return


def _blocks(
    given: Iterable[Chunk], like: Schema, subject: str, *, keyed: bool
) -> Iterator[RawBlock]:
    dialect = Dialect(tuple(like.options.get("missing", ())), predicting=True, in_memory=True)
    schema, _, chunks = matched(given, like, keyed=keyed, missing=dialect.missing, subject=subject)
    reader = FeatureReader(schema, dialect)
    return cut_blocks(
        reader.read(chunk, indices) for chunk, indices in with_indices(chunks, schema)
    )


def _row(number: int) -> str:
    return f"Row {number}" if number else "The row"


def _record(row: Any, names: Sequence[str], number: int) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    values = row if isinstance(row, list | tuple) else [row]
    _check_length(len(values), len(names), number)
    return dict(zip(names, values, strict=True))


def _check_length(length: int, width: int, number: int) -> None:
    if length != width:
        sizes = f"{counted(length, 'value')}, for {counted(width, 'feature')}"
        raise InputError("missing_column", f"{_row(number)} has {sizes}.")


def _numbered(schema: Schema, rows: Iterable[tuple[int, Any]]) -> Iterator[RawBlock]:
    entries = (_entries(row, schema, number) for number, row in rows)
    while batch := list(_block_of(entries)):
        starts = np.cumsum([0, *map(len, batch)])
        values = np.array([value for row in batch for value in row.values()], np.float64)
        indices = np.array([index for row in batch for index in row], np.int32)
        numbers = csr(values, indices, starts, schema.number_count)
        numbers.sort_indices()
        yield RawBlock(numbers)


def _block_of(entries: Iterator[dict[int, float]]) -> Iterator[dict[int, float]]:
    cells = 0
    for row in islice(entries, BLOCK_ROWS):
        yield row
        if (cells := cells + len(row)) >= BLOCK_CELLS:
            return


def _entries(row: Any, schema: Schema, number: int) -> dict[int, float]:
    """An object has the indices that the training file used; unseen ones are dropped."""
    if isinstance(row, Mapping):
        names = list(map(str, row))
        if not all(map(str.isdecimal, names)):
            wrong = next(key for key in row if not str(key).isdecimal())
            message = f"{_row(number)}: features are numbered, and {shown(wrong)} is no index."
            raise InputError("unknown_column", message)
        pairs = list(zip(map(schema.number_index, names), row.values(), strict=True))
    else:
        values = row if isinstance(row, list | tuple) else [row]
        _check_length(len(values), schema.number_count, number)
        pairs = list(enumerate(values))
    return {index: _number(value, number) for index, value in pairs if index is not None}


def _number(value: Any, row: int) -> float:
    try:  # `suppress` would take longer than the rest.
        if not math.isinf(number := math.nan if value is None else float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError("bad_number", f"{_row(row)}: {shown(value)} is not a finite number.")
