"""A dataset's files in segments of like size, which can be read side by side.

Segments follow from the files alone, so a dataset is the same however many workers read it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from labelfront.checksums import with_checksum
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.files import Part
from labelfront.readers.source import Section, Source, naming_part

T = TypeVar("T")

SEGMENT_BYTES = 8 * 2**20
_LINES_BACK = 10_000

# Where the last whole record of these lines ends, or 0.
RecordEnd = Callable[[bytes], int]


@dataclass(frozen=True)
class Portion:
    """A part, or a section of it. It is part `index` of `count`."""

    part: Part
    index: int
    count: int
    section: Section | None = None

    def source(self, context: Context) -> Source:
        return Source(self.part.file, context, self.section, self.part.schema)


Segment = Sequence[Portion]


def read_each(
    segment: Segment, context: Context, read: Callable[[Source], Iterable[T]]
) -> Iterator[tuple[str, T]]:
    """What `read` gives for each portion that is not empty, each with its part's name."""
    for portion in segment:
        with naming_part(portion.index, portion.count):
            if (source := portion.source(context)).has_format():
                yield from ((portion.part.name, each) for each in read(source))


def whole(parts: Sequence[Part]) -> list[Portion]:
    return [Portion(part, index, len(parts)) for index, part in enumerate(parts)]


def worth_cutting(parts: Sequence[Part]) -> list[Portion]:
    """A small file may be a large one, compressed."""
    return [p for p in whole(parts) if p.count == 1 or 4 * p.part.file.size >= SEGMENT_BYTES]


def segments_of(parts: Sequence[Part], sections: Mapping[int, list[Section]]) -> list[Segment]:
    """Each section of the parts that were cut, and runs of the other parts."""
    segments: list[list[Portion]] = []
    room = 0
    for portion in whole(parts):
        if cut := sections.get(portion.index):
            segments += [[Portion(portion.part, portion.index, portion.count, s)] for s in cut]
            room = 0
            continue
        if room <= 0:
            segments.append([])
            room = SEGMENT_BYTES
        segments[-1].append(portion)
        room -= portion.part.file.size
    return list(segments)


def text_sections(source: Source, scratch: Store, name: str, *, end: RecordEnd) -> list[Section]:
    """Sections of whole records, or none. A compressed file's are kept in `scratch`, unpacked once.

    A wrong guess at a record's end leaves that record unfinished, which its reader notices.
    """
    if not "a\n".encode(source.encoding).endswith(b"a\n"):
        return []
    sections: list[Section] = []
    start, line, is_packed = 0, 1, source.is_packed
    for data, last in _records(source, end):
        if last and not sections:
            break
        copy = (scratch, f"{name}-{len(sections)}.lz4") if is_packed else None
        if copy:
            scratch.write(copy[1], with_checksum(pa.compress(data, "lz4")))
        sections.append(Section(start, start + len(data), line, last, copy))
        start, line = start + len(data), line + data.count(b"\n")
        if b"\r" in data:
            line += data.count(b"\r") - data.count(b"\r\n")
    return sections if sections and sections[-1].last else []


def _records(source: Source, end: RecordEnd) -> Iterator[tuple[bytes, bool]]:
    """Runs of whole records, and whether each is the last. It gives up where it finds no end."""
    held = b""
    for data in source.unpacked(SEGMENT_BYTES):
        if held and 4 * len(data) >= SEGMENT_BYTES:
            if cut := end(held):
                yield held[:cut], False
                held = held[cut:]
            elif len(held) > source.context.limits.line_bytes:
                return
        held += data
    yield held, True


def line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def unquoted_line_end(data: bytes) -> int:
    """The last line end after an even number of quotes, unless quotes are ordinary characters."""
    end = last = line_end(data)
    quotes = data.count(b'"', 0, end)
    for _ in range(_LINES_BACK):
        if quotes % 2 == 0:
            return end if 2 * end > last else last
        before = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', before, end), before
    return last


def object_end(data: bytes) -> int:
    """Objects within an object are indented."""
    return data.rfind(b"\n{") + 1
