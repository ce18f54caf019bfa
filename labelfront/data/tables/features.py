"""A chunk's feature and id columns as a block, by the kinds that a schema gives them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.arrays import Array
from labelfront.data.block import RawBlock
from labelfront.data.chunk import Chunk
from labelfront.data.schema import Schema
from labelfront.data.tables.spelling import Spelling
from labelfront.data.tables.survey import count_cells
from labelfront.data.values.dates import numbered_dates, parse_dates, typed_dates
from labelfront.data.values.numbers import parse_numbers
from labelfront.data.values.words import (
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
        others = {
            index: self._column(chunk, int(places[index]), index)
            for index in np.flatnonzero(~direct).tolist()
        }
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

    def _column(self, chunk: Chunk, place: int, index: int) -> Array:
        if place < 0:
            return np.full(chunk.rows, np.nan)
        name, cells = self._schema.number_names[index], chunk.column(place)
        if self._is_date[index] and pa.types.is_temporal(cells.type):
            return typed_dates(cells)
        cells = trimmed(chunk.strings(place), [*self._missing, *MISSING_NUMBER])
        coded = cells.dictionary_encode()
        read = self._dates if self._is_date[index] else self._spelled_numbers
        values, faults = read(coded.dictionary, name)
        codes = coded.indices.fill_null(len(values)).to_numpy()
        for cause, wrong in faults.items():
            if wrong.any():
                code = "bad_date" if self._is_date[index] else "bad_number"
                raise chunk.refuse(code, int(np.append(wrong, False)[codes].argmax()), place, cause)
        column: Array = np.append(values, np.nan)[codes]
        return column

    def _spelled_numbers(self, cells: Any, name: str) -> tuple[Array, dict[str, Array]]:
        flags = look_up(cells, FLAGS) if name in self._flags else np.full(len(cells), np.nan)
        if not np.isnan(truths := look_up(cells, TRUE_FALSE)).any():
            return truths, {}
        numbers, decimal = parse_numbers(cells), self._spelling.decimal(name)
        unit = self._schema.found.units.get(name, "")
        other_unit = mask(pc.not_equal(numbers.units, unit))
        return np.where(np.isnan(flags), numbers.values(decimal), flags), {
            f"is not a number, as the column's other values are. {_OTHER_KIND}": ~numbers.valid
            & np.isnan(flags),
            f"has a unit that the column's other values do not. {_OTHER_KIND}": other_unit,
            "is ambiguous: its mark may be for decimals or for thousands. Set the option `decimal` "
            'to "." or ",".': numbers.ambiguous & (decimal is None),
        }

    def _dates(self, cells: Any, name: str) -> tuple[Array, dict[str, Array]]:
        dates, order = parse_dates(cells), self._spelling.order(name)
        values = dates.values(order)
        if not dates.valid.all():
            numbers = parse_numbers(cells.filter(~dates.valid)).values(self._spelling.decimal(name))
            with np.errstate(invalid="ignore"):
                values[~dates.valid] = numbered_dates(numbers)
        first = "day" if order == "dmy" else "month"
        return values, {
            f"is not a date with the {first} first, as the others are.": dates.valid
            & np.isnan(values),
            f"is not a date, as the column's other values are. {_OTHER_KIND}": np.isnan(values),
            "is ambiguous: the day or the month may be first. Set the option `date_order` to "
            '"dmy" or "mdy".': dates.ambiguous & (order is None),
        }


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
