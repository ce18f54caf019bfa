"""The characters view: TF-IDF of runs of three to five characters within words."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from labelfront_runtime.arrays import Array, Matrix, csr, scale_rows
from labelfront_runtime.views.attribution import Addends, Attribution, Sources, cells_at
from labelfront_runtime.views.base import FeatureMap, ViewInput, require, side_by_side
from labelfront_runtime.views.counts import count_matrix, indices_in
from labelfront_runtime.views.terms import tf_idf
from labelfront_runtime.views.tokens import MULTIPLIERS, code_points

SHORTEST, LONGEST = 3, 5
_WORDS_AT_A_TIME = 2**14


def ngrams(words: Any, *, longest: bool = False) -> Iterator[tuple[Array, Array]]:
    """For runs of the words, each between two spaces: every n-gram's word, and its int64 hash.

    With `longest`, a word gives only the longest n-grams that it has.
    """
    for first in range(0, len(words), _WORDS_AT_A_TIME):
        spelled = words[first : first + _WORDS_AT_A_TIME].to_pylist()
        points = code_points(f" {'  '.join(spelled)} ")
        sizes = np.array([len(word) + 2 for word in spelled])
        owners = np.repeat(first + np.arange(len(spelled)), sizes)
        sums, found, hashes = points * MULTIPLIERS[0], [], []
        for last in range(1, LONGEST):
            sums = sums[:-1] + points[last:] * MULTIPLIERS[last]
            if last + 1 >= SHORTEST:
                within = owners[last:] == owners[:-last]
                if longest and last + 1 < LONGEST:
                    within &= sizes[owners[last:] - first] == last + 1
                found.append(owners[last:][within])
                hashes.append(sums[within])
        yield np.concatenate(found), np.concatenate(hashes).view(np.int64)


@dataclass(frozen=True)
class CharacterMap(FeatureMap):
    """Text column c has the features from `starts[c]` to `starts[c + 1]`."""

    view = "characters"
    sparse = True

    columns: list[str]
    starts: list[int]
    hashes: Array  # int64, ascending within each column
    weights: Array  # the inverse document frequencies
    most: int | None = None  # A row keeps only this many of its largest values in each column.

    @property
    def features(self) -> int:
        return len(self.hashes)

    def transform(self, rows: ViewInput) -> Matrix:
        if rows.block.rows == 1:
            return side_by_side(list(self._one_row(rows)), True)
        return side_by_side(list(self._columns(rows)), True)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """An n-gram is split among the words that it occurs in."""
        parts = []
        for column, (start, stop) in zip(self.columns, pairwise(self.starts), strict=True):
            counts, part = rows.counts[column], addends.within(start, stop)
            words = counts.of_words()[part.rows]
            grams = word_grams(counts.terms.words, self.hashes[start:stop])
            # `held` has a row for each cell of `words`, and `entries` finds its n-grams' addends.
            held = grams[words.indices]
            scale_rows(held, words.data)
            numbered = csr(np.arange(1, len(part.features) + 1), part.features, part.starts, stop)
            scores = np.arange(len(part.rows)).repeat(np.diff(held.indptr[words.indptr]))
            entries = cells_at(numbered, scores, held.indices).astype(np.intp)
            held.data /= np.bincount(entries, held.data)[entries]
            held.data *= np.append(0, part.amounts)[entries]  # 0 for an n-gram that is not kept
            indices = words.indices + sources.first_word(column)
            parts.append(csr(held.sum(axis=1), indices, words.indptr, sources.count))
        return Attribution(sum(parts[1:], parts[0]))

    def of_words(self, column: str, words: Any) -> Matrix:
        """The features of rows that each have one of these words in the column, and no other."""
        index = self.columns.index(column)
        start, stop = self.starts[index : index + 2]
        grams = word_grams(words, self.hashes[start:stop])
        weighted = self._weighted(grams, start, stop)
        return csr(weighted.data, weighted.indices + start, weighted.indptr, self.features)

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(set(self.columns) <= set(texts), "n-grams belong to no text column")
        ends = self.starts[0], self.starts[-1], len(self.starts) - 1, self.weights.shape
        expected = 0, self.features, len(self.columns), self.hashes.shape
        require(ends == expected and self.starts == sorted(self.starts), "n-grams are missing")

    def _one_row(self, row: ViewInput) -> Iterator[Matrix]:
        """The same features as `_columns` gives, without its three matrices."""
        for column, (start, stop) in zip(self.columns, pairwise(self.starts), strict=True):
            counts = row.counts[column]
            times = np.bincount(counts.indices, counts.counts)[counts.terms.firsts == 0]
            words, indices = _known_grams(counts.terms.words, self.hashes[start:stop])
            found = count_matrix(np.zeros_like(words), indices, times[words], (1, stop - start))
            yield self._weighted(found, start, stop)

    def _columns(self, rows: ViewInput) -> Iterator[Matrix]:
        for column, (start, stop) in zip(self.columns, pairwise(self.starts), strict=True):
            counts = rows.counts[column]
            found = counts.of_words() @ word_grams(counts.terms.words, self.hashes[start:stop])
            found.sort_indices()
            yield self._weighted(found, start, stop)

    def _weighted(self, counts: Matrix, start: int, stop: int) -> Matrix:
        weights = self.weights[start:stop]
        if self.most is not None:
            _keep_largest(counts, (1 + np.log(counts.data)) * weights[counts.indices], self.most)
        return tf_idf(counts, weights, len(self.columns) ** -0.5)


def _keep_largest(counts: Matrix, values: Array, most: int) -> None:
    """Remove the cells whose positive value is below the `most` largest of their row."""
    sizes = np.diff(counts.indptr)
    # The bits of a positive float sort as the float does, so one sort orders every row.
    keys = np.arange(len(sizes)).repeat(sizes) << 32 | values.astype(np.float32).view(np.int32)
    least = np.maximum(counts.indptr[1:] - most, counts.indptr[:-1]).repeat(sizes)
    counts.data[keys < np.sort(keys)[least]] = 0
    counts.eliminate_zeros()


def word_grams(words: Any, known: Array, *, longest: bool = False) -> Matrix:
    """How often each word holds each of the n-grams with these ascending hashes."""
    rows, indices = _known_grams(words, known, longest)
    return count_matrix(rows, indices, np.ones(len(rows), np.int8), (len(words), len(known)))


def _known_grams(words: Any, known: Array, longest: bool = False) -> tuple[Array, Array]:
    """Each occurrence's word, and its place in `known`."""
    owners, indices = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for found, hashes in ngrams(words, longest=longest):
        at = indices_in(known, hashes)
        owners.append(found[at >= 0].astype(np.int32))
        indices.append(at[at >= 0].astype(np.int32))
    return np.concatenate(owners), np.concatenate(indices)
