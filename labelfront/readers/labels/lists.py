"""A cell that lists tags, as JSON, Python, NumPy, R or PostgreSQL prints it, objects included."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.names import fold

# The keys that may hold an object's name, best first.
NAME_KEYS = (
    *("name", "label", "tag", "labelname", "tagname", "displayname", "title", "term", "class"),
    *("category", "topic", "value", "text", "slug", "key", "code", "id"),
)
_SCORE_KEYS = ("value", "score", "probability", "present", "selected")

_STRING = r"""u?"(?:[^"\\]|\\.)*+"|u?'(?:[^'\\]|\\.)*+'"""
_ITEM = re.compile(rf"""(?:np\.\w+\()?({_STRING}|[-+\d.]+(?=\)))\)?|([^,;|\s][^,;|]*)""")
_LIST = re.compile(
    r"\[[^\[\]]*\]|\[\s*u?['\"].*['\"],?\s*\]|\{.*\}|c?\(\s*(['\"].*|[\d, ]*)\)", re.S
)
_QUOTED = re.compile(rf"(?:(?:{_STRING})[\s,;|]*)+")
_OBJECTS = re.compile(rf"\[?\s*\{{\s*(?:{_STRING})\s*:|\[\s*[\[(]\s*(?:{_STRING})\s*,")


def list_items(cell: str, key: str | None = None) -> list[str] | None:
    """The tags that a cell lists, or None if it is no list. `key` holds each object's name."""
    if cell == "set()":
        return []
    if _OBJECTS.match(cell):
        return list(_names(_parsed(cell), key, cell))
    if _LIST.fullmatch(cell):
        return _items(cell[cell.index("(") if cell[0] == "c" else 0 :])
    return _items(f"[{cell}]") if _QUOTED.fullmatch(cell) else None


def _items(cell: str) -> list[str]:
    """`literal_eval` is of no use for the whole: it joins NumPy's ['a' 'b'] into 'ab'."""
    inner = cell[1:-1]
    if re.fullmatch(r"(?:[-\d.\s]|True|False)*+", inner):
        return inner.split()
    return [
        _unquote(quoted) if quoted else bare
        for quoted, bare in _ITEM.findall(inner)
        if bare.strip() not in ("null", "None", "nan")
    ]


def _unquote(item: str) -> str:
    if item[-1] not in "'\"":
        return item
    inner = item.removeprefix("u")[1:-1]
    if "\\" not in inner:
        return inner
    try:
        if item[0] == '"':
            return str(json.loads(item))
        return inner.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except ValueError:
        return inner


def _parsed(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(re.sub(r"\}\s+\{", "}, {", cell))  # NumPy prints no commas
    raise InputError("bad_label_value", f"{shown(cell)} is neither JSON nor a Python list of tags.")


def _names(item: Any, key: str | None, cell: str) -> Iterator[str]:
    if isinstance(item, dict):
        yield from _object_names(item, key, cell)
    elif isinstance(item, list | tuple):
        if len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], int | float):
            item = item[:1] if item[1] >= 0.5 else []  # an entry of a map from tags to scores
        for each in item:
            yield from _names(each, key, cell)
    elif item is not None:
        yield str(item)


def _object_names(item: dict[Any, Any], key: str | None, cell: str) -> Iterator[str]:
    """An object is one tag with its details, or gives each of several tags a score."""
    values = {fold(str(name)): value for name, value in item.items()}
    if any(_is_no(values.get(name)) for name in _SCORE_KEYS) and any(map(_is_text, item.values())):
        return
    wanted = NAME_KEYS if key is None else [fold(key)]
    named = [name for name in wanted if name in values]
    texts = [values[name] for name in named if _is_text(values[name])]
    if texts or (key is not None and named):
        yield from _names(texts[0] if texts else values[named[0]], key, cell)
    elif key is None and "id" not in values and all(map(_is_score, item.values())):
        yield from (str(name) for name, score in item.items() if score and score >= 0.5)
    elif len(only := [each for each in item.values() if _is_text(each)] or [*item.values()]) == 1:
        yield from _names(only[0], key, cell)
    elif key is None and named:
        yield from _names(values[named[0]], key, cell)
    else:
        raise InputError(
            "bad_label_value",
            f"{shown(cell)} holds an object with the keys {listed(list(item))}. Say which of them "
            "is the tag's name with the option `label_key`.",
        )


def _is_text(value: Any) -> bool:
    return isinstance(value, str | dict | list)


def _is_score(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and -1 <= value <= 1)


def _is_no(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < 0.5
