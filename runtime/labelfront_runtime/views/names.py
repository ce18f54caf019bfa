"""The names view: how much of each label's name occurs in a row's text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csr, scale_rows
from labelfront_runtime.views.attribution import Addends, Attribution, Sources, cells_at
from labelfront_runtime.views.base import FeatureMap, ViewInput, require
from labelfront_runtime.views.characters import word_grams
from labelfront_runtime.views.counts import Counts, count_terms, distinct

BEGINNING = 100  # characters of each text column, which often hold a title
POWER = 4  # A name that half occurs is hardly a match.
LEAST_SHARE = 0.55
_COMMON_SHARE = 0.35  # of a name's weight, in n-grams that are too common to look it up by
_IN_TEXT, _IN_BEGINNING = 1, 2
_CELLS_AT_A_TIME = 2**22  # rows × n-grams


@dataclass(frozen=True)
class NameMap(FeatureMap):
    """A feature for each label and all of the text, and then one for each and its beginning.

    A match is the weighted share of a name's n-grams that occur, for the label's best name.
    """

    view = "names"
    sparse = True

    columns: list[str]
    labels: int
    owners: Array  # each name's label, ascending
    hashes: Array  # of the names' n-grams: int64, ascending
    # N-grams × names as CSR. A name's weights add up to 1.
    starts: Array
    names: Array
    weights: Array

    @property
    def features(self) -> int:
        return 2 * self.labels

    def transform(self, rows: ViewInput) -> Matrix:
        whole = self._grams([rows.counts[column] for column in self.columns])
        texts = (rows.block.strings[column] for column in self.columns)
        beginning = self._grams([_beginning(text) for text in texts])
        count, step = rows.block.rows, 1 + _CELLS_AT_A_TIME // max(len(self.hashes), 1)
        cells, shares = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for first in range(0, count, step):
            run = slice(first, first + step)
            grams = (whole[run], beginning[run]) if count > step else (whole, beginning)
            found, found_shares = self._matches(*grams)
            cells.append(first * self.features + found)
            shares.append(found_shares)
        matched, _, inverse = distinct(np.concatenate(cells))
        best = np.zeros(len(matched), np.float32)
        np.maximum.at(best, inverse, np.concatenate(shares))
        starts = np.searchsorted(matched, np.arange(count + 1) * self.features)
        return csr(best**POWER, matched % self.features, starts, self.features)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """A match is split among the words that hold the name's n-grams."""
        addends = addends.take(np.flatnonzero(addends.amounts))
        scores = addends.scores()
        labels, indices = np.unique(addends.features % self.labels, return_inverse=True)
        names = np.flatnonzero(np.isin(self.owners, labels))
        cells = np.ones(len(names)), (names, np.searchsorted(labels, self.owners[names]))
        by_label = self._by_gram @ sparse.csr_array(cells, (len(self.owners), len(labels)))
        parts = []
        for column in self.columns:
            counts = rows.counts[column]
            words = counts.of_words()[addends.rows[scores]]
            weights = word_grams(counts.terms.words, self.hashes) @ by_label
            held = cells_at(weights, words.indices, indices.repeat(np.diff(words.indptr)))
            first = sources.first_word(column)
            parts.append(csr(held, words.indices + first, words.indptr, sources.count))
        matches: Matrix = sum(parts[1:], parts[0])
        scale_rows(matches, addends.amounts / matches.sum(axis=1))
        starts = matches.indptr[addends.starts]
        return Attribution(csr(matches.data, matches.indices, starts, sources.count))

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(set(self.columns) <= set(texts), "names are matched against no text column")
        steps = np.diff(self.owners, prepend=0, append=self.labels - 1)
        require((steps >= 0).all(), "some names belong to no label")
        self._by_gram.check_format()

    @cached_property
    def _by_gram(self) -> Matrix:
        shape = len(self.hashes), len(self.owners)
        return sparse.csr_array((self.weights, self.names, self.starts), shape)

    @cached_property
    def _index(self) -> "_Index":
        return _Index.of(self._by_gram.T.tocsr())

    def _grams(self, columns: list[Counts]) -> Matrix:
        """Rows × the names' n-grams: 1 where any column holds one. Indices are not sorted."""
        first, *others = (
            counts.of_words() @ word_grams(counts.terms.words, self.hashes, longest=True)
            for counts in columns
        )
        found = sum(others, first)
        found.data = np.ones(found.nnz, np.float32)
        return found

    def _matches(self, whole: Matrix, beginning: Matrix) -> tuple[Array, Array]:
        """Each match's index in the flattened rows × features, and its share.

        The cues find the few names that a row may match, and only those are weighed in full.
        """
        index, held = self._index, np.zeros(whole.shape, np.int8)
        held.ravel()[_flat_indices(whole)] = _IN_TEXT
        # A word that the beginning cuts short has n-grams that the whole text lacks.
        held.ravel()[_flat_indices(beginning)] *= _IN_BEGINNING
        cued = whole @ index.cues
        likely = np.flatnonzero(cued.data >= LEAST_SHARE - _COMMON_SHARE)
        likely = likely[cued.data[likely] >= index.needed[cued.indices[likely]]]
        rows, names = np.searchsorted(cued.indptr, likely, side="right") - 1, cued.indices[likely]
        shares = cued.data[likely] + _shares(index.common[names], held, rows, _IN_TEXT)
        kept = np.flatnonzero(shares >= LEAST_SHARE)
        rows, names = rows[kept], names[kept]
        cells = rows * self.features + self.owners[names]
        early = _shares(index.grams[names], held, rows, _IN_BEGINNING)
        also = np.flatnonzero(early >= LEAST_SHARE)
        return np.append(cells, cells[also] + self.labels), np.append(shares[kept], early[also])


class _Index(NamedTuple):
    """A name is looked up by its rarer n-grams, since nearly every row holds a common one."""

    grams: Matrix  # names × n-grams
    common: Matrix  # the same, with only each name's commonest
    needed: Array  # the share that each name needs of its other n-grams, at the least
    cues: Matrix  # n-grams × names: those others

    @classmethod
    def of(cls, grams: Matrix) -> Self:
        # Such weights add up exactly in any order, so no row's match depends on another row.
        grams.data = np.rint(grams.data * 2**22) / 2**22
        names = np.arange(grams.shape[0], dtype=np.int32).repeat(np.diff(grams.indptr))
        order = np.argsort(names + grams.data.astype(np.float64) / 2, kind="stable")
        weights, indices = grams.data[order], grams.indices[order]
        sums = np.cumsum(weights, dtype=np.float64)
        is_common = sums - (sums - weights)[grams.indptr[names]] <= _COMMON_SHARE
        common, rare = (
            sparse.csr_array((weights[part], (names[part], indices[part])), grams.shape)
            for part in (is_common, ~is_common)
        )
        return cls(grams, common, LEAST_SHARE - common.sum(axis=1), rare.T.tocsr())


def _flat_indices(matrix: Matrix) -> Array:
    starts = np.arange(matrix.shape[0]) * matrix.shape[1]
    return np.asarray(starts.repeat(np.diff(matrix.indptr)) + matrix.indices)


def _shares(names: Matrix, held: Array, rows: Array, level: int) -> Array:
    """The weight of each name's n-grams that its row holds. It changes `names`."""
    starts = (rows * held.shape[1]).repeat(np.diff(names.indptr))
    names.data *= held.take(starts + names.indices) >= level
    return np.asarray(names.sum(axis=1))


def _beginning(texts: Any) -> Counts:
    return count_terms("text", pc.utf8_slice_codeunits(texts, 0, BEGINNING))
