"""xlsx, through calamine."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from labelfront.readers.formats.grid import SAMPLE_ROWS, data_rows, find_header, has_known_name
from labelfront.readers.source import DAMAGE, PIECE_BYTES, Source, damaged
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, past_limit, shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.matrices import rows_per_chunk
from labelfront_runtime.rows.records import column_of, spelled

_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Za-z]+)(\d{1,12})["'][^>]*(?<!/)>""")
_BYTES_PER_CELL = 32


class Workbook:
    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._context = source.context
        with source.seekable() as file:
            try:
                _check_size(file, self._context.limits.workbook_bytes)
                file.seek(0)
                self._sheet = self._choose(CalamineWorkbook.from_filelike(file))
            except (*DAMAGE, CalamineError) as error:
                raise damaged("workbook", error) from None
        rows = self._sample(self._sheet)
        if not rows:
            raise InputError("empty_file", f"The sheet {shown(self._sheet.name)} is empty.")
        header = find_header(list(rows.values()), self._context)
        self._names = header.names
        self._start = list(rows)[header.start - 1] + 1 if header.start else next(iter(rows))

    def chunks(self) -> Iterator[Chunk]:
        return data_rows(self._chunks(), self._context)

    def _chunks(self) -> Iterator[Chunk]:
        rows, start = islice(_rows(self._sheet), self._start, None), self._start + 1
        while batch := list(islice(rows, rows_per_chunk(len(self._names)))):
            columns = map(column_of, zip(*batch, strict=True))
            lines = start + np.arange(len(batch))
            yield Chunk(self._names, lines, dict(enumerate(columns)), unit="Row")
            start += len(batch)

    def _sample(self, sheet: Any) -> dict[int, list[str]]:
        """The first rows that have a value, by their place."""
        rows = islice(enumerate(_rows(sheet)), self._context.options.skip_rows, None)
        texts = ((at, ["" if cell is None else spelled(cell) for cell in row]) for at, row in rows)
        return dict(islice(((at, row) for at, row in texts if "".join(row).strip()), SAMPLE_ROWS))

    def _choose(self, book: Any) -> Any:
        """The sheet that the option names, or else the first with the most known columns."""
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = self._context.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            message = f"The workbook has no sheet {shown(wanted)}, only {listed(book.sheet_names)}."
            raise InputError("unknown_sheet", message)
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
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


def _check_size(file: IO[bytes], limit: int) -> None:
    """Calamine holds the whole rectangle that a sheet's cells span, however few they are."""
    archive = zipfile.ZipFile(file)
    size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise past_limit(f"Unpacked, the workbook has {size:,} bytes", "workbook_bytes", limit)
    for name in archive.namelist():
        rows, columns = _extent(archive.open(name))
        if rows * columns * _BYTES_PER_CELL > limit:
            what = f"A sheet spans {rows:,} rows and {columns:,} columns, at 32 bytes a cell"
            raise past_limit(what, "workbook_bytes", limit)


def _extent(xml: IO[bytes]) -> tuple[int, int]:
    rows, columns, tail = 0, 0, b""
    while data := xml.read(PIECE_BYTES // 8):
        if cells := _CELL.findall(tail + data):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            columns = max(columns, *map(_column_number, set(letters)))
        tail = data[-256:]
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum(int(letter & 31) * 26**power for power, letter in enumerate(letters[:8][::-1]))
