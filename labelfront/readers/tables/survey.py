"""A first pass over a table, so that a column's kind follows from all of its rows."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.readers.tables.column_names import (
    has_code_name,
    has_date_name,
    has_entity_name,
    has_id_name,
    has_serial_name,
)
from labelfront.readers.tables.profile import Profile, profiles_of
from labelfront.readers.tables.sample import MOST_VALUES, Sample
from labelfront.readers.tables.span import Span
from labelfront_runtime.rows.chunk import Chunk, count_cells
from labelfront_runtime.schema import Decimal
from labelfront_runtime.values.numbers import AMBIGUOUS
from labelfront_runtime.values.words import MISSING, matches, trimmed

# So many columns, of those that start with different whole numbers, are watched as possible keys.
_SPANS = 64
_TOP_ROWS = 16


class Survey:
    """What a table's columns hold. Its memory does not grow with the rows.

    `coded` columns are declared to be categories, whatever their values.
    """

    def __init__(self, missing: Collection[str], coded: Collection[str] = ()) -> None:
        self.rows = 0
        self.names: dict[str, None] = {}
        self.plain: Counter[str] = Counter()
        self.spans: dict[str, Span] = {}
        self.largest: dict[str, float] = {}  # in size, of a dense table's plain numbers
        self.fractional: set[str] = set()
        self.has_na: set[str] = set()
        self._samples: defaultdict[str, Sample] = defaultdict(Sample)
        self._typed_dates: Counter[str] = Counter()
        self._missing = [*MISSING, *missing]
        self._pointed: set[str] = set()
        self._counted = set(coded)  # plain columns whose distinct values are counted

    def add(self, chunk: Chunk, skipped: Collection[str]) -> None:
        matrix, plain = chunk.plain
        self._meet(chunk)
        present = (chunk.rows - count_cells(matrix, np.isnan)) * plain
        self.plain.update(dict(zip(chunk.names, present.tolist(), strict=True)))
        indices = [index for index, name in enumerate(chunk.names) if name not in skipped]
        self._add_cells(chunk, [index for index in indices if not plain[index]])
        for index in indices:
            if plain[index]:
                self._add_plain(chunk, index)
        if chunk.matrix is None:
            self._find_points(chunk)
        self.rows += chunk.rows

    def merge(self, later: "Survey") -> None:
        """Take in the survey of the rows that follow."""
        for name in self.spans.keys() ^ later.spans.keys():
            if name in self.names and name in later.names:  # one saw that it is no key
                self.spans.pop(name, None)
            elif name in later.spans:
                self.spans[name] = Span()
        for name in self.spans.keys() & later.spans.keys():
            self.spans[name].merge(later.spans[name])
        self.rows += later.rows
        self.names |= later.names
        self.plain.update(later.plain)
        for name, sample in later._samples.items():
            self._samples[name].merge(sample)
        self._typed_dates.update(later._typed_dates)
        self.has_na |= later.has_na
        for name, size in later.largest.items():
            self.largest[name] = max(size, self.largest.get(name, 0))
        self.fractional |= later.fractional
        self._pointed |= later._pointed

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """Of the columns that have more than plain numbers, once all rows have been added."""
        profiles = profiles_of(self._samples, self.plain)
        for name, count in self._typed_dates.items():
            profile = profiles.setdefault(name, Profile())
            profile.cells += count
            profile.dates += count
        return profiles

    def marks(self, name: str) -> set[Decimal]:
        """The decimal marks that a column's text proves."""
        profile = self.profiles.get(name)
        marks: set[Decimal] = {","} if profile and profile.only_comma else set()
        return marks | {"."} if name in self._pointed or (profile and profile.only_point) else marks

    def _meet(self, chunk: Chunk) -> None:
        """Choose which of the new columns to watch closely."""
        new = [(index, name) for index, name in enumerate(chunk.names) if name not in self.names]
        if not new:
            return
        top = chunk.plain[0][:_TOP_ROWS]
        top = np.sort(top.toarray() if sparse.issparse(top) else top, axis=0)
        with np.errstate(invalid="ignore"):
            distinct = (np.diff(top, axis=0) >= 1).all(axis=0) & (np.rint(top) == top).all(axis=0)
        distinct &= chunk.plain[1] & (np.cumsum(distinct) <= _SPANS)
        for index, name in new:
            self.names[name] = None
            tests = (has_id_name, has_code_name, has_serial_name, has_entity_name)
            if named := any(test(name) for test in tests):
                self._counted.add(name)
            if distinct[index] or named or has_date_name(name):
                self.spans[name] = Span()

    def _add_cells(self, chunk: Chunk, indices: list[int]) -> None:
        # A wide table keeps fewer values of each column.
        most = max(500, min(MOST_VALUES, 20 * MOST_VALUES // max(1, len(indices))))
        for index in indices:
            name, cells = chunk.names[index], chunk.cells[index]
            if pa.types.is_temporal(cells.type) and getattr(cells.type, "tz", None) in (
                None,
                "UTC",
            ):
                self._typed_dates[name] += len(cells) - cells.null_count
                continue
            strings = chunk.strings(index)
            self._samples[name].add(present := trimmed(strings, self._missing), most)
            if present.null_count > cells.null_count and matches(strings, r"^\s*NA\s*$").any():
                self.has_na.add(name)

    def _add_plain(self, chunk: Chunk, index: int) -> None:
        name = chunk.names[index]
        if name in self.spans:
            self.spans[name].merge(Span.of(chunk.numbers(index)))
        if chunk.is_text(index) and _has_idle_zeros(chunk.cells[index]):
            self._counted.add(name)
        if name in self._counted:
            cells = trimmed(chunk.strings(index), self._missing)
            self._samples[name].add(cells, MOST_VALUES, plain=True)

    def _find_points(self, chunk: Chunk) -> None:
        """Note the plain columns with a point that cannot be a thousands mark."""
        matrix = chunk.plain[0]
        fractional = np.flatnonzero((np.floor(matrix) < matrix).any(axis=0)).tolist()
        self.fractional.update(chunk.names[index] for index in fractional)
        sizes = np.fmax(np.fmax.reduce(matrix, initial=0), -np.fmin.reduce(matrix, initial=0))
        for name, size in zip(chunk.names, sizes.tolist(), strict=True):
            self.largest[name] = max(size, self.largest.get(name, 0))
        for rows in (min(16, chunk.rows), chunk.rows):
            indices = [
                p for p in fractional if chunk.names[p] not in self._pointed and chunk.is_text(p)
            ]
            if indices:
                cells = pa.concat_arrays([chunk.cells[index][:rows] for index in indices])
                proof = matches(cells, r"\d\.|\.\d") & ~matches(cells, AMBIGUOUS)
                proven = np.any(proof.reshape(len(indices), rows), axis=1)
                self._pointed.update(chunk.names[index] for index in compress(indices, proven))


def _has_idle_zeros(cells: Any) -> bool:
    """Whether some numbers are written as 07, or as both 1.10 and 1.2, which codes often are.

    A pattern would be slow on the many columns that have neither.
    """
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    text, lengths = np.frombuffer(data or b"", np.uint8), np.diff(edges)
    starts, ends = edges[:-1][lengths > 1], edges[1:][lengths > 2]
    second = text[starts[text[starts] == ord("0")] + 1]
    if ((second >= ord("0")) & (second <= ord("9"))).any():
        return True
    trailing = text[ends[text[ends - 1] == ord("0")] - 3] == ord(".")
    return bool(trailing.any() and (text[ends - 2] == ord(".")).any())
