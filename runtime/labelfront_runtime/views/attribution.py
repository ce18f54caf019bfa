"""What views need in order to put scores down to the user's columns and words."""

import unicodedata
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.schema import Schema


def is_punctuation(token: str) -> bool:
    """Signs such as + and ^ count too. Emoji and currencies do not, since they tell a reader
    as much as a word does."""
    kind = unicodedata.category(token) if len(token) == 1 else ""
    return kind.startswith("P") or kind in ("Sm", "Sk")


class Sources:
    """Numbers the columns, as `column_index` does, and then the words in a block's texts."""

    def __init__(self, schema: Schema, of_feature: Array, words: Mapping[str, Any]) -> None:
        self.of_feature = of_feature  # each linear feature's column
        self._schema, self._words = schema, words
        columns = schema.number_count + len(schema.columns)
        *self._firsts, self.count = accumulate(map(len, words.values()), initial=columns)

    def column(self, name: str) -> int:
        return column_index(self._schema, name)

    def first_word(self, column: str) -> int:
        return self._firsts[list(self._words).index(column)]

    @cached_property
    def marks(self) -> list[Array]:
        """For each text column, the sources that are punctuation."""
        marks = []
        for first, words in zip(self._firsts, self._words.values(), strict=True):
            short = np.flatnonzero(pc.utf8_length(words).to_numpy() == 1)
            found = np.array([*map(is_punctuation, words.take(short).to_pylist())], bool)
            marks.append(first + short[found])
        return marks

    @cached_property
    def is_mark(self) -> Array:
        found = np.zeros(self.count, bool)
        for marks in self.marks:
            found[marks] = True
        return found

    def pooled(self, amounts: Matrix) -> Matrix:
        """The same sums, with all of a column's punctuation put down to its first mark."""
        if not any(map(len, self.marks)):
            return amounts
        owners = np.arange(self.count, dtype=amounts.indices.dtype)
        for marks in self.marks:
            owners[marks] = marks[:1]
        # SciPy adds up the entries of one source as it multiplies, which needs no sorting.
        return amounts @ csr(np.ones(self.count), owners, np.arange(self.count + 1), self.count)

    def names(self, sources: Array) -> list[dict[str, str | None]]:
        """The `feature`, `column` and `word` of each of the ascending, `pooled` sources."""
        schema, numbers = self._schema, self._schema.number_count
        cuts = np.searchsorted(sources, [numbers, *self._firsts])
        of_numbers, of_others, *of_words = np.split(sources, cuts)
        columns = [schema.number_name(index) for index in of_numbers.tolist()]
        columns += [schema.columns[index - numbers].name for index in of_others.tolist()]
        names: list[tuple[str, str, str | None]] = [(column, column, None) for column in columns]
        for column, first, found in zip(self._words, self._firsts, of_words, strict=True):
            words = self._words[column].take(pa.array(found - first)).to_pylist()
            names += [
                (f"{column} (punctuation)", column, None)
                if is_punctuation(word)
                else (f"{column}: {word}", column, word)
                for word in words
            ]
        return [dict(zip(("feature", "column", "word"), each, strict=True)) for each in names]


def column_index(schema: Schema, name: str) -> int:
    """A column's index among the numbers, or else after them."""
    if (index := schema.number_index(name)) is not None:
        return index
    return schema.number_count + [column.name for column in schema.columns].index(name)


class Attribution(NamedTuple):
    """Scores, each as a base value and what its sources add."""

    amounts: Matrix  # CSR, scores × sources, in which a source may be listed several times
    base: Array | float = 0.0


class Addends(NamedTuple):
    """Linear scores, each with an entry for every feature of its row.

    Score i is of the row `rows[i]`, and has the entries from `starts[i]` to `starts[i + 1]`.
    """

    rows: Array
    starts: Array
    features: Array
    weights: Array
    amounts: Array  # weight × feature

    def take(self, entries: Array) -> "Addends":
        """Only these ascending entries."""
        starts = np.searchsorted(entries, self.starts)
        taken = (each[entries] for each in (self.features, self.weights, self.amounts))
        return Addends(self.rows, starts, *taken)

    def within(self, start: int, stop: int) -> "Addends":
        """Only the features from `start` to `stop`, which are then numbered from 0."""
        part = self.take(np.flatnonzero((self.features >= start) & (self.features < stop)))
        return part._replace(features=part.features - start)

    def scores(self) -> Array:
        """The score that each entry belongs to."""
        return np.arange(len(self.rows)).repeat(np.diff(self.starts))

    def shared(self, sources: Sources, *owners: Array) -> Attribution:
        """Each entry in equal shares. Each of `owners` has a source for every entry."""
        count = len(owners)
        shares, indices = (self.amounts / count).repeat(count), np.column_stack(owners).ravel()
        return Attribution(csr(shares, indices, self.starts * count, sources.count))


def cells_at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """`matrix[rows, columns]`, which SciPy would not give as an array if there are none."""
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)
