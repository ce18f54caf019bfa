"""A few plainly written rows, read cell by cell.

`rows_from_json` works on whole columns, at a fixed cost for each that is many times that of scoring
one row. This gives the same values, or declines.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront_runtime.block import RawBlock
from labelfront_runtime.rows.features import category_spellings
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import MISSING, SPACE, Spellings, composed

MAX_ROWS = 16
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\dZ?)?", re.ASCII)


class PlainRows:
    def __init__(self, schema: Schema) -> None:
        self._features = schema.feature_names
        self._ids = schema.names("id")
        self._known = {*(column.name for column in schema.columns), *schema.labels}
        dates, spellings = set(schema.names("date")), category_spellings(schema)
        self._numbers: dict[str, Callable[[Any], float]] = {
            name: _date if name in dates else _number for name in schema.number_names
        }
        self._strings = {
            name: partial(_words, spellings.get(name)) for name in schema.names("category", "text")
        }
        formats = schema.found.formats.values()
        self._usable = not (
            schema.width is not None
            or schema.options.get("missing")
            or any(each.percents or each.utc_offset for each in formats)
            or any(column.source for column in schema.columns)
        )

    def read(self, rows: Sequence[Any]) -> RawBlock | None:
        """None unless every row has each feature by its own name, and every cell is plain."""
        if not (self._usable and 0 < len(rows) <= MAX_ROWS):
            return None
        try:
            records = [self._record(row) for row in rows]
            numbers = [[read(row[name]) for name, read in self._numbers.items()] for row in records]
            strings = {
                name: pa.array([read(row[name]) for row in records], pa.string())
                for name, read in self._strings.items()
            }
            ids = {
                name: pa.array([_id(row.get(name)) for row in records], pa.string())
                for name in self._ids
                if any(name in row for row in records)
            }
        except (KeyError, ValueError):
            return None
        return RawBlock(np.array(numbers, np.float64), strings, ids)

    def _record(self, row: Any) -> Mapping[str, Any]:
        if not isinstance(row, Mapping):
            return dict(zip(self._features, row if type(row) is list else [row], strict=True))
        _require(self._known.issuperset(row))
        return row


def _number(cell: Any) -> float:
    if cell is None:
        return math.nan
    _require(type(cell) in (int, float) and not abs(cell) > 2**53)
    return float(cell)


def _date(cell: Any) -> float:
    if cell is None:
        return math.nan
    _require(type(cell) is str and _ISO_DATE.fullmatch(cell))
    return datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()


def _words(spellings: Spellings | None, cell: Any) -> str | None:
    if (word := _trimmed(cell)) is None:
        return None
    _require(word not in MISSING)
    if not word.isascii():
        word = str(composed(pa.array([word], pa.string()))[0].as_py())
    if spellings is None or (index := spellings.find(word)) is None:
        return word
    return spellings.known[index]


def _id(cell: Any) -> str | None:
    return str(cell) if type(cell) is int else _trimmed(cell)


def _trimmed(cell: Any) -> str | None:
    _require(cell is None or type(cell) is str)
    return (cell and cell.strip(SPACE)) or None


def _require(plain: object) -> None:
    if not plain:
        raise ValueError("not plain")
