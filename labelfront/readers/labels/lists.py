"""A cell that lists tags, as JSON, Python, NumPy, R or PostgreSQL prints it, objects included."""

import ast
import json
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.names import fold, tidy

# The keys that may hold an object's name or its tags, best first.
NAME_KEYS = (
    *("name", "label", "tag", "labelname", "tagname", "displayname", "title", "term", "class"),
    *("category", "topic", "labels", "tags", "choices", "result", "value", "text", "slug", "key"),
    "code",
)
_SCORE_KEYS = ("value", "score", "probability", "confidence", "present", "selected", "checked")

_EMPTY = r"(?:set|list|c)\(\)|(?:character|integer|numeric|logical|factor)\(0\)"
_WRAPPERS = "frozenset|array|WrappedArray|ArrayBuffer|List|Set|Vector"
_AMONG_BARE = r'(?:.*[,;|] ?)?"[^"]*[,;|][^"]*"(?:[,;|]|$)'  # Airtable quotes only where it must.
LIST_START = re.compile(rf"""[\[{{("']|(c|list|{_WRAPPERS})\(|u['"]|{_EMPTY}|{_AMONG_BARE}""")
_STRING = r"""u?"(?:[^"\\]|\\.)*+"|u?'(?:[^'\\]|\\.)*+'"""
_ITEM = re.compile(rf"""(?:np\.\w+\()?({_STRING}|[-+\d.]+(?=\)))\)?|([^,;|\s][^,;|]*)""")
_LIST = re.compile(
    r"""\[[^\[\]]*\]|\{[^{}]*\}|[\[{]\s*u?['"].*['"],?\s*[\]}]|(c|list)?\(\s*(['"].*|[\d, ]*)\)"""
    r"|\([^()]*\)",
    re.S,
)
_PLAIN = re.compile(r"""\[(['"])[^'"\\]*+\1(?:, ?\1[^'"\\]*+\1)*+\]""")
_QUOTED = re.compile(rf"(?:(?:{_STRING})[\s,;|]*)+")
_NESTED = re.compile(
    rf"""\[?\s*\{{\s*(?:{_STRING})\s*:|\[\s*(array\(\[|\[\s*[-\d'"\[\]{{]|\(\s*(?:{_STRING})\s*,)"""
)


def list_items(cell: str, key: str | None = None) -> list[str] | None:
    """The tags that a cell lists, or None if it is no list. `key` holds each object's name."""
    if plain := _PLAIN.fullmatch(cell):  # This is the usual list, and the quick way to read it.
        return cell[2:-2].split(plain[1])[::2]
    if re.fullmatch(_EMPTY, cell):
        return []
    if wrapped := re.fullmatch(rf"(?:{_WRAPPERS})\((.*?)(, dtype=\S*)?\)", cell, re.S):
        return _items(wrapped[1].strip("[]{}"))
    if _NESTED.match(cell):
        return list(_names(_parsed(cell), key))
    if _LIST.fullmatch(cell):
        return _items(cell.lstrip(string.ascii_letters)[1:-1])
    return _items(cell) if _QUOTED.fullmatch(cell) or re.match(_AMONG_BARE, cell) else None


def _items(inner: str) -> list[str]:
    """`literal_eval` is of no use for the whole: it joins NumPy's ['a' 'b'] into 'ab'."""
    if re.fullmatch(r"(?:[-\d.,\s]|True|False)*+", inner):
        return inner.replace(",", " ").split()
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
            return tidy(json.loads(item))
        return inner.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except ValueError:
        return inner


def _parsed(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # NumPy prints no commas, and names the type of an inner array.
    python = re.sub(r"\barray(?=\(\[)|,\s*dtype=[^)]*", "", cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(re.sub(r"(?<=[\]})'])\s+(?=[\[{('])", ", ", python))
    raise InputError("bad_label_value", f"{shown(cell)} is neither JSON nor a Python list of tags.")


def _names(item: Any, key: str | None) -> Iterator[str]:
    if isinstance(item, dict):
        yield from _names(_tags_of(item, key), key)
    elif isinstance(item, list | tuple):
        if len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], int | float):
            item = item[:1] if item[1] >= 0.5 else []  # This is a tag and its score.
        # Numbers beside a name are details, such as where it stands in the text.
        for each in [*filter(_is_text, item)] or item:
            yield from _names(each, key)
    elif item is not None:
        yield tidy(str(item))


def _tags_of(item: dict[Any, Any], key: str | None) -> Any:
    """An object is one tag with its details, holds tags, or gives each of several a score."""
    values = {fold(str(name)): value for name, value in item.items()}
    texts = {name: value for name, value in values.items() if _is_text(value)}
    nested = [value for value in texts.values() if not isinstance(value, str)]
    if texts and any(_is_no(values.get(name)) for name in _SCORE_KEYS):
        return None
    if all(isinstance(values.get(name), list) for name in ("labels", "scores")):
        return list(zip(values["labels"], values["scores"], strict=False))
    if key is not None and fold(key) in values:
        return values[fold(key)]
    if key is not None and nested:
        return [value for value in nested if "{" in str(value)]
    if named := [texts[name] for name in NAME_KEYS if name in texts]:
        return named[0]
    if "id" not in values and all(map(_is_score, values.values())):
        return [name for name, score in item.items() if score and score >= 0.5]
    numbered = [values[name] for name in (*NAME_KEYS, "id") if name in values][:1]
    if len(only := nested or [*texts.values()] or numbered or [*values.values()]) == 1:
        return only[0]
    cause = (
        f"The labels are objects with the keys {listed(list(item))}, and none is plainly a name."
    )
    readings = {f"The tags are in {shown(name)}": {"label_key": name} for name in [*item][:8]}
    raise ambiguous("bad_label_value", cause, readings)


def _is_text(value: Any) -> bool:
    return isinstance(value, str | dict | list | tuple)


def _is_score(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and -1 <= value <= 1)


def _is_no(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() in ("no", "false")
    return isinstance(value, int | float) and 0 <= value < 0.5
