"""ARFF data lines, dense or sparse, as (row, column, value) entries."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront.readers.formats.arff_header import QUOTED, unquote
from labelfront.readers.source import Piece
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.values.words import mask, matches

_CONTENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%])*+")
_WEIGHT = re.compile(r"(?<=\S)\s*,?\s*\{\s*([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)\s*\}$")
_DENSE = re.compile(rf"""\s*({QUOTED}|(?!['"])[^,]*?)\s*(,|$)""")
_SPACED = re.compile(rf"""\s*({QUOTED}|(?!['"])[^,\s]*)\s*(,|$|(?<=\s))""")
_TO_SPACES = bytes.maketrans(b"{,}", b"   ")
_PAIR = r"\d{1,9}[ \t]+[^\s\v,{}]+[ \t]*"
_REGULAR_SPARSE = rf"^\{{[ \t]*({_PAIR}(,[ \t]*{_PAIR})*)?\}}$"
_SPARSE = re.compile(rf"""\s*(\d{{1,9}})\s+({QUOTED}|(?!['"])[^,]+?)\s*(?:,|$)""")


@dataclass(frozen=True)
class Entries:
    """In row order. A value is null where the file has `?`."""

    lines: Array
    rows: Array
    columns: Array
    values: Any
    weights: Array | None = None


def read_entries(piece: Piece, width: int, context: Context) -> Entries:
    """Arrow splits the lines if they are regular. If not, Python does, and names any fault."""
    entries = None
    if b"'" not in piece.data and b'"' not in piece.data:
        entries = _split(piece, width)
    return entries or tokenise(piece, width, context)


def _split(piece: Piece, width: int) -> Entries | None:
    text = pc.ascii_trim_whitespace(piece.array())
    kept = ~mask(pc.or_(pc.equal(text, ""), pc.starts_with(text, "%")))
    text, lines = text.filter(kept), piece.line + np.flatnonzero(kept)
    if b"%" in piece.data and mask(pc.match_substring(text, "%")).any():
        return None
    if b"{" not in piece.data:
        cells = pc.split_pattern(text, ",")
        if (pc.list_value_length(cells).to_numpy() != width).any():
            return None
        rows, columns = np.divmod(np.arange(len(lines) * width, dtype=np.int32), width)
        return Entries(lines, rows, columns, _values(pc.ascii_trim_whitespace(cells.flatten())))
    if not matches(text, _REGULAR_SPARSE).all():
        return None
    spaced = Piece(piece.data.translate(_TO_SPACES), piece.line).array().filter(kept)
    inner = pc.ascii_trim_whitespace(spaced)
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(inner, ""), None, inner))
    rows, words = pc.list_parent_indices(words).to_numpy()[::2], words.flatten()
    columns = words.take(np.arange(0, len(words), 2)).cast(pa.int32()).to_numpy()
    return Entries(lines, rows, columns, _values(words.take(np.arange(1, len(words), 2))))


def _values(cells: Any) -> Any:
    return pc.if_else(pc.is_in(cells, pa.array(["?", ""])), None, cells)


def tokenise(piece: Piece, width: int, context: Context) -> Entries:
    lines: list[int] = []
    rows: list[int] = []
    columns: list[int] = []
    values: list[str | None] = []
    weights = np.ones(piece.data.count(b"\n"))
    for number, line in enumerate(piece.lines(), piece.line):
        if "%" in line:
            line = _CONTENT.match(line)[0]  # type: ignore[index]
        if not (line := line.strip()):
            continue
        if line.endswith("}") and (weight := _WEIGHT.search(line, max(0, len(line) - 60))):
            line, weights[len(lines)] = line[: weight.start()], float(weight[1])
            message = "Rows have weights in braces, which hold unless a column is the `weight`."
            context.warn("weights", message)
        pairs = _sparse(line, number) if line[0] == "{" else _dense(line, number, width)
        rows += [len(lines)] * len(pairs)
        columns += [column for column, _ in pairs]
        values += [None if token in ("?", "") else unquote(token) for _, token in pairs]
        lines.append(number)
    arrays = [np.array(each, np.int64) for each in (lines, rows, columns)]
    return Entries(*arrays, pa.array(values, pa.string()), weights[: len(lines)])  # type: ignore[call-arg]


def _dense(line: str, number: int, width: int) -> list[tuple[int, str]]:
    tokens = _tokens(line, _DENSE)
    if len(tokens) != width and len(spaced := _tokens(line, _SPACED)) == width:
        tokens = spaced
    if len(tokens) == width + 1 and not tokens[-1]:
        tokens.pop()
    if not tokens:
        raise InputError("bad_row", f"Line {number} has a quote that is misplaced or never closed.")
    if len(tokens) != width:
        hint = " The file may be truncated." if len(tokens) < width else ""
        message = f"Line {number} has {len(tokens)} values, for {width} attributes.{hint}"
        raise InputError("bad_row", message)
    return list(enumerate(tokens))


def _tokens(line: str, pattern: re.Pattern[str]) -> list[str]:
    tokens, start = [], 0
    while token := pattern.match(line, start):
        tokens.append(token[1])
        start = token.end()
        if start == len(line) and token[2] != ",":
            return tokens
    return []


def _sparse(line: str, number: int) -> list[tuple[int, str]]:
    if not line.endswith("}"):
        raise InputError("bad_row", f"Line {number} has no closing }}. The file may be truncated.")
    line, pairs, start = line[1:-1].strip(), [], 0
    while start < len(line):
        if not (pair := _SPARSE.match(line, start)):
            message = f"Line {number}: {shown(line[start:])} is not an index and a value."
            raise InputError("bad_row", message)
        pairs.append((int(pair[1]), pair[2]))
        start = pair.end()
    return pairs
