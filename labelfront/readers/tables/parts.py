"""Several files as one table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from labelfront.readers.formats.arff import Arff
from labelfront.readers.formats.columnar import Parquet
from labelfront.readers.formats.delimited import Delimited
from labelfront.readers.formats.fasttext import FastText
from labelfront.readers.formats.records import JsonLines
from labelfront.readers.formats.workbook import Workbook
from labelfront.readers.source import Source, naming_part
from labelfront.readers.table import Table
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import Format

_READERS: dict[Format, Callable[[Source], Table]] = {
    "csv": Delimited,
    "xlsx": Workbook,
    "parquet": Parquet,
    "jsonl": JsonLines,
    "arff": Arff,
    "fasttext": FastText,
}
_KEPT_BYTES = 64 * 2**20


class Parts:
    """A small table is parsed once and kept. A large one is parsed again for each pass."""

    def __init__(self, sources: Sequence[Source], format: Format) -> None:
        self._sources, self._format = sources, format
        with naming_part(0, len(sources)):
            self._first = _READERS[format](sources[0])
        self.declared = self._first.declared
        self._kept: list[Chunk] | None = None

    def chunks(self) -> Iterator[Chunk]:
        if self._kept is not None:
            yield from self._kept
            return
        kept, size = [], 0
        for chunk in self._parse():
            size += _size(chunk)
            kept.append(chunk)
            if size > _KEPT_BYTES:
                kept.clear()
            yield chunk
        if size <= _KEPT_BYTES:
            self._kept = kept

    def _parse(self) -> Iterator[Chunk]:
        names: list[str] = []
        for index, source in enumerate(self._sources):
            with naming_part(index, len(self._sources)):
                for chunk in (_READERS[self._format](source) if index else self._first).chunks():
                    names = names or chunk.names
                    if index and self._format != "jsonl":
                        chunk = replace(chunk, names=_as_first_part(chunk.names, names))
                    if len(self._sources) > 1:
                        chunk.unit = f"Part {index + 1}, {chunk.unit.lower()}"
                    yield chunk


def _as_first_part(names: list[str], first: list[str]) -> list[str]:
    places = Names(first).match(names)
    renamed = [name if at is None else first[at] for name, at in zip(names, places, strict=True)]
    if differ := sorted(set(renamed) ^ set(first)):
        message = f"Its columns differ from the first part's in {listed(differ)}."
        raise InputError("parts_differ", message)
    return renamed


def _size(chunk: Chunk) -> int:
    numbers = chunk.rows * len(chunk.names) if chunk.matrix is None else 2 * chunk.matrix.nnz
    return int(8 * numbers + sum(cells.nbytes for cells in chunk.cells.values()))
