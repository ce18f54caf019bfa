"""Python objects as chunks."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront_runtime.block import BLOCK_CELLS
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import check_names, tidy
from labelfront_runtime.rows.chunk import Chunk, Reading
from labelfront_runtime.values.numbers import AMBIGUOUS

_ROWS = 16_384
_MAX_DEPTH = 20
SPARK_VECTOR = {"type", "size", "indices", "values"}
_NUMBERS = {type(None), bool, int, float}
_SCALARS = {*_NUMBERS, str}
_TYPES = {
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}


def record_chunks(
    records: Iterable[tuple[int, Any]], context: Reading, unit: str
) -> Iterator[Chunk]:
    """Numbered records as chunks. A key that a record lacks is a missing value."""
    rows: list[dict[str, Any]] = []
    lines: list[int] = []
    keys: dict[str, Any] = {}
    size = 0
    for line, record in records:
        # Most records are flat and bring no new key, so they need no flattening.
        is_known = type(record) is dict and record.keys() <= keys.keys()
        types = set(map(type, record.values())) if is_known else None
        if types is None or not types <= _SCALARS:
            if not isinstance(record, Mapping):
                raise InputError("bad_row", f"{unit} {line} is not an object with named values.")
            record = _flatten(record, "", context, 0)
            keys |= record
            context.check_columns(len(keys))
        rows.append(record.copy())  # A generator may fill the same object again.
        lines.append(line)
        if types is None or not types <= _NUMBERS:
            size += sum([len(value) for value in record.values() if type(value) is str])
        if len(rows) == _ROWS or len(rows) * len(keys) + size // 8 >= BLOCK_CELLS // 2:
            yield _chunk(rows, list(keys), lines, unit)
            rows, lines, keys, size = [], [], {}, 0
    if rows:
        yield _chunk(rows, list(keys), lines, unit)


def _flatten(record: Mapping[Any, Any], prefix: str, context: Reading, depth: int) -> Any:
    """`{"a": {"b": 1}}` has a column a.b, and a vector of numbers has a[0], a[1] and so on."""
    if depth > _MAX_DEPTH:
        raise InputError("bad_row", f"A record is nested more than {_MAX_DEPTH} levels deep.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if isinstance(value, np.ndarray | tuple):
            value = value.tolist() if isinstance(value, np.ndarray) else list(value)
        if isinstance(value, dict) and "values" in value and not context.is_label(name):
            value = _spark_vector(value, context)
        if isinstance(value, dict):
            flat |= _flatten(value, name + ".", context, depth + 1) or {name: None}
        elif isinstance(value, list) and _is_vector(value) and not context.is_label(name):
            flat |= {f"{name}[{index}]": number for index, number in enumerate(value)}
        else:
            flat[name] = value
    return flat


def _is_vector(values: list[Any]) -> bool:
    types = set(map(type, values)) - {type(None)}
    return bool(types) and all(
        each in (int, float) or issubclass(each, np.number) for each in types
    )


def _spark_vector(value: dict[Any, Any], context: Reading) -> Any:
    """The numbers of one of Spark ML's vectors, or else the object itself."""
    if not ("type" in value and value.keys() <= SPARK_VECTOR):
        return value
    with suppress(TypeError, KeyError):
        if value["type"] == 1:
            return list(value["values"])
        context.check_columns(value["size"])
        entries = dict(zip(value["indices"], value["values"], strict=False))
        return [entries.get(index, 0) for index in range(value["size"])]
    return value


def _chunk(rows: list[dict[str, Any]], keys: list[str], lines: list[int], unit: str) -> Chunk:
    names = [tidy(key) for key in keys]
    check_names(names, "column")
    cells = {index: column_of([row.get(key) for row in rows]) for index, key in enumerate(keys)}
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
        value = str(value) if value.dtype.kind == "M" else value.tolist()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A further digit keeps 1.234 from being taken for thousands.
        return text + "0" if re.match(AMBIGUOUS, text) else text
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
