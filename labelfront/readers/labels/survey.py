"""A first pass over the label columns. It only counts, so pieces of a file can be joined."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import BLANKS, are_numbers, flag_value, is_fraction
from labelfront.readers.labels.separators import find_splitter
from labelfront.readers.labels.tags import BRACKETED, Splitter, tag_cells
from labelfront.readers.request import LabelFile
from labelfront_runtime.arrays import Array
from labelfront_runtime.rows.chunk import Chunk, count_cells
from labelfront_runtime.values.words import MISSING, SPACE, mask, trimmed

# Past this many different cells, the separator is settled, and only their tags are kept.
_KEPT_CELLS = 200_000


class TagCounts:
    """A column's cells, counted, and once they are `split`, their tags."""

    def __init__(self, column: str, names: Sequence[str], context: Context) -> None:
        self.column = column
        self.cells: Counter[str] = Counter()
        self.tags: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.tidied: set[str] = set()  # These cells lost spaces or brackets.
        self.splitter: Splitter | None = None
        self.joined = self.lists = self.objects = 0
        self.vector_lengths: set[int] = set()
        self.options, self._names, self._context = context.options, names, context

    def filled(self) -> Counter[str]:
        """The cells that hold a value, in lower case."""
        filled = Counter[str]()
        for cell in self.cells.keys() - BLANKS - set(self.options.missing):
            filled[cell.strip(SPACE).lower()] += self.cells[cell]
        return filled

    def add(self, cells: Mapping[str, int]) -> None:
        self.cells.update(cells)
        if len(self.cells) > _KEPT_CELLS:
            self.split()

    def merge(self, other: "TagCounts") -> None:
        self.tags += other.tags
        self.skipped += other.skipped
        self.tidied |= other.tidied
        self.splitter = self.splitter or other.splitter
        self.joined += other.joined
        self.lists += other.lists
        self.objects += other.objects
        self.vector_lengths |= other.vector_lengths
        self.add(other.cells)

    def split(self, fillers: Iterable[str] = ()) -> list[str]:
        """Count the tags of the cells so far, and give the separators. `fillers` hold no tag."""
        for cell in {*MISSING, *fillers, *self.options.missing}.difference(self._names):
            self.skipped[cell] += self.cells.pop(cell, 0)
        if self.splitter is None:
            self.splitter = find_splitter(self.cells, self.column, set(self._names), self.options)
        tags = self.splitter.split(pa.array(list(self.cells), pa.string()))
        totals = np.bincount(tags.codes, np.fromiter(self.cells.values(), float)[tags.cells])
        self.tags.update(dict(zip(tags.names, map(int, totals), strict=True)))
        lengths = np.bincount(tags.cells, minlength=len(self.cells))
        self.joined += int((lengths > 1).sum())
        self.lists += int(tags.is_list.sum())
        self.objects += sum("{" in cell for cell in compress(self.cells, tags.is_list))
        self.tidied.update(
            filter(BRACKETED.fullmatch, compress(self.cells, tags.is_list & (lengths == 1)))
        )
        is_vector = lengths > np.where(tags.is_list, 1, 2)
        is_vector[tags.cells[~np.fromiter(map(_is_bit, tags.names), bool)[tags.codes]]] = False
        self.vector_lengths.update(np.unique(np.where(is_vector, lengths, 0)).tolist())
        self.cells = Counter()
        self._context.check_labels(len(self.tags))
        return self.splitter.separators


def _is_bit(tag: str) -> bool:
    """Whether it may stand in a list such as [0, 1, 0]."""
    is_word = tag.isalpha() and tag.lower() not in ("true", "false")
    return not is_word and flag_value(tag.rstrip(".")) <= 1


class LabelSurvey:
    """What the label columns hold.

    Where there are several, the plain numbers 0, 1, -1 and fractions are only counted, in the rows
    of `numbers`. All other cells are in `words`. `echoes` counts the rows with one word twice.
    """

    def __init__(self, columns: list[str], file: LabelFile | None, context: Context) -> None:
        self.columns = columns
        self.rows = self.echoes = 0
        self.numbers = np.zeros((4, len(columns)), np.int64)
        self.words: dict[str, TagCounts] = {}
        # A survey travels between processes, so it leaves the label file's contents behind.
        self._options, self._context = context.options, Context(context.options, context.limits)
        self._names = file.names if file else []

    def add(self, chunk: Chunk) -> None:
        self.rows += chunk.rows
        by_name = {name: index for index, name in enumerate(chunk.names)}
        indices = np.array([by_name.get(name, -1) for name in self.columns], int)
        direct = np.zeros(1, bool)
        if len(indices) > 1 and not self._options.label_yes:
            direct = are_numbers(chunk, indices, self._options.missing)
            self.numbers[:, direct] += _count_numbers(chunk.plain[0][:, indices[direct]])
        columns = []
        for at in np.flatnonzero(~direct & (indices >= 0)).tolist():
            counts, exact = self.counts(self.columns[at]), self._options.exact_labels
            columns.append(tag_cells(chunk, indices[at], exact=exact))
            cells, totals = (each.to_pylist() for each in pc.value_counts(columns[-1]).flatten())
            counts.add(dict(zip(cells, totals, strict=True)))
            if not exact:
                written = chunk.strings(indices[at]).unique()
                padded = written.filter(pc.not_equal(written, trimmed(written)))
                counts.tidied.update(padded[:8].to_pylist())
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
            self.words[column] = TagCounts(column, self._names, self._context)
        return self.words[column]


def _count_numbers(matrix: Any) -> Array:
    """Each column's zeros, ones, minus ones and fractions."""
    tests = (lambda values: values == 1, lambda values: values == -1, is_fraction)
    counts = [count_cells(matrix, test) for test in tests]
    zeros = matrix.shape[0] - sum(counts) - count_cells(matrix, np.isnan)
    return np.array([zeros, *counts])


def _echoes(columns: list[Any]) -> int:
    coded = pa.concat_arrays(columns).dictionary_encode()
    is_word = ~mask(pc.is_in(coded.dictionary, pa.array([*BLANKS, "0", "-1", "-1.0", "-1,0"])))
    codes = np.sort(coded.indices.to_numpy().reshape(len(columns), -1), axis=0)
    return int(((codes[1:] == codes[:-1]) & is_word[codes[1:]]).any(axis=0).sum())
