"""The tags in one cell: `a,b`, `a;b`, `a|b`, or a list as JSON, Python or NumPy prints it."""

import ast
import json
import re
import warnings
from dataclasses import dataclass

SEPARATORS = ",;|\n"
_STRING = r"""u?"(?:[^"\\]|\\.)*+"|u?'(?:[^'\\]|\\.)*+'"""
_ITEM = re.compile(rf"""(?:np\.\w+\()?({_STRING}|[-+\d.]+(?=\)))\)?|([^,;|\s][^,;|]*)""")
_LIST = re.compile(
    r"\[[^\[\]]*\]|\[\s*u?['\"].*['\"],?\s*\]|\{.*\}|c?\(\s*(['\"].*|[\d, ]*)\)", re.S
)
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
        names = _tidy(_items(cell[cell.index("(") if cell[0] == "c" else 0 :]))
        return Tags(names, vector=len(names) > 1 and set(names) <= {"0", "1"})
    if separator is not None:
        return Tags(_tidy([cell] if separator == "none" else cell.split(separator)))
    if re.fullmatch(rf"(?:(?:{_STRING})[\s,;|]*)+", cell):
        return Tags(_tidy(_items(f"[{cell}]")))
    used = "".join(each for each in SEPARATORS if each in cell)
    names = _tidy(re.split(f"[{SEPARATORS}]", cell))
    return Tags(names, used.replace("\n", ""), len(names) > 2 and set(names) <= {"0", "1"})


def _items(cell: str) -> list[str]:
    """`literal_eval` is of no use for the whole: it joins NumPy's ['a' 'b'] into 'ab'."""
    inner = cell[1:-1]
    if re.fullmatch(r"[-\d.\s]*", inner):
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
    if "\\" not in item:
        return item.removeprefix("u")[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item.removeprefix("u")[1:-1]


def _tidy(names: list[str]) -> list[str]:
    """Without space and empty tags. A column of classes that became floats keeps their names."""
    names = [name for name in map(str.strip, names) if name]
    return [whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name for name in names]
