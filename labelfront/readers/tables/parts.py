"""Several files, or sections of files, as one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from labelfront.cancel import checkpoint
from labelfront.readers.context import Context
from labelfront.readers.segments import Segment
from labelfront.readers.source import Source, naming_part
from labelfront.readers.table import Declared, Table
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names, check_names, tidy
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.vectors import with_vectors


class Parts:
    """A small table is parsed once and kept. A large one is parsed again for each pass.

    `names` are the first part's columns, if it is not among these. `vectors` become columns.
    """

    def __init__(
        self,
        table: Callable[[Source], Table],
        portions: Segment,
        context: Context,
        keyed: bool,
        names: Sequence[str] = (),
        vectors: Mapping[str, int] | None = None,
    ) -> None:
        self._table, self._portions, self._context, self._keyed = table, portions, context, keyed
        self._names, self._vectors = list(names), vectors or {}
        self._opened: Table | None = None
        self._begun: tuple[Chunk, Iterator[Chunk]] | None = None
        self._kept: list[Chunk] | None = None
        self.kept_bytes = 0

    @property
    def declared(self) -> Declared:
        """By the first part, after `peek`."""
        assert self._opened is not None
        return self._opened.declared

    def peek(self) -> Chunk | None:
        """The first chunk, with which the next pass begins."""
        chunks = self._parse()
        if first := next(chunks, None):
            self._begun = first, chunks
        return first

    def expand(self, vectors: Mapping[str, int]) -> Chunk:
        """Make columns of these vectors from now on, and give the first chunk again."""
        assert self._begun is not None
        self._vectors = vectors
        self._begun = self._expanded(self._begun[0]), self._begun[1]
        return self._begun[0]

    def chunks(self, room: int = 0) -> Iterator[Chunk]:
        """They are kept if they take no more than `room` bytes."""
        if self._kept is not None:
            yield from self._kept
            return
        chunks = chain(self._begun[:1], self._begun[1]) if self._begun else self._parse()
        self._begun = None
        kept, size = [], 0
        for chunk in chunks:
            kept.append(chunk)
            if size >= room or (size := size + _size(chunk)) >= room:
                kept.clear()
            yield chunk
        if size < room:
            self._kept, self.kept_bytes = kept, size

    def _parse(self) -> Iterator[Chunk]:
        is_first = True
        for portion in self._portions:
            with naming_part(portion.index, portion.count):
                # Only the first part says how the table is laid out.
                source = portion.source(self._context if is_first else self._context.apart())
                if not source.has_format():
                    continue
                if is_first:
                    self._opened = table = self._opened or self._table(source)
                else:
                    table = self._table(source)
                is_first = False
                for given in table.chunks():
                    checkpoint()
                    chunk = _with_partition(given, portion.part.partition)
                    self._names = self._names or chunk.names
                    if portion.index and not self._keyed and chunk.names != self._names:
                        chunk = replace(chunk, names=_as_first_part(chunk.names, self._names))
                    chunk.part = portion.part.name
                    if portion.count > 1:
                        chunk.unit = f"Part {portion.index + 1}, {chunk.unit.lower()}"
                    yield self._expanded(chunk)

    def _expanded(self, chunk: Chunk) -> Chunk:
        return with_vectors(chunk, self._vectors, tuple(self._context.options.missing))


def _with_partition(chunk: Chunk, partition: Sequence[tuple[str, str | None]]) -> Chunk:
    added = {tidy(key): value for key, value in partition if tidy(key) not in chunk.names}
    if not added:
        return chunk
    check_names(list(added), "column")
    columns = (pa.repeat(pa.scalar(value, pa.string()), chunk.rows) for value in added.values())
    cells = chunk.cells | dict(enumerate(columns, len(chunk.names)))
    if chunk.matrix is not None:
        chunk.matrix.resize(chunk.rows, len(chunk.names) + len(added))
    return replace(chunk, names=[*chunk.names, *added], cells=cells)


def _as_first_part(names: list[str], first: list[str]) -> list[str]:
    indices = Names(first).match(names)
    renamed = [name if at is None else first[at] for name, at in zip(names, indices, strict=True)]
    if differ := sorted(set(renamed) ^ set(first)):
        message = f"Its columns differ from the first part's in {listed(differ)}."
        raise InputError("parts_differ", message)
    return renamed


def _size(chunk: Chunk) -> int:
    numbers = chunk.rows * len(chunk.names) if chunk.matrix is None else 2 * chunk.matrix.nnz
    return int(8 * numbers + sum(cells.nbytes for cells in chunk.cells.values()))
