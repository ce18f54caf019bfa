"""A chunk's feature and id columns as a block, by the kinds that a schema gives them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.chunk import Chunk
from labelfront.readers.tables.spelling import Spelling
from labelfront.readers.tables.survey import count_cells
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.dates import numbered_dates, parse_dates, typed_dates
from labelfront_runtime.values.numbers import parse_numbers
from labelfront_runtime.values.words import (
    FLAGS,
    MISSING,
    MISSING_NUMBER,
    TRUE_FALSE,
    Spellings,
    composed,
    look_up,
    mask,
    trimmed,
)

Places = dict[str, int]
_OTHER_KIND = (
    "Mend the cell, name it in the option `missing`, or give the column another kind in the option "
    "`columns`."
)

_NOT_A_NUMBER = f"is not a number, as the column's other values are. {_OTHER_KIND}"
_NOT_A_DATE = f"is not a date, as the column's other values are. {_OTHER_KIND}"
_OTHER_UNIT = f"has a unit that the column's other values do not. {_OTHER_KIND}"
_EITHER_MARK = (
    "is ambiguous: its mark may be for decimals or for thousands. Set the option `decimal` to "
    '"." or ",".'
)
_EITHER_ORDER = (
    "is ambiguous: the day or the month may be first. Set the option `date_order` to "
    '"dmy" or "mdy".'
)


class FeatureReader:
    def __init__(self, schema: Schema, spelling: Spelling, missing: Sequence[str]) -> None:
        self._schema, self._spelling = schema, spelling
        self._missing = [*MISSING, *missing]
        self._sentinels = _numbers_among(missing)
        self._categories = {name: Spellings(each) for name, each in schema.found.categories.items()}
        self._flags = set(schema.found.flags)
        dates = set(schema.names("date"))
        self._is_date = np.array([name in dates for name in schema.number_names], bool)
        self._has_point = np.array([spelling.decimal(n) == "." for n in schema.number_names], bool)

    def read(self, chunk: Chunk, places: Places) -> RawBlock:
        """`places` has the schema's columns that the chunk has. The others are missing values."""
        schema = self._schema
        nulls = pa.nulls(chunk.rows, pa.string())
        return RawBlock(
            self._numbers(chunk, np.array([places.get(n, -1) for n in schema.number_names], int)),
            {
                name: self._words(chunk.strings(places[name]), name) if name in places else nulls
                for name in schema.names("category", "text")
            },
            {
                name: trimmed(chunk.strings(places[name])) if name in places else nulls
                for name in schema.names("id")
            },
        )

    def _words(self, cells: Any, name: str) -> Any:
        cells = composed(trimmed(cells, self._missing))
        return self._categories[name].respell(cells) if name in self._categories else cells

    def _numbers(self, chunk: Chunk, places: Array) -> Any:
        matrix, plain = chunk.plain
        direct = (places >= 0) & plain[places] & ~self._is_date
        for index in np.flatnonzero(direct & ~self._has_point).tolist():
            direct[index] = not _has_points(chunk, places[index])
        others = dict.fromkeys(np.flatnonzero(places < 0).tolist(), np.full(chunk.rows, np.nan))
        for index in np.flatnonzero((places >= 0) & self._is_date).tolist():
            others[index] = self._dates(chunk, places[index], self._schema.number_names[index])
        if len(spelled := np.flatnonzero((places >= 0) & ~direct & ~self._is_date)):
            names = [self._schema.number_names[index] for index in spelled]
            others |= zip(
                spelled.tolist(), self._spelled(chunk, places[spelled], names), strict=True
            )
        numbers = gather(matrix, np.where(direct, places, -1), others)
        if self._sentinels:
            values = numbers.data if sparse.issparse(numbers) else numbers
            values[np.isin(values, self._sentinels)] = np.nan
        if len(infinite := np.flatnonzero(count_cells(numbers, np.isinf))):
            column = numbers[:, [infinite[0]]]
            row = np.isinf(column.toarray() if sparse.issparse(column) else column).argmax()
            raise chunk.refuse(
                "bad_number", int(row), places[infinite[0]], "is not a finite number."
            )
        return numbers

    def _distinct(self, chunk: Chunk, places: Array) -> tuple[Any, Array]:
        """The columns' distinct cells, null among them, and a row of codes for each column."""
        cells = pa.concat_arrays([chunk.strings(place) for place in places])
        coded = trimmed(cells, [*self._missing, *MISSING_NUMBER]).dictionary_encode("encode")
        return coded.dictionary, coded.indices.to_numpy().reshape(len(places), chunk.rows)

    def _spelled(self, chunk: Chunk, places: Array, names: list[str]) -> Array:
        """Number columns that are not plain, one to a row of the result."""
        cells, codes = self._distinct(chunk, places)
        numbers, absent = parse_numbers(cells.fill_null("")), mask(cells.is_null())[codes]
        decimals = np.array([[self._spelling.decimal(name) or ""] for name in names])
        values = np.where(decimals == ",", numbers.values(",")[codes], numbers.values(".")[codes])
        truths = look_up(cells, TRUE_FALSE)[codes]
        flags = np.array([name in self._flags for name in names])
        worded = flags | (absent | ~np.isnan(truths)).all(axis=1)
        values = np.where(worded[:, None] & np.isnan(values), look_up(cells, FLAGS)[codes], values)
        units = numbers.units.dictionary_encode()
        unit = units.indices.fill_null(-1).to_numpy()[codes]
        expected = pa.array([self._schema.found.units.get(name) for name in names], pa.string())
        own = pc.index_in(expected, units.dictionary).fill_null(-1).to_numpy()[:, None]
        faults = {
            _NOT_A_NUMBER: np.isnan(values) & ~absent,
            _OTHER_UNIT: (unit >= 0) & (unit != own),
            _EITHER_MARK: numbers.ambiguous[codes] & (decimals == ""),
        }
        _refuse(chunk, places, "bad_number", faults)
        return values

    def _dates(self, chunk: Chunk, place: int, name: str) -> Array:
        if pa.types.is_temporal(chunk.column(place).type):
            return typed_dates(chunk.column(place))
        cells, codes = self._distinct(chunk, np.array([place]))
        dates, order = parse_dates(cells), self._spelling.order(name)
        values, others = dates.values(order), ~dates.valid & mask(cells.is_valid())
        if others.any():
            numbers = parse_numbers(cells.filter(others)).values(self._spelling.decimal(name))
            with np.errstate(invalid="ignore"):
                values[others] = numbered_dates(numbers)
        first = "day" if order == "dmy" else "month"
        faults = {
            f"is not a date with the {first} first.": dates.valid & np.isnan(values),
            _NOT_A_DATE: others & np.isnan(values),
            _EITHER_ORDER: dates.ambiguous & (order is None),
        }
        _refuse(chunk, np.array([place]), "bad_date", {c: at[codes] for c, at in faults.items()})
        column: Array = values[codes[0]]
        return column


