"""Category and text columns as sparse features over a vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.base import ViewInput
from labelfront_runtime.views.counts import Counts, Kind, hash_terms, indices_in

_FEW_ROWS = 256  # For so few rows, a kept dictionary is quicker than a new hash table.


def tf_idf(counts: Matrix, weights: Array, length: float) -> Matrix:
    """(1 + ln count) × weight, in rows of the given length. It takes the place of `counts`."""
    cells = (1 + np.log(counts.data)) * weights[counts.indices]
    row_of = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    lengths = np.sqrt(np.bincount(row_of, cells * cells))
    counts.data = (cells / lengths[row_of] * length).astype(np.float32)
    return counts


@dataclass(frozen=True)
class TermMap:
    """One column's features: one-hot for a category, TF-IDF of unit length for text."""

    column: str
    kind: Kind
    terms: Any  # a PyArrow array of large strings
    weights: Array  # per term: the inverse document frequency, or 1
    factor: float = 1.0
    stressed: bool = False  # whether the beginning of a text counts for more, in every view

    def sparse(self, counts: Counts) -> Matrix:
        matrix = counts.matrix(self.features_of(counts), len(self.terms))
        return tf_idf(matrix, self.weights, self.factor)

    def categories(self, values: Any) -> Array:
        """Each value's feature, or -1. A missing category is the empty term."""
        if len(values) > _FEW_ROWS:
            found = pc.index_in(values.cast(self.terms.type).fill_null(""), self.terms)
            return np.asarray(found.fill_null(-1).to_numpy())
        return np.array(
            [self._indices.get(value or "", -1) for value in values.to_pylist()], np.int32
        )

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """Of a text column. Each word of a pair gets half of the pair, or all of it if the other
        is punctuation."""
        # A dense matrix also lists the terms that a row lacks.
        addends = addends.take(np.flatnonzero(addends.amounts))
        counts = rows.counts[self.column]
        features = self.features_of(counts)
        order = np.argsort(features)
        terms = order[np.searchsorted(features[order], addends.features)]
        first = sources.first_word(self.column)
        left, right = (first + half for half in counts.terms.halves())
        left = np.where(sources.is_mark[left], right, left)
        right = np.where(sources.is_mark[right], left, right)
        return addends.shared(sources, left[terms], right[terms])

    def name(self, index: int) -> str:
        term = self.terms[index].as_py()
        if self.kind == "text":
            return f"{self.column}: {term}"
        return f"{self.column} = {term}" if term else f"{self.column} is missing"

    def features_of(self, counts: Counts) -> Array:
        hashes, features = self._index
        return np.asarray(features[indices_in(hashes, counts.terms.hashes)])

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms.to_pylist())}

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The terms' hashes in order, and the feature of each, followed by -1."""
        hashes = hash_terms(self.kind, self.terms)
        order = np.argsort(hashes)
        return hashes[order], np.append(order, -1).astype(np.int32)


def one_hot(parts: Sequence[TermMap], strings: Mapping[str, Any]) -> Matrix:
    """Category columns side by side, in one step: one row would mostly pay for each step."""
    positions = np.column_stack([part.categories(strings[part.column]) for part in parts])
    firsts = np.cumsum([0, *(len(part.terms) for part in parts)], dtype=np.int32)
    rows, columns = np.nonzero(positions >= 0)
    cells = np.array([part.factor for part in parts], np.float32)[columns]
    indptr = np.searchsorted(rows, np.arange(len(positions) + 1))
    indices = positions[rows, columns] + firsts[columns]
    return csr(cells, indices, indptr, int(firsts[-1]))
