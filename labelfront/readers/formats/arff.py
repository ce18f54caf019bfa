"""ARFF, dense or sparse.

SciPy reads neither sparse rows nor strings, and liac-arff makes a Python object of every value and
holds the whole file. So this reader is our own, with Arrow's string kernels doing the work.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.formats.arff_header import Type, read_header
from labelfront.readers.formats.arff_rows import Entries, read_entries
from labelfront.readers.source import Source
from labelfront.readers.table import Declared
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import BLOCK_CELLS
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import Kind
from labelfront_runtime.values.dates import parse_dates
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import FLAGS, MISSING, mask

_KINDS: dict[str, Kind] = {"numeric": "number", "nominal": "category", "date": "date"}
_JAVA_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "E": "%a"}
_JAVA_FIELDS |= {"EEEE": "%A", "Z": "%z", "z": "%z", "X": "%z"}


def recognises(source: Source) -> bool:
    return re.match(r"(?i)\s*@(relation|attribute)(\s|$)", source.first_lines[0]) is not None


class Arff:
    def __init__(self, source: Source) -> None:
        self._source = source
        lines = chain.from_iterable(piece.lazy_lines() for piece in source.first_pieces())
        self._header = header = read_header(lines, source.context)
        self._types = list(dict.fromkeys(header.types))
        positions = {each: position for position, each in enumerate(self._types)}
        self._type_of = np.array([positions[each] for each in header.types], np.int32)
        self._flags = [_flag_values(each) for each in self._types]
        # A sparse row that omits a nominal means its first value, which may be 1.
        self._omitted = np.array([flags[0] if flags else 0.0 for flags in self._flags])
        kinds = [
            "number" if flags else _KINDS.get(each.kind)
            for each, flags in zip(self._types, self._flags, strict=True)
        ]
        worded = [
            bool(f) and t.values[0].isalpha() for t, f in zip(self._types, self._flags, strict=True)
        ]
        named = list(zip(header.names, self._type_of.tolist(), strict=True))
        self.declared = Declared(
            {name: kind for name, position in named if (kind := kinds[position])},
            header.labels,
            {name for name, position in named if worded[position]},
        )
        filled = (np.array(kinds) != "number") | (self._omitted != 0)
        self._rows = max(1, 2 * BLOCK_CELLS // max(1, int(filled[self._type_of].sum())))

    def chunks(self) -> Iterator[Chunk]:
        """Some columns have a value in each row however short its line, so rows are counted too."""
        for piece in self._source.pieces():
            _, piece = piece.split(self._header.data_line + 1 - piece.line)
            while piece.data:
                rows, piece = piece.split(self._rows)
                entries = read_entries(rows, len(self._type_of), self._source.context)
                if len(entries.lines):
                    yield self._chunk(entries)

    def _chunk(self, entries: Entries) -> Chunk:
        self._check_indices(entries)
        numbers = np.zeros(len(entries.rows))
        cells: dict[int, Any] = {}
        for position, at in enumerate(_groups(self._type_of[entries.columns], len(self._types))):
            kind = self._types[position]
            if kind.kind == "numeric":
                numbers[at] = self._numbers(entries, at)
            elif flags := self._flags[position]:
                values = np.array([*flags, np.nan]) - self._omitted[position]
                numbers[at] = values[self._codes(entries, at, kind)]
            else:
                cells |= self._columns(entries, at, position)
        shape = (len(entries.lines), len(self._type_of))
        starts = np.searchsorted(entries.rows, np.arange(shape[0] + 1))
        matrix = sparse.csr_array((numbers, entries.columns.copy(), starts), shape=shape)
        matrix.sort_indices()
        if self._omitted.any():
            omitted = sparse.csr_array(self._omitted[self._type_of][None])
            matrix = matrix + sparse.csr_array(np.ones((shape[0], 1))) @ omitted
        matrix.eliminate_zeros()
        names, lines, weights = self._header.names, entries.lines, entries.weights
        return Chunk(names, lines, cells, matrix, null_is_unknown=True, weights=weights)

    def _check_indices(self, entries: Entries) -> None:
        width = len(self._type_of)
        if len(past := np.flatnonzero(entries.columns >= width)):
            raise InputError(
                "bad_row",
                f"Line {entries.lines[entries.rows[past[0]]]} has index {entries.columns[past[0]]}"
                f", and the last attribute has index {width - 1}.",
            )
        positions = entries.rows.astype(np.int64) * width + entries.columns
        if (np.diff(positions) <= 0).any():
            order = np.argsort(positions, kind="stable")
            if len(twice := order[1:][np.diff(positions[order]) == 0]):
                raise self._refuse("bad_row", entries, twice[0], "is this row's second value.")

    def _refuse(self, code: str, entries: Entries, at: int, cause: str) -> InputError:
        line, name = entries.lines[entries.rows[at]], self._header.names[entries.columns[at]]
        value = shown(entries.values[int(at)].as_py())
        return InputError(code, f"Line {line}, column {shown(name)}: {value} {cause}")

    def _numbers(self, entries: Entries, at: Array) -> Array:
        values = entries.values.take(at)
        numbers = plain_numbers(values)
        if numbers is not None:
            return numbers
        while len(at) > 1:
            half = len(at) // 2
            fine = plain_numbers(entries.values.take(at[:half])) is not None
            at = at[half:] if fine else at[:half]
        raise self._refuse("bad_number", entries, at[0], "is not a number.")

    def _codes(self, entries: Entries, at: Array, kind: Type) -> Array:
        """Each value's index among the declared ones, and one past them for a missing value."""
        values = entries.values.take(at)
        codes = pc.index_in(values, pa.array(kind.values, pa.string()))
        if codes.null_count > values.null_count:
            wrong = mask(codes.is_null()) & mask(pc.invert(pc.is_in(values, pa.array(MISSING))))
            if (wrong := wrong & mask(values.is_valid())).any():
                cause = f"is not one of the declared values, {listed(kind.values)}."
                raise self._refuse("bad_category", entries, at[wrong][0], cause)
        positions: Array = codes.fill_null(len(kind.values)).to_numpy()
        return positions

    def _columns(self, entries: Entries, at: Array, position: int) -> dict[int, Any]:
        """The nominal, string or date columns of one type."""
        kind = self._types[position]
        if kind.kind == "nominal":
            values = pa.array([*kind.values, None], pa.string())
            values = values.take(np.append(self._codes(entries, at, kind), 0))
        elif kind.kind == "date":
            seconds = np.append(self._dates(entries, at, kind.pattern), 0)
            millis = pa.array(np.rint(seconds * 1000), from_pandas=True).cast(pa.int64())
            values = millis.cast(pa.timestamp("ms"))
        else:
            values = pa.concat_arrays([entries.values.take(at), pa.array([""])])
        columns = np.flatnonzero(self._type_of == position)
        # The value past the last is what an omitted entry means.
        taken = np.full((len(columns), len(entries.lines)), len(at), np.int32)
        taken[np.searchsorted(columns, entries.columns[at]), entries.rows[at]] = np.arange(len(at))
        return {int(column): values.take(rows) for column, rows in zip(columns, taken, strict=True)}

    def _dates(self, entries: Entries, at: Array, pattern: str) -> Array:
        values = entries.values.take(at)
        if pattern:
            spelling = re.sub(r"'([^']*)'|([a-zA-Z])\2*|%", _strptime_field, pattern)
            seconds = np.array([_seconds(value, spelling) for value in values.to_pylist()])
        else:
            seconds = parse_dates(values).values("dmy")
        if (wrong := np.isnan(seconds) & mask(values.is_valid())).any():
            cause = f"is not a date of the form {shown(pattern or 'yyyy-MM-dd')}."
            raise self._refuse("bad_date", entries, at[wrong][0], cause)
        return seconds


def _groups(keys: Array, count: int) -> list[Array]:
    """The indices of each key from 0 to `count`."""
    if count <= 4:
        return [np.flatnonzero(keys == key) for key in range(count)]
    return np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=count).cumsum())[
        :-1
    ]


def _flag_values(kind: Type) -> list[float]:
    """What the declared values mean, if they are two words for no and yes, or are 0 or 1."""
    flags = [FLAGS.get(value.strip().lower(), -1) for value in kind.values]
    is_flag = sorted(flags) == [0, 1] or kind.values in (("0",), ("1",))
    return [float(flag) for flag in flags] if is_flag else []


def _strptime_field(field: re.Match[str]) -> str:
    if field[2] is None:
        return (field[0] if field[1] is None else field[1] or "'").replace("%", "%%")
    return _JAVA_FIELDS.get(field[0]) or _JAVA_FIELDS.get(field[2], field[0])


def _seconds(value: str | None, spelling: str) -> float:
    try:
        moment = datetime.strptime(re.sub("(UTC|GMT)$", "+0000", value or ""), spelling)
    except (ValueError, re.error):
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
