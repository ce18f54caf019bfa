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
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk, Indices, count_cells, gather
from labelfront_runtime.rows.dialect import Dialect
from labelfront_runtime.schema import ColumnFormat, Schema
from labelfront_runtime.values.dates import numbered_dates, parse_dates, typed_dates
from labelfront_runtime.values.numbers import (
    MULTIPLIERS,
    SHORT_CLOCK,
    Numbers,
    currency,
    parse_numbers,
    split_multiplier,
)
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
    matches,
    trimmed,
)

_NOT_A_NUMBER = "is not a number, as the column's {which} values are."
_NOT_A_DATE = "is not a date, as the column's {which} values are."
_OTHER_UNIT = "has a unit that the column's {which} values do not."
_EITHER_MARK = "is ambiguous: its mark may be for decimals or for thousands."
_OTHER_MARK = "is ambiguous: other cells have another decimal mark than the training data."
_EITHER_SCALE = "is ambiguous in a column of percentages, where 0.5 may be 50%. Write it with a %."
_EITHER_ORDER = "is ambiguous: the order of day and month is not known."
_DECIMALS = {"Decimal point": {"decimal": "."}, "Decimal comma": {"decimal": ","}}
_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}
_BARE_NUMBER = r"^[-+]?[\d.,' ]+([eE][-+]?\d+)?$"
_AROUND_NUMBER = r"^(?:[<>≤≥~= ]|\pL+ )+| ?\+$| (?:or|and) \pL+$"
_FIRST_NUMBER = r"^\p{Sc}?(?P<number>-?\d+(?:,\d+)*(?:\.\d+)?)"
# With these, a comma before three digits is for thousands.
_POINT_CURRENCIES = ("$", "£", "¥", "₹")


