"""The formats. A new one is a file in `formats`, a line here, and its name in `schema.Format`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.formats import (
    arff,
    columnar,
    delimited,
    fasttext,
    libsvm,
    npz,
    records,
    workbook,
)
from labelfront.readers.numbered.libsvm import LibsvmReader
from labelfront.readers.numbered.npz import NpzReader
from labelfront.readers.segments import (
    Segment,
    line_end,
    object_end,
    text_sections,
    unquoted_line_end,
)
from labelfront.readers.source import Section, Source
from labelfront.readers.table import Table
from labelfront.readers.tables.reader import TableReader
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Format, Schema


class Reader(Protocol):
    """Reads one dataset, a segment at a time. With several segments, it can be pickled.

    `schema` is None until the segments' surveys, merged in order, have settled it. What a survey
    has parsed may wait in `scratch`, under names that start with `name`.
    """

    schema: Schema | None

    def survey(self, segment: Segment, context: Context, scratch: Store, name: str) -> Any:
        """Something with `merge(later)`."""

    def settle(self, survey: Any, context: Context) -> None:
        """Set `schema`, or else get ready for another survey."""

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        """The rows, whose lines go to `context.note_lines`."""


@dataclass(frozen=True)
class FormatEntry:
    """`lookalike` text may also be a CSV file. A format without `cut` is read a file at a time."""

    title: str
    recognises: Callable[[Source], bool]
    reader: Callable[[Sequence[Segment], Context], Reader]
    cut: Callable[[Source, Store, str], list[Section]] | None = None
    binary: bool = False
    lookalike: bool = False


def _table(table: Callable[[Source], Table], *, keyed: bool = False) -> Any:
    return partial(TableReader, table, keyed=keyed)


_LINES = partial(text_sections, end=line_end)
_OBJECTS = partial(text_sections, end=object_end)
_QUOTED = partial(text_sections, end=unquoted_line_end)

# The first that recognises a file reads it.
FORMATS: dict[Format, FormatEntry] = {
    "xlsx": FormatEntry("xlsx", workbook.recognises, _table(workbook.Workbook), binary=True),
    "npz": FormatEntry("npz", npz.recognises, NpzReader, binary=True),
    "parquet": FormatEntry(
        "Parquet", columnar.recognises, _table(columnar.Parquet), columnar.sections, binary=True
    ),
    "arff": FormatEntry("ARFF", arff.recognises, _table(arff.Arff), _LINES),
    "jsonl": FormatEntry(
        "JSON", records.recognises, _table(records.JsonLines, keyed=True), _OBJECTS
    ),
    "fasttext": FormatEntry(
        "fastText", fasttext.recognises, _table(fasttext.FastText), _LINES, lookalike=True
    ),
    "libsvm": FormatEntry("LIBSVM", libsvm.recognises, LibsvmReader, _LINES, lookalike=True),
    "csv": FormatEntry("CSV, TSV", lambda source: True, _table(delimited.Delimited), _QUOTED),
}
