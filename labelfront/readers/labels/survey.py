"""A first pass over the label columns. It only counts, so pieces of a file can be joined."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.labels.flags import LABEL_WORDS, are_numbers, flag_values, is_fraction
from labelfront.readers.labels.separators import find_separators
from labelfront.readers.labels.tags import SEPARATORS, Splitter, Tags, tag_cells
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.request import LabelFile
from labelfront_runtime.arrays import Array
from labelfront_runtime.messages import past_limit
from labelfront_runtime.rows.chunk import Chunk, count_cells
from labelfront_runtime.values.words import MISSING, MISSING_NUMBER, mask

# Past this many different cells, the separator is settled, and only their tags are kept.
_KEPT_CELLS = 200_000
BLANKS = frozenset([*MISSING, *MISSING_NUMBER])


class TagCounts:
    """A column's cells, counted, and once they are `split`, their tags."""

    def __init__(self, column: str, options: ReadOptions, names: Sequence[str], limit: int):
        self.column = column
        self.cells: Counter[str] = Counter()
        self.tags: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.splitter: Splitter | None = None
        self.joined = self.lists = 0
        self.vector_lengths: set[int] = set()
        self.options, self._names, self._limit = options, names, limit

    def add(self, cells: Mapping[str, int]) -> None:
        self.cells.update(cells)
        if len(self.cells) > _KEPT_CELLS:
            self.split()

    def merge(self, other: "TagCounts") -> None:
        self.tags += other.tags
        self.skipped += other.skipped
        self.splitter = self.splitter or other.splitter
        self.joined += other.joined
        self.lists += other.lists
        self.vector_lengths |= other.vector_lengths
        self.add(other.cells)

    def split(self, fillers: Iterable[str] = ()) -> None:
        """Count the tags of the cells so far. `fillers` are cells that hold none."""
        for cell in {*MISSING, *fillers, *self.options.missing}.difference(self._names):
            self.skipped[cell] += self.cells.pop(cell, 0)
        cells = pa.array(list(self.cells), pa.string())
        counts = np.array(list(self.cells.values()), np.int64)
        self.splitter = self.splitter or self._find_splitter(cells)
        tags = self.splitter.split(cells)
        totals = np.bincount(tags.codes, counts[tags.cells], len(tags.names)).astype(np.int64)
        self.tags.update(dict(zip(tags.names, totals.tolist(), strict=True)))
        lengths = np.bincount(tags.cells, minlength=len(cells))
        self.joined += int(counts[lengths > 1].sum())
        self.lists += int(counts[tags.is_list].sum())
        self.vector_lengths.update(np.unique(_vector_lengths(tags, lengths)).tolist())
        self.cells = Counter()
        if len(self.tags) > self._limit:
            raise past_limit(f"There are {len(self.tags):,} labels or more", "labels", self._limit)

    def _find_splitter(self, cells: Any) -> Splitter:
        options = self.options
        if options.label_separator is not None:
            return Splitter((), self._names, options)
        bare = cells.filter(~Splitter((), self._names, options).split(cells).is_list)
        listed = {name for name in self._names if not set(name).isdisjoint(SEPARATORS)}
        counted = {cell: self.cells[cell] for cell in bare.to_pylist() if cell not in listed}
        separators, names = find_separators(counted, self.column, classes=bool(options.exclusive))
        return Splitter(separators, [*self._names, *names], options)


def _vector_lengths(tags: Tags, lengths: Array) -> Array:
    """The length of each cell such as [0, 1, 0], and 0 for any other."""
    values = flag_values(pc.utf8_rtrim(pa.array(tags.names, pa.string()), "."))
    worded = [name.isalpha() and name.lower() not in ("true", "false") for name in tags.names]
    others = np.isnan(values) | np.array(worded, bool)
    only_flags = np.bincount(tags.cells, others[tags.codes], len(lengths)) == 0
    return np.asarray(lengths * (only_flags & (lengths > np.where(tags.is_list, 1, 2))))


class LabelSurvey:
    """What the label columns hold.

    Where there are several, the plain numbers 0, 1, -1 and fractions are only counted, in the rows
    of `numbers`. All other cells are in `words`. `echoes` counts the rows with one word twice.
    """

    def __init__(
        self, columns: list[str], options: ReadOptions, file: LabelFile | None, limits: Limits
    ) -> None:
        self.columns = columns
        self.rows = self.echoes = 0
        self.numbers = np.zeros((4, len(columns)), np.int64)
        self.words: dict[str, TagCounts] = {}
        self._options, self._limit = options, limits.labels
        self._names = file.names if file else []

    def add(self, chunk: Chunk) -> None:
        self.rows += chunk.rows
        index = {name: place for place, name in enumerate(chunk.names)}
        places = np.array([index.get(name, -1) for name in self.columns], int)
        direct = np.zeros(1, bool)
        if len(places) > 1:
            direct = are_numbers(chunk, places, self._options.missing)
            self.numbers[:, direct] += _count_numbers(chunk.plain[0][:, places[direct]])
        columns = []
        for at in np.flatnonzero(~direct & (places >= 0)).tolist():
            columns.append(tag_cells(chunk, places[at]))
            counted = pc.value_counts(columns[-1])
            cells, counts = (counted.field(name).to_pylist() for name in ("values", "counts"))
            self.counts(self.columns[at]).add(dict(zip(cells, counts, strict=True)))
        if len(columns) > 1:
            self.echoes += _echoes(columns)

    def merge(self, later: "LabelSurvey") -> None:
        self.rows += later.rows
        self.echoes += later.echoes
        self.numbers += later.numbers
        for column, counts in later.words.items():
            self.counts(column).merge(counts)

    def counts(self, column: str) -> TagCounts:
        if column not in self.words:
            self.words[column] = TagCounts(column, self._options, self._names, self._limit)
        return self.words[column]


def _count_numbers(matrix: Any) -> Array:
    """Each column's zeros, ones, minus ones and fractions."""
    tests = (lambda values: values == 1, lambda values: values == -1, is_fraction)
    counts = [count_cells(matrix, test) for test in tests]
    zeros = matrix.shape[0] - sum(counts) - count_cells(matrix, np.isnan)
    return np.array([zeros, *counts])


def _echoes(columns: list[Any]) -> int:
    coded = pa.concat_arrays(columns).dictionary_encode()
    padding = [*BLANKS, *(word for word, value in LABEL_WORDS.items() if value == -1)]
    is_word = ~mask(pc.is_in(coded.dictionary, pa.array(padding)))
    codes = np.sort(coded.indices.to_numpy().reshape(len(columns), -1), axis=0)
    return int(((codes[1:] == codes[:-1]) & is_word[codes[1:]]).any(axis=0).sum())
