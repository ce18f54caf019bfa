"""JSON Lines, and rows that arrive as Python objects.

The `json` module reads the lines: Arrow's reader fixes a column's type by its first block, and
refuses a column of numbers with one "n/a" in it.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront.readers.chunk import Chunk, Declared
from labelfront.readers.context import Context
from labelfront.readers.source import Source
from labelfront_runtime.block import BLOCK_CELLS
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import check_names, tidy
from labelfront_runtime.values.numbers import AMBIGUOUS

_ROWS = 16_384
_MAX_DEPTH = 20
_BETWEEN = re.compile(r"(?:[\s,\[\]]|//.*)*+")
_TYPES = {
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}


class JsonLines:
    """Objects one to a line, or spread over lines, or in one array."""

    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._source = source

    def chunks(self) -> Iterator[Chunk]:
        return record_chunks(self._records(), self._source.context, "Line")

    def _records(self) -> Iterator[tuple[int, Any]]:
        decode = json.JSONDecoder(strict=False).raw_decode
        text, line = "", 1
        for piece in self._source.pieces():
            text, start, counted = text + piece.data.decode(), 0, 0
            while True:
                start = _BETWEEN.match(text, start).end()  # type: ignore[union-attr]
                line, counted = line + text.count("\n", counted, start), start
                try:
                    record, start = decode(text, start)
                except (ValueError, RecursionError) as error:
                    if not _cut_short(error, text):
                        cause = getattr(error, "msg", "too deep or too long a value")
                        message = f"The record at line {line} is not valid JSON: {cause}."
                        raise InputError("bad_row", message) from None
                    break
                yield line, record
            text = text[start:]
            self._source.check_length(len(text))
        if text:
            message = f"The record at line {line} never ends: the file is truncated."
            raise InputError("truncated", message)


def _cut_short(error: Exception, text: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or not text[error.pos :].strip()
    )


def record_chunks(
    records: Iterable[tuple[int, Any]], context: Context, unit: str
) -> Iterator[Chunk]:
    """Numbered records as chunks. A key that a record lacks is a missing value."""
    rows: list[dict[str, Any]] = []
    lines: list[int] = []
    keys: dict[str, Any] = {}
    size = 0
    for line, record in records:
        if not isinstance(record, Mapping):
            raise InputError("bad_row", f"{unit} {line} is not an object with named values.")
        rows.append(_flatten(record, "", context, 0))
        lines.append(line)
        keys |= rows[-1]
        size += sum([len(value) for value in rows[-1].values() if type(value) is str])
        context.check_columns(len(keys))
        if len(rows) == _ROWS or len(rows) * len(keys) + size // 8 >= BLOCK_CELLS // 2:
            yield _chunk(rows, list(keys), lines, unit)
            rows, lines, keys, size = [], [], {}, 0
    if rows:
        yield _chunk(rows, list(keys), lines, unit)


def _flatten(record: Mapping[Any, Any], prefix: str, context: Context, depth: int) -> Any:
    """`{"a": {"b": 1}}` has a column a.b, and a vector of numbers has a[0], a[1] and so on."""
    if depth > _MAX_DEPTH:
        raise InputError("bad_row", f"A record is nested more than {_MAX_DEPTH} levels deep.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict):
            flat |= _flatten(value, name + ".", context, depth + 1)
        elif isinstance(value, list) and _is_vector(value) and not context.is_label(name):
            flat |= {f"{name}[{place}]": number for place, number in enumerate(value)}
        else:
            flat[name] = value
    return flat


def _is_vector(values: list[Any]) -> bool:
    return bool(values) and set(map(type, values)) - {type(None)} in ({int}, {float}, {int, float})


def _chunk(rows: list[dict[str, Any]], keys: list[str], lines: list[int], unit: str) -> Chunk:
    names = [tidy(key) for key in keys]
    check_names(names, "column")
    cells = {place: column_of([row.get(key) for row in rows]) for place, key in enumerate(keys)}
    return Chunk(names, np.array(lines), cells, unit=unit)


def column_of(values: Sequence[Any]) -> Any:
    """An Arrow array of the values' one type, or else of their spellings."""
    kind = _TYPES.get(frozenset(map(type, values)) - {type(None)})
    if kind is not None:
        with suppress(OverflowError, pa.ArrowInvalid, UnicodeEncodeError):
            return pa.array(values, kind)
    texts = (None if value is None else spelled(value) for value in values)
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())


def spelled(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A further digit keeps 1.234 from being taken for thousands.
        return text + "0" if re.match(AMBIGUOUS, text) else text
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
