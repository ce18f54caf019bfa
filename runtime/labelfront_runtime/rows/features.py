"""A chunk's feature and id columns as a block, by the kinds that a schema gives them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.rows.chunk import Chunk, Places, count_cells, gather
from labelfront_runtime.rows.spelling import Spelling
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.dates import numbered_dates, parse_dates, typed_dates
from labelfront_runtime.values.numbers import Numbers, currency, parse_numbers
from labelfront_runtime.values.words import (
    FLAGS,
    MISSING,
    MISSING_NUMBER,
    TRUE_FALSE,
    Codes,
    Spellings,
    composed,
    look_up,
    mask,
    trimmed,
)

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
_OTHER_MARK = (
    "is ambiguous: other cells have another decimal mark than the training data. Write them all "
    "as it does, or set the option `decimal`."
)
_EITHER_SCALE = "is ambiguous in a column of percentages, where 0.5 may be 50%. Write it with a %."
_SET_ORDER = 'set the option `date_order` to "dmy" or "mdy".'
_EITHER_ORDER = (
    f"is ambiguous: the day or the month may be first. Write the year first, or {_SET_ORDER}"
)
# With these, a comma before three digits is for thousands.
_POINT_CURRENCIES = ("$", "£", "¥", "₹")


class FeatureReader:
    """Keeps nothing from one chunk to the next.

    A cell's value follows from the cell, the schema and the file's `Spelling`. Its neighbours can
    only have it refused, where they show that it may not mean that.
    """

    def __init__(self, schema: Schema, spelling: Spelling) -> None:
        self._schema, self._spelling, found = schema, spelling, schema.found
        self._missing = [*MISSING, *spelling.missing]
        self._sentinels = numbers_among(spelling.missing)
        self._categories = category_spellings(schema)
        self._has_na = {name for name, known in found.categories.items() if "NA" in known}
        self._flags, self._fractions = set(found.flags), set(found.fractions)
        names, dates = schema.number_names, set(schema.names("date"))
        self._is_date = np.array([name in dates for name in names], bool)
        self._is_percent = np.array([name in found.percents for name in names], bool)
        marks = (spelling.marks(name, schema) for name in names)
        self._has_point = np.array([each in ((".", "."), (".", None)) for each in marks], bool)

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
        missing = self._missing
        if name in self._has_na:
            missing = [*(word for word in MISSING if word != "NA"), *self._spelling.missing]
        cells = composed(trimmed(cells, missing))
        return self._categories[name].respell(cells) if name in self._categories else cells

    def _numbers(self, chunk: Chunk, places: Array) -> Any:
        matrix, plain = chunk.plain
        direct = (places >= 0) & plain[places] & ~self._is_date & ~self._is_percent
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
        units = numbers.units.dictionary_encode("encode")
        unit_of, unit_names = units.indices.to_numpy(), units.dictionary.to_pylist()
        marks = self._marks(chunk, places, names)
        has_comma = mask(pc.match_substring(cells, ","))[codes]
        assumed = np.where(has_comma, marks[:, 1:], marks[:, :1])
        grouped = np.array([unit in _POINT_CURRENCIES for unit in unit_names])[unit_of][codes]
        assumed[has_comma & grouped & (assumed == "")] = "."
        values = np.where(assumed == ",", numbers.values(",")[codes], numbers.values(".")[codes])
        truths = look_up(cells, TRUE_FALSE)[codes]
        flags = np.array([name in self._flags for name in names])
        worded = flags | (absent | ~np.isnan(truths)).all(axis=1)
        values = np.where(worded[:, None] & np.isnan(values), look_up(cells, FLAGS)[codes], values)
        faults = {
            _NOT_A_NUMBER: np.isnan(values) & ~absent,
            _OTHER_UNIT: np.zeros(codes.shape, bool),
            _EITHER_SCALE: np.zeros(codes.shape, bool),
        }
        if numbers.ambiguous.any():
            unsure = numbers.ambiguous[codes] & np.array([[chunk.is_text(at)] for at in places])
            faults[_EITHER_MARK] = unsure & (assumed == "")
            if not self._spelling.decimal:
                own = np.array([name in self._schema.found.decimals for name in names])
                faults[_OTHER_MARK] = unsure & _contradicted(numbers, codes, assumed, own)
        values[np.isin(values, self._sentinels)] = np.nan
        for index, name in enumerate(names):
            if numbers.units.null_count < len(cells) or name in self._schema.found.percents:
                values[index], faults[_OTHER_UNIT][index], faults[_EITHER_SCALE][index] = (
                    self._in_unit(name, values[index], unit_of[codes[index]], unit_names)
                )
        _refuse(chunk, places, "bad_number", faults)
        return values

    def _marks(self, chunk: Chunk, places: Array, names: list[str]) -> Array:
        """`Spelling.marks` of each column, with "" for None. Typed numbers have a point."""
        marks = [
            self._spelling.marks(name, self._schema) if chunk.is_text(place) else (".", ".")
            for place, name in zip(places, names, strict=True)
        ]
        return np.array([[mark or "" for mark in pair] for pair in marks], "U1")

    def _in_unit(
        self, name: str, values: Array, codes: Array, units: list[str | None]
    ) -> tuple[Array, Array, Array]:
        """A column in its own unit, the cells with another, and those of an unclear scale."""
        present = np.unique(codes)
        foreign = np.isin(codes, [code for code in present if not self._fits(name, units[code])])
        is_percent = np.isin(codes, [code for code in present if units[code] == "%"])
        unclear = np.zeros(len(values), bool)
        if name in self._fractions:
            values = np.where(is_percent, np.round(values / 100, 14), values)
        elif seen := self._schema.found.percents.get(name):
            values, unclear = self._spelling.percents(values, ~is_percent, seen)
        return values, foreign, unclear

    def _fits(self, name: str, unit: str | None) -> bool:
        """A column with no unit takes a currency, or the unit that its name ends in."""
        if unit is None or (unit == "%" and name in self._fractions):
            return True
        if own := self._schema.found.units.get(name):
            return (currency(unit) or unit) == (currency(own) or own)
        named = re.search(rf"(?i)[\s_(\[]{re.escape(unit)}[)\]]?$", name)
        return bool(currency(unit) or named)

    def _dates(self, chunk: Chunk, place: int, name: str) -> Array:
        if pa.types.is_temporal(chunk.column(place).type):
            return typed_dates(chunk.column(place))
        cells, codes = self._distinct(chunk, np.array([place]))
        dates, order = parse_dates(cells), self._spelling.order(name, self._schema)
        values, others = dates.values(order), ~dates.valid & mask(cells.is_valid())
        if others.any():
            mark = self._marks(chunk, np.array([place]), [name])[0, 0]
            numbers = parse_numbers(cells.filter(others)).values(mark or None)
            with np.errstate(invalid="ignore"):
                values[others] = numbered_dates(numbers)
        first = "day" if order == "dmy" else "month"
        turned = f"is not a date with the {first} first. If no date here is, {_SET_ORDER}"
        faults = {
            turned: dates.valid & np.isnan(values),
            _NOT_A_DATE: others & np.isnan(values),
            _EITHER_ORDER: dates.ambiguous & (order is None),
        }
        _refuse(chunk, np.array([place]), "bad_date", {c: at[codes] for c, at in faults.items()})
        column: Array = values[codes[0]]
        return column


def category_spellings(schema: Schema) -> dict[str, Spellings]:
    return {
        name: (Codes if name in schema.found.codes else Spellings)(known)
        for name, known in schema.found.categories.items()
    }


def _contradicted(numbers: Numbers, codes: Array, assumed: Array, own: Array) -> Array:
    """The cells whose column proves the other decimal mark.

    Where it proves none and has no mark of its `own`, the other such columns speak for it.
    """
    readings = (numbers.with_comma, numbers.with_point)
    proofs = np.array([(numbers.valid & np.isnan(other))[codes].any(axis=1) for other in readings])
    silent = ~proofs.any(axis=0) & ~own
    proofs[:, silent] = proofs[:, ~own].any(axis=1, keepdims=True)
    point, comma = proofs[:, :, None]
    contradicted: Array = ((assumed == ",") & point) | ((assumed == ".") & comma)
    return contradicted


def _refuse(chunk: Chunk, places: Array, code: str, faults: dict[str, Array]) -> None:
    """Raise for the first cell of any fault. Each has a row of flags for each place."""
    for cause, wrong in faults.items():
        if wrong.any():
            row, index = np.argwhere(wrong.T)[0]
            raise chunk.refuse(code, row, places[index], cause)


def _has_points(chunk: Chunk, place: int) -> bool:
    return chunk.is_text(place) and bool(
        pc.any(pc.match_substring(chunk.cells[place], ".")).as_py()
    )


def numbers_among(spellings: Sequence[str]) -> list[float]:
    """Spellings of a missing value such as -999."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling))
    return numbers
