"""The tags in one cell: `a,b`, `a;b`, `a|b`, or a list as JSON, Python or NumPy prints it."""

import json
import re
from dataclasses import dataclass

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import tidy

SEPARATORS = ",;|\n"
_STRING = r"""u?"(?:[^"\\]|\\.)*+"|u?'(?:[^'\\]|\\.)*+'"""
_ITEM = re.compile(rf"""(?:np\.\w+\()?({_STRING}|[-+\d.]+(?=\)))\)?|([^,;|\s][^,;|]*)""")
_LIST = re.compile(
    r"\[[^\[\]]*\]|\[\s*u?['\"].*['\"],?\s*\]|\{.*\}|c?\(\s*(['\"].*|[\d, ]*)\)", re.S
)
_BITS = {"0": 0, "0.": 0, "0.0": 0, "false": 0, "1": 1, "1.": 1, "1.0": 1, "true": 1}
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)\.0*")


@dataclass(frozen=True)
class Tags:
    """`separators` are those that the cell used. `vector` is true of a list such as [0, 1, 0]."""

    names: list[str]
    separators: str = ""
    vector: bool = False


def split_tags(cell: str, separator: str | None) -> Tags:
    """`separator` is the user's option. Without one, any of the usual ones separates."""
    if cell == "set()":
        return Tags([])
    if _LIST.fullmatch(cell) and separator != "none":
        if re.match(rf"\[?\s*\{{\s*(?:{_STRING})\s*:", cell):
            message = f"{shown(cell)} is not a list of tags: it holds an object."
            raise InputError("bad_label_value", message)
        names = _tidy(_items(cell[cell.index("(") if cell[0] == "c" else 0 :]))
        return Tags(names, vector=len(names) > 1 and as_vector(names) is not None)
    if separator is not None:
        return Tags(_tidy([cell] if separator == "none" else cell.split(separator)))
    if re.fullmatch(rf"(?:(?:{_STRING})[\s,;|]*)+", cell):
        return Tags(_tidy(_items(f"[{cell}]")))
    used = "".join(each for each in SEPARATORS if each in cell)
    names = _tidy(re.split(f"[{SEPARATORS}]", cell))
    return Tags(names, used.replace("\n", ""), len(names) > 2 and as_vector(names) is not None)


def as_vector(names: list[str]) -> list[int] | None:
    """The places of the ones, in a list of nothing but zeros and ones."""
    bits = [_BITS.get(name.lower()) for name in names]
    return None if None in bits else [place for place, bit in enumerate(bits) if bit]


def whole_number(name: str) -> str:
    """3 for 3.0, which is what a column of classes becomes once it has a gap."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def _items(cell: str) -> list[str]:
    """`literal_eval` is of no use for the whole: it joins NumPy's ['a' 'b'] into 'ab'."""
    inner = cell[1:-1]
    if re.fullmatch(r"(?:[-\d.\s]|True|False)*+", inner):
        return inner.split()
    found = _ITEM.findall(inner)
    return [
        _unquote(quoted) if quoted else bare
        for quoted, bare in found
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


def _tidy(names: list[str]) -> list[str]:
    return [name for name in map(tidy, names) if name]
