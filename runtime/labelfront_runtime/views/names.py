"""The names view: how much of each label's name occurs in a row's text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.base import (
    Attribution,
    Contributor,
    FeatureMap,
    ViewInput,
    require,
    side_by_side,
)
from labelfront_runtime.views.characters import word_grams
from labelfront_runtime.views.counts import Counts, count_terms

BEGINNING = 100  # characters of each text column, which often hold a title
POWER = 4  # A name that half occurs is hardly a match.
LEAST_SHARE = 0.55
_ROWS_AT_A_TIME = 512  # A row shares some n-gram with a tenth of all names.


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
        # A word that is cut short has n-grams that the whole text lacks.
        beginning = self._grams([_beginning(text) for text in texts]).multiply(whole)
        return side_by_side([self._matches(whole), self._matches(beginning)], True)

    def attribute(self, row: ViewInput) -> Attribution:
        """A match is split among the words that hold the name's n-grams."""
        features = sparse.csr_array(self.transform(row))
        words = [row.counts[column].terms.words for column in self.columns]
        grams = sparse.vstack([word_grams(each, self.hashes) for each in words])
        belongs = sparse.csr_array(self.owners[:, None] == features.indices % self.labels)
        held = sparse.csr_array(grams @ (self._by_gram @ belongs))
        amounts = held.data * (features.data / held.sum(axis=0))[held.indices]
        sources: list[Contributor | None] = [
            Contributor(column, word)
            for column, each in zip(self.columns, words, strict=True)
            for word in each.to_pylist()
        ]
        cells = amounts, features.indices[held.indices], held.indptr
        return Attribution(sources, sparse.csr_array(cells, (len(sources), self.features)))

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(set(self.columns) <= set(texts), "names are matched against no text column")
        steps = np.diff(self.owners, prepend=0, append=self.labels - 1)
        require((steps >= 0).all(), "some names belong to no label")
        self._by_gram.check_format()

    @cached_property
    def _by_gram(self) -> Matrix:
        shape = len(self.hashes), len(self.owners)
        return sparse.csr_array((self.weights, self.names, self.starts), shape)

    def _grams(self, columns: list[Counts]) -> Matrix:
        """Rows × the names' n-grams: 1 where any column holds one."""
        first, *others = (c.of_words() @ word_grams(c.terms.words, self.hashes) for c in columns)
        found = sum(others, first)
        found.sort_indices()
        found.data = np.ones(found.nnz, np.float32)
        return found

    def _matches(self, grams: Matrix) -> Matrix:
        rows, cells, shares = grams.shape[0], [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for first in range(0, rows, _ROWS_AT_A_TIME):
            found = grams[first : first + _ROWS_AT_A_TIME] @ self._by_gram
            kept = np.flatnonzero(found.data >= LEAST_SHARE)
            row_of = first + np.searchsorted(found.indptr, kept, side="right") - 1
            cells.append(row_of * self.labels + self.owners[found.indices[kept]])
            shares.append(found.data[kept])
        distinct, inverse = np.unique(np.concatenate(cells), return_inverse=True)
        best = np.zeros(len(distinct), np.float32)
        np.maximum.at(best, inverse, np.concatenate(shares))
        starts = np.searchsorted(distinct, np.arange(rows + 1) * self.labels)
        return csr(best**POWER, (distinct % self.labels).astype(np.int32), starts, self.labels)


def _beginning(texts: Any) -> Counts:
    return count_terms("text", pc.utf8_slice_codeunits(texts, 0, BEGINNING))
