"""xlsx, through calamine."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from labelfront.readers.formats.grid import data_rows
from labelfront.readers.formats.header import SAMPLE_ROWS, find_header, has_known_name
from labelfront.readers.formats.workbook_size import check_size
from labelfront.readers.source import PIECE_BYTES, Source, refusing_damage
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.matrices import rows_per_chunk
from labelfront_runtime.rows.records import column_of, spelled


def recognises(source: Source) -> bool:
    return "xl/workbook.xml" in source.members


def lines_of(source: Source) -> list[str]:
    """The first sheet's rows, as lines with tabs."""
    with _opened(source) as book:
        rows = map(_texts, _filled_rows(book.get_sheet_by_index(0, load_merged_cells=True), 0))
        return ["\t".join(row).rstrip() for row in rows]


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with source.seekable() as file, refusing_damage("workbook", CalamineError, ExpatError):
        check_size(file, source.context.limits)
        file.seek(0)
        yield CalamineWorkbook.from_filelike(file)


class Workbook:
    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._context = source.context
        with _opened(source) as book:
            self._sheet = self._choose(book)
        rows = self._sample(self._sheet)
        if not rows:
            raise InputError("empty_file", f"The sheet {shown(self._sheet.name)} is empty.")
        header = find_header(list(rows.values()), self._context)
        self._names = header.names
        self._start = list(rows)[header.start - 1] + 1 if header.start else next(iter(rows))

    def chunks(self) -> Iterator[Chunk]:
        context = self._context
        rows: Iterator[list[Any]] = islice(_rows(self._sheet), self._start, None)
        fills = context.options.fill_merged and context.trained.fill_merged
        if fills and _merged(self._sheet, self._start):
            message = "A cell merged over several rows counts for each."
            context.warn("merged_cells", f"{message} The option `fill_merged` turns that off.")
            rows = _filled_rows(self._sheet, self._start)
        return data_rows(self._chunks(rows), context)

    def _chunks(self, rows: Iterator[list[Any]]) -> Iterator[Chunk]:
        start = self._start + 1
        while batch := _batch(rows, rows_per_chunk(len(self._names))):
            columns = map(column_of, zip(*batch, strict=True))
            lines = start + np.arange(len(batch))
            yield Chunk(self._names, lines, dict(enumerate(columns)), unit="Row")
            start += len(batch)

    def _sample(self, sheet: Any) -> dict[int, list[str]]:
        """The first rows that have a value, by their index."""
        rows = islice(enumerate(_rows(sheet)), self._context.options.skip_rows, None)
        texts = ((at, _texts(row)) for at, row in rows)
        return dict(islice(((at, row) for at, row in texts if "".join(row).strip()), SAMPLE_ROWS))

    def _choose(self, book: Any) -> Any:
        """The sheet that the option names, or else the first with the most known columns."""
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = self._context.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            message = f"The workbook has no sheet {shown(wanted)}, only {listed(book.sheet_names)}."
            raise InputError("unknown_sheet", message)
        load = partial(book.get_sheet_by_name, load_merged_cells=True)
        if (wanted := wanted or self._context.trained.sheet) in book.sheet_names:
            return load(wanted)
        if not names:
            raise InputError("empty_file", "The workbook is empty: it has no visible sheet.")
        sheet = max(map(load, names), key=self._promise)
        if len(names) > 1:
            self._context.warn(
                "sheet",
                f"Of the sheets {listed(names)}, only {shown(sheet.name)} was read. "
                "The option `sheet` chooses another.",
            )
        return sheet

    def _promise(self, sheet: Any) -> tuple[int, int]:
        rows = [[cell for cell in row if cell] for row in self._sample(sheet).values()]
        known = max((len(row) for row in rows if has_known_name(row, self._context)), default=0)
        return known, 0 if known else sheet.height * sheet.width


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Rows from the sheet's first. An error such as #DIV/0! is its text, never an empty cell."""
    if sheet.height:
        for row in sheet.iter_rows(preserve_errors=True, empty_as_none=True):
            yield [cell.value if type(cell) is CellError else cell for cell in row]


def _merged(sheet: Any, first: int) -> dict[tuple[int, int], int]:
    """For each cell from row `first` on that is merged downward, the last row that it covers."""
    return {top: end[0] for top, end in sheet.merged_cell_ranges if first <= top[0] < end[0]}


def _filled_rows(sheet: Any, first: int) -> Iterator[list[Any]]:
    """Rows from `first` on. A merged cell's value is stored in its top row alone."""
    merged = _merged(sheet, first)
    covering: dict[int, tuple[Any, int]] = {}
    for index, row in islice(enumerate(_rows(sheet)), first, None):
        if merged and row.count(None) < len(row):  # An empty row only makes the one above taller.
            for column, cell in enumerate(row):
                if last := merged.get((index, sheet.start[1] + column)):
                    covering[column] = cell, last
                elif column in covering and index <= covering[column][1]:
                    row[column] = covering[column][0]
        yield row


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else spelled(cell) for cell in row]


def _batch(rows: Iterator[list[Any]], most: int) -> list[list[Any]]:
    """The next rows, and fewer of them where their texts are long."""
    batch, size = [], 0
    for row in islice(rows, most):
        batch.append(row)
        if (size := size + sum([len(cell) for cell in row if type(cell) is str])) > PIECE_BYTES:
            break
    return batch
