"""CSV and TSV.

Arrow reads each piece whose quotes are regular. The `csv` module reads the others, because it
refuses a stray quote, where Arrow would run two rows together.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from labelfront.readers.formats.grid import data_rows
from labelfront.readers.formats.header import SAMPLE_ROWS, find_header, has_known_name
from labelfront.readers.segments import unquoted_line_end
from labelfront.readers.source import Piece, Source
from labelfront.readers.table import Declared
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.names import written_name
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import FLAGS

_DELIMITERS = "\t;|,"
_ONE_COLUMN = "\x1f"
_SAMPLE_BYTES = 2**18
_BYTES_PER_COLUMN = 1024
_QUOTE_HINT = 'If " is an ordinary character in this file, set the option `quoting` to false.'

csv.field_size_limit(2**31 - 1)  # The limit on a record's length holds instead.


class Delimited:
    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._source, self._context = source, source.context
        options = self._context.options
        self._quoting = (
            self._context.trained.quoting if options.quoting is None else options.quoting
        )
        self._start = 1 + (options.skip_rows or 0)
        lines = self._sample()
        self._delimiter = options.delimiter or self._find_delimiter(lines)
        if lines and re.fullmatch(r'"?sep=.?"?\W*', lines[0]):
            self._start, lines = self._start + 1, lines[1:]
        rows = self._sample_rows(lines, self._delimiter)
        if not rows:
            raise InputError("empty_file", "The file is empty: none of its rows has a value.")
        header = find_header([row for _, _, row in rows], self._context)
        first, last, _ = rows[max(0, header.start - 1)]
        self._start += last if header.start else first
        self._names = header.names
        self._fewest_cells = self._find_fewest_cells([row for _, _, row in rows[header.start :]])
        self._context.found.delimiter = self._delimiter
        wide = min(len(self._names) * _BYTES_PER_COLUMN, 2**25)
        source.piece_bytes = max(source.piece_bytes, wide)

    def chunks(self) -> Iterator[Chunk]:
        return data_rows(self._chunks(), self._context, ends_file=self._source.ends_file)

    def _pieces(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            _, rest = piece.split(self._start - piece.line)
            if rest.data:
                yield rest

    def _sample(self) -> list[str]:
        lines: list[str] = []
        size = 0
        pieces = self._pieces(self._source.first_pieces())
        for line in chain.from_iterable(piece.lines() for piece in pieces):
            if (
                len(line) > max(4 * _SAMPLE_BYTES, 16 * size) and size
            ):  # one huge cell shows nothing
                break
            lines.append(line + "\n")
            size += len(line) + 1
            if size > self._context.limits.line_bytes or (size > _SAMPLE_BYTES and len(lines) > 8):
                break
        return lines

    def _reader(self, lines: list[str], delimiter: str, *, strict: bool) -> Any:
        return csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_NONE if self._quoting is False else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=strict,
        )

    def _sample_rows(self, lines: list[str], delimiter: str) -> list[tuple[int, int, list[str]]]:
        """The first rows that have a value, each with the span of its lines."""
        rows = []
        if self._lines_are_rows(delimiter) and _same_width(lines[:SAMPLE_ROWS], delimiter):
            for index, line in enumerate(lines[:SAMPLE_ROWS]):
                cells = line[:-1].split(delimiter)
                if '"' in line:
                    cells = _unquoted(pa.array(cells)).to_pylist()
                rows.append((index, index + 1, cells))
        else:
            reader, start = self._reader(lines, delimiter, strict=False), 0
            with suppress(csv.Error):
                for row in islice(reader, 10 * SAMPLE_ROWS):
                    rows.append((start, reader.line_num, row))
                    start = reader.line_num
        return [row for row in rows if "".join(row[2]).strip()][:SAMPLE_ROWS]

    def _lines_are_rows(self, delimiter: str) -> bool:
        """Much TSV is written with no quoting. There, no quote joins lines that are whole rows."""
        return delimiter == "\t" and self._quoting is None

    def _find_delimiter(self, lines: list[str]) -> str:
        """The one that gives a known header, and else the most rows of one width."""
        if lines and (told := re.fullmatch(r'"?sep=([\t -~])"?\W*', lines[0])):
            return told[1]
        if lines and re.fullmatch(r'"[^"]+"( "[^"]+")+\n', lines[0]):  # as R's `write.table` does
            return " "
        like = self._context.like
        trained = like and like.found.delimiter
        if not re.search(r'[^\s,;|"]', "".join(lines)):
            return ","
        # Splitting the rows of an endless table would take long before it is refused.
        bare = re.sub('"[^"]*"', "", next(filter(str.strip, lines)))
        self._context.check_columns(max(map(bare.count, _DELIMITERS)) + 1)
        scores = {}
        for delimiter in dict.fromkeys((trained or "") + _DELIMITERS + _ONE_COLUMN):
            if delimiter != _ONE_COLUMN and not any(delimiter in line for line in lines):
                continue
            rows = [row for _, _, row in self._sample_rows(lines, delimiter)]
            width, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
            top = [row for row in rows[:30] if len(row) > 1 or delimiter == _ONE_COLUMN]
            top = top[:1] if delimiter == _ONE_COLUMN else top
            known = any(has_known_name(row, self._context) for row in top)
            if delimiter == _ONE_COLUMN:
                scores[delimiter] = (known, 0.0, False)
            else:
                headed = bool(rows) and len(rows[0]) > 1
                scores[delimiter] = (known, count / len(rows) if width > 1 else 0.0, headed)
        best = max(scores, key=scores.__getitem__)
        if like and like.found.names and trained and not scores[best][0]:
            return trained
        return best if any(scores[best]) else _ONE_COLUMN

    def _find_fewest_cells(self, rows: list[list[str]]) -> int:
        """A row may end after its last tag, where tags stand one to a cell in the last columns."""
        context, width = self._context, len(self._names)
        given = context.options.short_rows
        if (given := context.trained.short_rows if given is None else given) is not None:
            return 1 if given else width
        first = width
        while first > 1 and context.is_label(written_name(self._names[first - 1])):
            first -= 1
        cells = {cell.strip().lower() for row in rows for cell in row[first:]}
        # Where the cells say yes or no, a row that lacks one has been cut off.
        return first if width - first > 1 and not cells <= {"", *FLAGS} else width

    def _chunks(self) -> Iterator[Chunk]:
        rest = Piece(b"", 0)
        for given in chain(self._pieces(self._source.pieces()), [None]):
            piece = rest
            if given:
                piece = Piece(rest.data + given.data, rest.line if rest.data else given.line)
            chunk, rest = self._read(piece, final=given is None)
            self._source.check_length(len(rest.data))
            if chunk:
                yield chunk

    def _read(self, piece: Piece, *, final: bool) -> tuple[Chunk | None, Piece]:
        """The piece's whole rows, and the rest of it."""
        data = piece.data.rstrip(b"\n")
        if not final and self._lines_are_rows(self._delimiter):
            last = data.rfind(b"\n") + 1
            data = data[:last].rstrip(b"\n") if data.count(b'"', last) % 2 else data
        elif not final and self._quoting is not False:
            data = piece.data[: unquoted_line_end(piece.data)].rstrip(b"\n")
        if not data:
            return None, piece if piece.data.strip(b"\n") else Piece(b"", 0)
        if chunk := self._read_lines(data, piece.line):
            return chunk, Piece(piece.data[len(data) + 1 :], piece.line + data.count(b"\n") + 1)
        return self._read_records(piece, final=final)

    def _read_lines(self, data: bytes, line: int) -> Chunk | None:
        """None unless it is plain where each row ends."""
        quoted = self._quoting is not False and b'"' in data
        literal = self._lines_are_rows(self._delimiter)
        text = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(text == ord("\n"))
        quotes = _regular_quotes(text, self._delimiter) if quoted else None
        within = np.searchsorted([] if quotes is None else quotes, ends) % 2 == 1
        regular = quotes is not None and not (literal and within.any())
        if quoted and not regular and not literal:
            return None
        names = [str(index) for index in range(len(self._names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data + b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 2, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char='"' if regular else False,
                    newlines_in_values=bool(regular and within.any()),
                    ignore_empty_lines=len(names) > 1,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        starts_row = np.append(True, ~(within & regular))
        if len(names) > 1:
            starts_row &= np.diff(ends, prepend=-1, append=len(data)) > 1
        lines = np.flatnonzero(starts_row)
        columns = [column.combine_chunks() for column in table.columns]
        if quoted and not regular:
            columns = [_unquoted(column) for column in columns]
        return Chunk(self._names, line + lines, dict(enumerate(columns)))

    def _read_records(self, piece: Piece, *, final: bool) -> tuple[Chunk | None, Piece]:
        text = [line + "\n" for line in piece.lines()]
        reader = self._reader(text, self._delimiter, strict=True)
        rows, lines, done, width = [], [], 0, len(self._names)
        filled = piece.data.rstrip(b"\n").count(b"\n")
        try:
            for row in reader:
                if width == 1 and not row and done < filled:
                    row.append("")
                blank = not "".join(row).strip()
                if "".join(row[width:]).strip() or (len(row) < self._fewest_cells and not blank):
                    raise self._ragged(len(row), piece.line + done, done + 1 == len(text))
                if len(row) >= width or not blank:
                    rows.append(row[:width] + [""] * (width - len(row)))
                    lines.append(piece.line + done)
                done = reader.line_num
        except csv.Error as error:
            unclosed = "end of data" in str(error)
            if final or not unclosed:
                cause = "is never closed: the file may be truncated" if unclosed else "is misplaced"
                message = f"A quote in the row at line {piece.line + done} {cause}. {_QUOTE_HINT}"
                raise InputError("bad_row", message) from None
        rest = Piece("".join(text[done:]).encode(), piece.line + done)
        columns = (pa.array(cells, pa.string()) for cells in zip(*rows, strict=True))
        return Chunk(self._names, np.array(lines), dict(enumerate(columns))) if rows else None, rest

    def _ragged(self, cells: int, line: int, last: bool) -> InputError:
        width = len(self._names)
        fault = f"Line {line} has {cells} cells, not {width}."
        if cells > width:
            cause = f"A cell that holds {self._delimiter!r} must be in quotes."
            return InputError("bad_row", f"{fault} {cause}")
        cause = "The file may be truncated." if last else "A cell or a quote may be missing."
        readings = {"Rows leave off their last, empty cells": {"short_rows": True}}
        return ambiguous("bad_row", f"{fault} {cause}", readings)


def _same_width(lines: list[str], delimiter: str) -> bool:
    return len({line.count(delimiter) for line in lines if line.strip()}) == 1


def _regular_quotes(text: Array, delimiter: str) -> Array | None:
    """The quotes' positions, if they only ever enclose whole cells, or are doubled within one."""
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([quotes[0::2] - 1, quotes[1::2] + 1])
    beside = text[outside[(outside >= 0) & (outside < len(text))]]
    regular = len(quotes) % 2 == 0 and np.isin(beside, list(f'{delimiter}\n"'.encode())).all()
    return quotes if regular else None


def _unquoted(cells: Any) -> Any:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, r'^"([^"]|"")*"$'), inner, cells)
