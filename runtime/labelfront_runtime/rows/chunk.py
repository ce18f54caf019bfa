"""Rows of a table as its format gives them, before any column has a kind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import shown
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import as_strings

Indices = dict[str, int]


class Reading(Protocol):
    """What is asked while nested values become columns."""

    def is_label(self, name: str) -> bool: ...

    def check_columns(self, count: int) -> None: ...

    def warn(self, code: str, message: str) -> None: ...


@dataclass
class Chunk:
    """`cells` has Arrow arrays by column index. The other columns are numbers, in `matrix`.

    `matrix` is a `csr_array` as wide as the table. `lines` has each row's position in the file,
    counted in `unit`s. A row that was given by itself has no unit.
    """

    names: list[str]
    lines: Array
    cells: dict[int, Any]
    matrix: Any = None
    unit: str = "Line"
    null_is_unknown: bool = False  # as in ARFF, where an empty cell is something else
    weights: Array | None = None  # where the format has them beside the columns
    part: str = ""  # the file's name within a folder or an archive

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
        for index, cells in self.cells.items():
            numbers = plain_numbers(cells)
            mask[index] = numbers is not None
            if numbers is not None:
                matrix[:, index] = numbers
        return matrix, mask

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def numbers(self, index: int) -> Array:
        """One plain column."""
        matrix = self.plain[0]
        column: Array = (
            self._by_column[:, [index]].toarray()[:, 0]
            if sparse.issparse(matrix)
            else matrix[:, index]
        )
        return column

    def column(self, index: int) -> Any:
        if index in self.cells:
            return self.cells[index]
        return pa.array(self.numbers(index), from_pandas=True)

    def strings(self, index: int) -> Any:
        return as_strings(self.column(index))

    def is_text(self, index: int) -> bool:
        """Whether the file gave this column as text, not as typed values."""
        return index in self.cells and self.cells[index].type == pa.string()

    def where(self, row: int, index: int) -> str:
        name = shown(self.names[index])
        return f"{self.unit} {self.lines[row]}, column {name}" if self.unit else f"Column {name}"

    def refuse(
        self, code: str, row: int, index: int, cause: str, readings: dict[str, Any] | None = None
    ) -> InputError:
        """The error for one cell. `cause` continues a sentence that starts with the value."""
        value = self.strings(index)[int(row)].as_py()
        return ambiguous(code, f"{self.where(row, index)}: {shown(value)} {cause}", readings or {})

    def without(self, dropped: Array) -> "Chunk":
        if not dropped.any():
            return self
        kept = pa.array(~dropped)
        cells = {index: cells.filter(kept) for index, cells in self.cells.items()}
        return Chunk(self.names, self.lines[~dropped], cells, unit=self.unit)


def gather(matrix: Any, positions: Array, others: dict[int, Array]) -> Any:
    """These columns of a matrix. Where a position is -1, `others` has the column."""
    if not sparse.issparse(matrix):
        result = (
            matrix[:, positions] if matrix.shape[1] else np.zeros((len(matrix), len(positions)))
        )
        for index, column in others.items():
            result[:, index] = column
        return result
    if others:
        positions = positions.copy()
        positions[list(others)] = matrix.shape[1] + np.arange(len(others))
        extra = [sparse.csc_array(column[:, None]) for column in others.values()]
        matrix = sparse.hstack([matrix.tocsc(), *extra], format="csr")
    return matrix[:, positions]


def count_cells(matrix: Any, test: Any) -> Array:
    """How many cells of each column pass a test that zero fails."""
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[test(matrix.data)], minlength=matrix.shape[1])
    counts: Array = test(matrix).sum(axis=0)
    return counts