def _refuse(chunk: Chunk, places: Array, code: str, faults: dict[str, Array]) -> None:
    """Raise for the first cell of any fault. Each has a row of flags for each place."""
    for cause, wrong in faults.items():
        if wrong.any():
            row, index = np.argwhere(wrong.T)[0]
            raise chunk.refuse(code, row, places[index], cause)


def gather(matrix: Any, places: Array, others: dict[int, Array]) -> Any:
    """These columns of a matrix. Where a place is -1, `others` has the column."""
    if not sparse.issparse(matrix):
        result = matrix[:, places] if matrix.shape[1] else np.zeros((len(matrix), len(places)))
        for index, column in others.items():
            result[:, index] = column
        return result
    if others:
        places = places.copy()
        places[list(others)] = matrix.shape[1] + np.arange(len(others))
        extra = [sparse.csc_array(column[:, None]) for column in others.values()]
        matrix = sparse.hstack([matrix.tocsc(), *extra], format="csr")
    return matrix[:, places]


def _has_points(chunk: Chunk, place: int) -> bool:
    return chunk.is_text(place) and bool(
        pc.any(pc.match_substring(chunk.cells[place], ".")).as_py()
    )


def _numbers_among(spellings: Sequence[str]) -> list[float]:
    """Spellings of a missing value such as -999."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling))
    return numbers
