"""How much memory a workbook would take, found before it is loaded."""

import re
import zipfile
from array import array
from collections.abc import Iterator, Sequence
from typing import IO, Any
from xml.parsers import expat

from labelfront.cancel import checkpoint
from labelfront.readers.options import Limits
from labelfront.readers.source import PIECE_BYTES

_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Za-z]+)(\d{1,12})["'][^>]*(?<!/)>""")
_BYTES_PER_CELL = 32


def check_size(file: IO[bytes], limits: Limits) -> None:
    """Calamine holds the whole rectangle that a sheet's cells span, however few they are, and a
    copy of a shared string for each cell that has it."""
    archive = zipfile.ZipFile(file)
    size = sum(member.file_size for member in archive.infolist())
    limits.check("workbook_bytes", size, f"Unpacked, the workbook has {size:,} bytes")
    lengths = array("q")  # of the shared strings
    for name in archive.namelist():
        if re.search(r"(?i)sharedstrings[^/]*\.xml$", name):
            for index, _, text in _texts(archive.open(name), "si"):
                lengths.extend([0] * (index + 1 - len(lengths)))
                lengths[index] += len(text.encode())
    longest = max(lengths, default=0)
    for name in archive.namelist():
        rows, columns, values = _extent(archive.open(name))
        if values * longest > limits.workbook_bytes:
            size = _shared_bytes(archive.open(name), lengths)
            limits.check("workbook_bytes", size, f"A sheet has {size:,} bytes of text")
        what = f"A sheet spans {rows:,} rows and {columns:,} columns, at 32 bytes a cell"
        limits.check("workbook_bytes", rows * columns * _BYTES_PER_CELL, what)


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


def _shared_bytes(xml: IO[bytes], lengths: Sequence[int]) -> int:
    """The bytes of the shared strings, counted for each cell that has one."""
    shared = (text.strip()[-12:] for _, fields, text in _texts(xml, "c") if fields.get("t") == "s")
    indices = map(int, filter(str.isdecimal, shared))
    return sum(lengths[index] for index in indices if index < len(lengths))


def _texts(xml: IO[bytes], tag: str) -> Iterator[tuple[int, dict[str, str], str]]:
    """Each piece of text, with the index and the attributes of the last `tag` before it."""
    events: list[Any] = []
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda name, fields: events.append(
        fields if name.rpartition(":")[2] == tag else None
    )
    parser.CharacterDataHandler = events.append
    parser.EntityDeclHandler = _refuse_entity
    index, fields = -1, {}
    while data := xml.read(PIECE_BYTES // 8):
        checkpoint()
        parser.Parse(data)
        for event in events:
            if isinstance(event, dict):
                index, fields = index + 1, event
            elif event and index >= 0:
                yield index, fields, event
        events.clear()


def _refuse_entity(*declaration: Any) -> None:
    raise expat.ExpatError("it declares an entity")
