"""JSON documents that hold a whole table, in the forms that pandas writes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from labelfront.readers.context import Context
from labelfront.readers.formats.header import SAMPLE_ROWS, find_header
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import check_names
from labelfront_runtime.rows.records import spelled

Records = Iterator[Any]


def table_records(document: Any, context: Context) -> Records | None:
    """The rows of a file's only value. None if that is itself a row."""
    if not isinstance(document, dict) or not document or _is_row(document, context):
        return None
    rows, values = document.get("data"), list(document.values())
    if isinstance(rows, list) and isinstance(document.get("columns"), list):
        records = _named(rows, [str(name) for name in document["columns"]])
        return _indexed(records, document.get("index"))
    lists = [v for v in values if isinstance(v, list) and v and all(type(r) is dict for r in v)]
    if len(lists) == 1 and not any(map(context.is_known, document)):
        return iter(lists[0])
    if all(isinstance(each, list) for each in values) and len(set(map(len, values))) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if not all(isinstance(each, dict) for each in values):
        return None
    if _has_rows_outside(document, context):
        return _indexed(iter(values), list(document))
    index = list(dict.fromkeys(key for column in values for key in column))
    records = ({name: column.get(key) for name, column in document.items()} for key in index)
    return _indexed(records, index)


def array_records(rows: list[Any], context: Context) -> Records:
    """Rows that are arrays. The first may be a header."""
    sample = [row if isinstance(row, list) else [row] for row in rows[:SAMPLE_ROWS]]
    cells = [["" if cell is None else spelled(cell) for cell in row] or [""] for row in sample]
    header = find_header(cells, context)
    return _named(rows[header.start :], header.names)


def _is_row(document: dict[str, Any], context: Context) -> bool:
    """One row to predict may be all objects or vectors, as the training rows were."""
    if not (like := context.like) or any(type(document.get(v)) is dict for v in like.vectors):
        return False
    names = like.feature_names
    nested = {name.replace("[", ".").partition(".")[0] for name in names} - set(names)
    inner = (item for key in nested & document.keys() for item in _items(document[key]))
    return bool(nested & document.keys()) and not any(isinstance(v, dict | list) for v in inner)


def _items(value: Any) -> list[Any]:
    return [*value.values()] if isinstance(value, dict) else value if type(value) is list else []


def _has_rows_outside(document: dict[str, Any], context: Context) -> bool:
    """Whether the objects are rows by index, and not columns by name."""
    keys = (list(document), list(next(iter(document.values()))))
    known = [any(map(context.is_known, islice(each, 10_000))) for each in keys]
    if known[0] != known[1]:
        return known[1]
    outer, inner = (all(map(str.isdecimal, each)) for each in keys)
    return outer if outer != inner else len(keys[0]) > len(keys[1])


def _named(rows: list[Any], names: list[str]) -> Records:
    check_names(names, "column")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError("bad_row", f"Row {number} is not a list of {len(names):,} values.")
        yield dict(zip(names, row, strict=True))


def _indexed(records: Records, index: Any) -> Records:
    """The index becomes an identifier, as in a CSV file from pandas."""
    keys = iter(index if isinstance(index, list) else ())
    for record in records:
        yield record if (key := next(keys, None)) is None else {"Unnamed: 0": key} | record
