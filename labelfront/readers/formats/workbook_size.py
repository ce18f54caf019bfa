"""How much memory a workbook would take, found before it is loaded."""

import re
import zipfile
from array import array
from typing import IO, Any
from xml.parsers import expat

from labelfront.cancel import checkpoint
from labelfront.readers.source import PIECE_BYTES
from labelfront_runtime.messages import past_limit

_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Za-z]+)(\d{1,12})["'][^>]*(?<!/)>""")
_BYTES_PER_CELL = 32


def check_size(file: IO[bytes], limit: int) -> None:
    """Calamine holds the whole rectangle that a sheet's cells span, however few they are, and a
    copy of a shared string for each cell that has it."""
    archive = zipfile.ZipFile(file)
    size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise past_limit(f"Unpacked, the workbook has {size:,} bytes", "workbook_bytes", limit)
    strings = _Strings()
    for name in archive.namelist():
        if re.search(r"(?i)sharedstrings[^/]*\.xml$", name):
            _parse(archive.open(name), strings)
    longest = max(strings.lengths, default=0)
    for name in archive.namelist():
        rows, columns, values = _extent(archive.open(name))
        if values * longest > limit:
            _parse(archive.open(name), uses := _Uses(strings.lengths))
            if uses.size > limit:
                raise past_limit(
                    f"A sheet has {uses.size:,} bytes of text", "workbook_bytes", limit
                )
        if rows * columns * _BYTES_PER_CELL > limit:
            what = f"A sheet spans {rows:,} rows and {columns:,} columns, at 32 bytes a cell"
            raise past_limit(what, "workbook_bytes", limit)


def _extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """The rows and columns that the cells span, and about how many have a value."""
    rows, columns, values, tail = 0, 0, 0, b""
    while data := xml.read(PIECE_BYTES // 8):
        checkpoint()
        values += data.count(b"</v>") + data.count(b":v>")
        if cells := _CELL.findall(tail + data):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            columns = max(columns, *map(_column_number, set(letters)))
        tail = data[-256:]
    return rows, columns, values


def _column_number(letters: bytes) -> int:
    return sum(int(letter & 31) * 26**power for power, letter in enumerate(letters[:8][::-1]))


def _parse(xml: IO[bytes], handlers: Any) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda name, fields: handlers.start(
        name.rpartition(":")[2], fields
    )
    parser.CharacterDataHandler = handlers.text
    parser.EntityDeclHandler = _refuse_entity
    while data := xml.read(PIECE_BYTES // 8):
        checkpoint()
        parser.Parse(data)


def _refuse_entity(*declaration: Any) -> None:
    raise expat.ExpatError("it declares an entity")


class _Strings:
    """The lengths of the shared strings."""

    def __init__(self) -> None:
        self.lengths = array("q")

    def start(self, name: str, fields: dict[str, str]) -> None:
        if name == "si":
            self.lengths.append(0)

    def text(self, text: str) -> None:
        if self.lengths:
            self.lengths[-1] += len(text.encode())


class _Uses:
    """The bytes of the shared strings, counted for each cell that has one."""

    def __init__(self, lengths: Any) -> None:
        self.size = 0
        self._lengths, self._shared = lengths, False

    def start(self, name: str, fields: dict[str, str]) -> None:
        if name == "c":
            self._shared = fields.get("t") == "s"

    def text(self, text: str) -> None:
        if self._shared and (index := text.strip()[-12:]).isdecimal():
            self.size += sum(self._lengths[int(index) : int(index) + 1])