class FeatureReader:
    """Keeps nothing from one chunk to the next.

    A cell's value follows from the cell, the schema and the file's `Dialect`. Its neighbours can
    only have it refused, where they show that it may not mean that.
    """

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._schema, self._dialect = schema, dialect
        self._missing = [*MISSING, *dialect.missing]
        self._sentinels = numbers_among(dialect.missing)
        self._categories = category_spellings(schema)
        names = schema.number_names
        self._readers = dict.fromkeys(schema.names("date"), self._dates)
        self._readers |= {c.name: self._first_numbers for c in schema.columns if c.source}
        self._sources = {column.name: column.source or column.name for column in schema.columns}
        self._has_reader = np.array([name in self._readers for name in names], bool)
        self._is_percent = np.array([bool(schema.format_of(name).percents) for name in names], bool)
        marks = (dialect.marks(name, schema) for name in names)
        self._has_point = np.array([each in ((".", "."), (".", None)) for each in marks], bool)

    def read(self, chunk: Chunk, indices: Indices) -> RawBlock:
        """`indices` has the schema's columns that the chunk has. The others are missing values."""
        schema = self._schema
        nulls = pa.nulls(chunk.rows, pa.string())
        return RawBlock(
            self._numbers(chunk, np.array([indices.get(n, -1) for n in schema.number_names], int)),
            {
                name: self._words(chunk.strings(indices[name]), name) if name in indices else nulls
                for name in schema.names("category", "text")
            },
            {
                name: trimmed(chunk.strings(indices[name])) if name in indices else nulls
                for name in schema.names("id")
            },
        )

    def _words(self, cells: Any, name: str) -> Any:
        format = self._schema.format_of(name)
        missing = [""] if format.exact else list(MISSING)
        if name in self._categories and "NA" in self._categories[name].exact:
            missing.remove("NA")
        cells = composed(trimmed(cells, [*missing, *self._dialect.missing]))
        return self._categories[name].respell(cells) if name in self._categories else cells

    def _numbers(self, chunk: Chunk, positions: Array) -> Any:
        matrix, plain = chunk.plain
        direct = (positions >= 0) & plain[positions] & ~self._has_reader & ~self._is_percent
        for index in np.flatnonzero(direct & ~self._has_point).tolist():
            direct[index] = not _has_points(chunk, positions[index])
        others = dict.fromkeys(np.flatnonzero(positions < 0).tolist(), np.full(chunk.rows, np.nan))
        for index in np.flatnonzero((positions >= 0) & self._has_reader).tolist():
            name = self._schema.number_names[index]
            others[index] = self._readers[name](chunk, positions[index], name)
        if len(spelled := np.flatnonzero((positions >= 0) & ~direct & ~self._has_reader)):
            names = [self._schema.number_names[index] for index in spelled]
            others |= zip(
                spelled.tolist(), self._spelled(chunk, positions[spelled], names), strict=True
            )
        numbers = gather(matrix, np.where(direct, positions, -1), others)
        if self._sentinels:
            values = numbers.data if sparse.issparse(numbers) else numbers
            values[np.isin(values, self._sentinels)] = np.nan
        if len(infinite := np.flatnonzero(count_cells(numbers, np.isinf))):
            column = numbers[:, [infinite[0]]]
            row = np.isinf(column.toarray() if sparse.issparse(column) else column).argmax()
            raise chunk.refuse(
                "bad_number", int(row), positions[infinite[0]], "is not a finite number."
            )
        return numbers

    def _distinct(self, chunk: Chunk, indices: Array) -> tuple[Any, Array]:
        """The columns' distinct cells, null among them, and a row of codes for each column."""
        cells = pa.concat_arrays([chunk.strings(index) for index in indices])
        coded = trimmed(cells, [*self._missing, *MISSING_NUMBER]).dictionary_encode("encode")
        return coded.dictionary, coded.indices.to_numpy().reshape(len(indices), chunk.rows)

    def _first_numbers(self, chunk: Chunk, index: int, name: str) -> Array:
        """The second reading of a category: 3 for `3+`, and a missing value for a word."""
        cells, codes = self._distinct(chunk, np.array([index]))
        source = self._sources[name]
        mark = self._marks(chunk, np.array([index]), [source])[0, 1] or None
        bare = pc.replace_substring_regex(cells.fill_null(""), _AROUND_NUMBER, "")
        first = pc.struct_field(pc.extract_regex(bare, _FIRST_NUMBER), "number").fill_null("")
        numbers = parse_numbers(pc.if_else(parse_numbers(bare).valid, bare, first))
        sizes = MULTIPLIERS if self._schema.format_of(source).multipliers else {"k": 1e3}
        units = numbers.units.fill_null("").to_pylist()
        factors = [sizes.get(split_multiplier(unit)[1], 1) if unit else 1 for unit in units]
        return np.asarray((numbers.values(mark) * factors)[codes[0]])

    def _spelled(self, chunk: Chunk, positions: Array, names: list[str]) -> Array:
        """Number columns that are not plain, one to a row of the result."""
        cells, codes = self._distinct(chunk, positions)
        numbers, absent = parse_numbers(cells.fill_null("")), mask(cells.is_null())[codes]
        units = numbers.units.dictionary_encode("encode")
        unit_of, unit_names = units.indices.to_numpy(), units.dictionary.to_pylist()
        marks = self._marks(chunk, positions, names)
        has_comma = mask(pc.match_substring(cells, ","))[codes]
        assumed = np.where(has_comma, marks[:, 1:], marks[:, :1])
        grouped = np.array([unit in _POINT_CURRENCIES for unit in unit_names])[unit_of][codes]
        assumed[has_comma & grouped & (assumed == "")] = "."
        values = np.where(assumed == ",", numbers.values(",")[codes], numbers.values(".")[codes])
        truths = look_up(cells, TRUE_FALSE)[codes]
        formats = [self._schema.format_of(name) for name in names]
        flags = np.array([each.flags for each in formats])
        worded = flags | (absent | ~np.isnan(truths)).all(axis=1)
        values = np.where(worded[:, None] & np.isnan(values), look_up(cells, FLAGS)[codes], values)
        faults = {
            _NOT_A_NUMBER: np.isnan(values) & ~absent,
            _OTHER_UNIT: np.zeros(codes.shape, bool),
            _EITHER_SCALE: np.zeros(codes.shape, bool),
        }
        if numbers.ambiguous.any():
            unsure = numbers.ambiguous[codes] & np.array([[chunk.is_text(at)] for at in positions])
            faults[_EITHER_MARK] = unsure & (assumed == "")
            if not self._dialect.decimal:
                marked = np.array([each.decimal is not None for each in formats])
                faults[_OTHER_MARK] = unsure & _contradicted(numbers, codes, assumed, marked)
        values[np.isin(values, self._sentinels)] = np.nan
        for index, (name, format) in enumerate(zip(names, formats, strict=True)):
            if format.clock == "m:s":
                values[index, matches(cells, SHORT_CLOCK)[codes[index]]] /= 60
            if numbers.units.null_count < len(cells) or format.percents:
                values[index], faults[_OTHER_UNIT][index], faults[_EITHER_SCALE][index] = (
                    self._in_unit(name, values[index], unit_of[codes[index]], unit_names)
                )
        self._refuse(chunk, positions, "bad_number", faults)
        return values

    def _marks(self, chunk: Chunk, indices: Array, names: list[str]) -> Array:
        """`Dialect.marks` of each column, with "" for None. Typed numbers have a point."""
        marks = [
            self._dialect.marks(name, self._schema) if chunk.is_text(index) else (".", ".")
            for index, name in zip(indices, names, strict=True)
        ]
        return np.array([[mark or "" for mark in pair] for pair in marks], "U1")

    def _in_unit(
        self, name: str, values: Array, codes: Array, units: list[str | None]
    ) -> tuple[Array, Array, Array]:
        """A column in its stored unit, the cells with another, and those of an unclear scale."""
        format = self._schema.format_of(name)
        foreign, is_percent, unclear = np.zeros((3, len(values)), bool)
        for code in np.unique(codes):
            cells, unit = codes == code, units[code] or ""
            if format.multipliers:
                unit, suffix = split_multiplier(unit)
                values[cells] *= MULTIPLIERS.get(suffix, 1)
            foreign[cells], is_percent[cells] = not _fits(unit, name, format), unit == "%"
        if format.fractions:
            values = np.where(is_percent, np.round(values / 100, 14), values)
        elif format.percents:
            values, unclear = self._dialect.percents(values, ~is_percent, format.percents)
        return values, foreign, unclear

    def _dates(self, chunk: Chunk, index: int, name: str) -> Array:
        offset, given = self._schema.format_of(name).utc_offset, chunk.column(index)
        if pa.types.is_temporal(given.type):
            return typed_dates(given) + (offset if getattr(given.type, "tz", None) else 0)
        cells, codes = self._distinct(chunk, np.array([index]))
        dates = parse_dates(cells, self._schema.format_of(name).last_year)
        order = self._dialect.order(name, self._schema)
        values = dates.values(order) + np.where(np.isnan(dates.offsets), 0, offset)
        if (others := ~dates.valid & mask(cells.is_valid())).any():
            mark = self._marks(chunk, np.array([index]), [name])[0, 0]
            numbers = parse_numbers(cells.filter(others)).values(mark or None)
            numbers[~matches(cells.filter(others), _BARE_NUMBER)] = np.nan
            if self._dialect.training:  # A stray 0 or 12 is no day in the year 1900.
                numbers[np.abs(numbers) < 1000] = np.nan
            with np.errstate(invalid="ignore"):
                values[others] = numbered_dates(numbers)
        faults = {
            f"is not a date with the {_FIRST[order or 'dmy']} first.": dates.valid
            & np.isnan(values),
            _NOT_A_DATE: others & np.isnan(values),
            _EITHER_ORDER: dates.ambiguous & (order is None),
        }
        faults = {cause: wrong[codes] for cause, wrong in faults.items()}
        self._refuse(chunk, np.array([index]), "bad_date", faults)
        column: Array = values[codes[0]]
        return column

    def _refuse(self, chunk: Chunk, positions: Array, code: str, faults: dict[str, Array]) -> None:
        """Raise for the first cell of any fault. Each has a row of flags for each column."""
        for cause, wrong in faults.items():
            if wrong.any():
                row, index = np.argwhere(wrong.T)[0]
                raise self._refusal(chunk, row, positions[index], code, cause)

    def _refusal(self, chunk: Chunk, row: int, index: int, code: str, cause: str) -> InputError:
        dialect, cell = self._dialect, trimmed(chunk.strings(index))[row].as_py()
        readings = self._readings(cause, cell, chunk.names[index])
        if cause in (_NOT_A_NUMBER, _NOT_A_DATE) and chunk.lines[row] == 2 and not row:
            readings["The row is part of the header"] = {"header_rows": 2}
        if dialect.predicting:  # Predictions take no other options.
            readings = {d: o for d, o in readings.items() if o.keys() <= {"decimal", "date_order"}}
        cause = cause.format(which="other" if dialect.training else "training")
        error = chunk.refuse(code, row, index, cause, readings)
        if not (dialect.in_memory and readings):
            return error
        [option] = next(iter(readings.values()))
        advice = f"Write it as {_clear_numbers(cell) if option == 'decimal' else 'YYYY-MM-DD'}."
        if chunk.unit:
            advice += f" Or give `{option}` to the model's `reading`, or in the request's query."
        return error.reworded(chunk.refuse(code, row, index, f"{cause} {advice}").message)

    def _readings(self, cause: str, cell: str, name: str) -> dict[str, Any]:
        if cause in (_EITHER_MARK, _OTHER_MARK):
            return _DECIMALS
        if cause == _EITHER_SCALE:
            return {}
        if cause not in (_NOT_A_NUMBER, _NOT_A_DATE, _OTHER_UNIT):
            return date_readings(cell)
        readings: dict[str, Any] = {"Take it as missing": {"missing": [cell[:10_000]]}}
        if self._dialect.training:
            readings["Read the column as a category"] = {"columns": {name: "category"}}
            readings["Leave the column out"] = {"columns": {name: "ignore"}}
        return readings


