"""Rows of a table as its format gives them, before any column has a kind."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.schema import Kind
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import as_strings


@dataclass
class Chunk:
    """`cells` has Arrow arrays by column place. The other columns are numbers, in `matrix`.

    `matrix` is a `csr_array` as wide as the table. `lines` has each row's place in the file,
    counted in `unit`s.
    """

    names: list[str]
    lines: Array
    cells: dict[int, Any]
    matrix: Any = None
    unit: str = "Line"

    @property
    def rows(self) -> int:
        return len(self.lines)

    @cached_property
    def plain(self) -> tuple[Any, Array]:
        """A matrix with every column that is plainly numbers, and a mask of these columns.

        Wide tables are mostly such columns, so they are handled together from here on.
        """
        mask = np.ones(len(self.names), bool)
        if self.matrix is not None:
            mask[list(self.cells)] = False
            return self.matrix, mask
        matrix = np.zeros((self.rows, len(self.names)), order="F")
        for place, cells in self.cells.items():
            numbers = plain_numbers(cells)
            mask[place] = numbers is not None
            if numbers is not None:
                matrix[:, place] = numbers
        return matrix, mask

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def numbers(self, place: int) -> Array:
        """One plain column."""
        matrix = self.plain[0]
        column: Array = (
            self._by_column[:, [place]].toarray()[:, 0]
            if sparse.issparse(matrix)
            else matrix[:, place]
        )
        return column

    def column(self, place: int) -> Any:
        if place in self.cells:
            return self.cells[place]
        return pa.array(self.numbers(place), from_pandas=True)

    def strings(self, place: int) -> Any:
        return as_strings(self.column(place))

    def is_text(self, place: int) -> bool:
        """Whether the file gave this column as text, not as typed values."""
        return place in self.cells and self.cells[place].type == pa.string()

    def where(self, row: int, place: int) -> str:
        return f"{self.unit} {self.lines[row]}, column {shown(self.names[place])}"

    def refuse(self, code: str, row: int, place: int, cause: str) -> InputError:
        """The error for one cell. `cause` continues a sentence that starts with the value."""
        value = self.strings(place)[int(row)].as_py()
        return InputError(code, f"{self.where(row, place)}: {shown(value)} {cause}")

    def without(self, dropped: Array) -> "Chunk":
        if not dropped.any():
            return self
        kept = pa.array(~dropped)
        cells = {place: cells.filter(kept) for place, cells in self.cells.items()}
        return Chunk(self.names, self.lines[~dropped], cells, unit=self.unit)


@dataclass
class Declared:
    """What a file's header says beyond its columns' names. `flags` are worded as yes and no."""

    kinds: dict[str, Kind] = field(default_factory=dict)
    labels: Sequence[str] = ()
    flags: Collection[str] = ()


class Table(Protocol):
    """A file with named columns, which can be read any number of times."""

    declared: Declared

    def chunks(self) -> Iterator[Chunk]:
        """Chunks of at least one row."""
