"""A few plainly written rows, read cell by cell.

`rows_from_json` works on whole columns, at a fixed cost for each that is many times that of scoring
one row. This gives the same values, or declines.
"""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront_runtime.block import RawBlock
from labelfront_runtime.rows.dialect import Dialect
from labelfront_runtime.rows.features import category_spellings
from labelfront_runtime.schema import DateOrder, Schema
from labelfront_runtime.values.words import (
    FLAGS,
    MISSING,
    MISSING_NUMBER,
    SPACE,
    Spellings,
    composed,
)

MAX_ROWS = 64
_NO_NUMBER = frozenset([*MISSING, *MISSING_NUMBER])
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?", re.ASCII)
_SLASHED_DATE = re.compile(r"(\d\d?)/(\d\d?)/([12]\d{3})( .*)?", re.ASCII)
# By `Dialect.marks`. A column takes only its usual mark, so no cell casts doubt on another.
_NUMBERS = {
    (".", None): r"\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d\d?)?",
    (".", "."): r"(?:\d{1,30}|[1-9]\d{0,2}(?:,\d{3}){1,9})(?:\.\d{1,30})?(?:[eE][-+]?\d\d?)?",
    (",", ","): r"(?:\d{1,30}|[1-9]\d{0,2}(?:\.\d{3}){1,9})(?:,\d{1,30})?",
}


class PlainRows:
    def __init__(self, schema: Schema) -> None:
        self._features = schema.feature_names
        self._ids = schema.names("id")
        labels = schema.labels if schema.label_columns else []
        self._known = {*(column.name for column in schema.columns), *labels}
        dates, spellings = set(schema.names("date")), category_spellings(schema)
        self._numbers: dict[str, Callable[[Any], float]] = {
            name: partial(_date, Dialect().order(name, schema))
            if name in dates
            else _NumberColumn(schema, name).read
            for name in schema.number_names
        }
        self._strings = {
            name: partial(_words, spellings.get(name), schema.format_of(name).exact)
            for name in schema.names("category", "text")
        }
        self._usable = not (
            schema.width is not None
            or schema.options.get("missing")
            or any(each.utc_offset for each in schema.found.formats.values())
            or any(column.source for column in schema.columns)
        )

    def read(self, rows: Any) -> RawBlock | None:
        """Of a list or a pandas DataFrame. None unless every row has each feature by its own name,
        and every cell is plain."""
        is_frame = hasattr(rows, "iloc") and hasattr(rows, "columns")
        if not (is_frame or isinstance(rows, list | tuple)):
            return None
        if not (self._usable and 0 < len(rows) <= MAX_ROWS):
            return None
        try:
            records = [self._record(row) for row in (_records(rows) if is_frame else rows)]
            for name in self._numbers if len(records) > 1 else ():
                # Among cells of another type, a number is read as it would be spelled.
                types = {type(row[name]) for row in records} - {type(None)}
                _require(len(types) < 2 or types == {int, float})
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


def _records(frame: Any) -> list[dict[str, Any]]:
    names = frame.columns.tolist()
    _require(len(set(names)) == len(names) and not any(frame.index.names))
    # In a frame, NaN is a missing value in any column.
    return [
        {
            name: None if type(cell) is float and math.isnan(cell) else cell
            for name, cell in zip(names, row, strict=True)
        }
        for row in frame.to_numpy(object).tolist()
    ]


class _NumberColumn:
    """Typed numbers, and those that are written as the column's training values were."""

    def __init__(self, schema: Schema, name: str) -> None:
        format, marks = schema.format_of(name), Dialect().marks(name, schema)
        self._is_percent, self._is_flag = bool(format.percents), format.flags
        self._thousands = "." if marks[0] == "," else ","
        before = after = ""
        if format.unit == "%" and not format.fractions:
            after = "%" if format.percents else "%?"
        elif format.percents:
            after = "(?!)"  # A bare number may be a fraction, which the general reader settles.
        elif format.unit in ("$", "£", "€"):
            before = re.escape(format.unit) + "?"
        digits = _NUMBERS.get(marks, r"\d{1,30}")  # type: ignore[arg-type]
        # The general reader takes no exponent beside a unit.
        plain = "(?!.*[eE])" if before or after else ""
        self._match = re.compile(f"{plain}(-?){before}({digits}){after}", re.ASCII).fullmatch

    def read(self, cell: Any) -> float:
        if cell is None:
            return math.nan
        if type(cell) is not str:
            _require(type(cell) in (int, float, bool) and not self._is_percent)
            _require(not abs(cell) > 2**53)
            return float(cell)
        if found := self._match(cell := cell.strip(SPACE)):
            return float(found[1] + found[2].replace(self._thousands, "").replace(",", "."))
        if cell in _NO_NUMBER:
            return math.nan
        _require(self._is_flag and cell.isascii() and cell.isalpha())
        return FLAGS[cell.lower()]


def _date(order: DateOrder | None, cell: Any) -> float:
    if (text := _trimmed(cell)) is None or text in _NO_NUMBER:
        return math.nan
    if order in ("dmy", "mdy") and (parts := _SLASHED_DATE.fullmatch(text)):
        day, month = (parts[1], parts[2]) if order == "dmy" else (parts[2], parts[1])
        text = f"{parts[3]}-{month:0>2}-{day:0>2}{parts[4] or ''}"
    _require(_ISO_DATE.fullmatch(text))
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _words(spellings: Spellings | None, exact: bool, cell: Any) -> str | None:
    if (word := _id(cell)) is None:
        return None
    if word in MISSING and not (exact or (word == "NA" and spellings and word in spellings.exact)):
        return None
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