def _clear_numbers(cell: str) -> str:
    """Both meanings of a cell such as 1,234, each written so that it has no other."""
    meanings = (re.sub(r"([.,])(\d{3})", each, cell, count=1) for each in (r"\2", r"\1\g<2>0"))
    return " or ".join(meanings)


def date_readings(cell: str) -> dict[str, Any]:
    """The options that make a date of this cell, by their descriptions."""
    dates = vars(parse_dates(pa.array([cell])))
    orders = (order for order in _FIRST if not np.isnan(dates[order][0]))
    return {f"{_FIRST[order].title()} first": {"date_order": order} for order in orders}


def category_spellings(schema: Schema) -> dict[str, Spellings]:
    return {
        name: (Codes if format.codes else Spellings)(format.categories)
        for name, format in schema.found.formats.items()
        if format.categories
    }


def _fits(unit: str, name: str, format: ColumnFormat) -> bool:
    """A column with no unit takes a currency, or the unit that its name ends in."""
    if not unit or (unit == "%" and format.fractions):
        return True
    if format.unit:
        return (currency(unit) or unit) == (currency(format.unit) or format.unit)
    return bool(currency(unit) or re.search(rf"(?i)[\s_(\[]{re.escape(unit)}[)\]]?$", name))


def _contradicted(numbers: Numbers, codes: Array, assumed: Array, marked: Array) -> Array:
    """The cells whose column proves the other decimal mark.

    Where it proves none and is not `marked` by training, the other such columns speak for it.
    """
    readings = (numbers.with_comma, numbers.with_point)
    proofs = np.array([(numbers.valid & np.isnan(other))[codes].any(axis=1) for other in readings])
    silent = ~proofs.any(axis=0) & ~marked
    proofs[:, silent] = proofs[:, ~marked].any(axis=1, keepdims=True)
    point, comma = proofs[:, :, None]
    contradicted: Array = ((assumed == ",") & point) | ((assumed == ".") & comma)
    return contradicted


def _has_points(chunk: Chunk, index: int) -> bool:
    return chunk.is_text(index) and bool(
        pc.any(pc.match_substring(chunk.cells[index], ".")).as_py()
    )


def numbers_among(spellings: Sequence[str]) -> list[float]:
    """Spellings of a missing value such as -999."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling))
    return numbers
