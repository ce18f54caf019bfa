"""Choosing a column's terms, a block at a time and in bounded memory."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.terms import Kind, TermMap, count_matrix, occurrences

MAX_TERMS = 200_000  # kept per column: the commonest
MAX_CANDIDATES = 2_000_000  # counted per column; past twice this many, the rarest are forgotten
SMALL_CORPUS = 100  # with fewer rows than this, even a term seen once is kept


class Vocabulary:
    """In how many rows each term of one column occurs."""

    def __init__(self, column: str, kind: Kind) -> None:
        self.column = column
        self.kind = kind
        self._rows = 0
        self._terms: list[Any] = [pa.array([], pa.large_string())]
        self._counts: list[Array] = [np.zeros(0)]

    def add(self, values: Any) -> None:
        found, rows = occurrences(self.kind, values)
        coded = found.dictionary_encode()
        width = len(coded.dictionary)
        matrix = count_matrix(rows, coded.indices.to_numpy(), (len(values), width))
        self._terms.append(coded.dictionary)
        self._counts.append(np.bincount(matrix.indices, minlength=width))
        self._rows += len(values)
        if sum(map(len, self._counts)) > 2 * MAX_CANDIDATES:
            self._merge(1, MAX_CANDIDATES)

    def finish(self) -> tuple[TermMap, Array]:
        """The column's features, and the share of rows in which each occurs."""
        rare = self.kind == "text" and self._rows >= SMALL_CORPUS
        self._merge(2 if rare else 1, MAX_TERMS)
        order = pc.sort_indices(self._terms[0]).to_numpy()
        if self.kind == "category":
            order = order[self._counts[0][order] < self._rows]  # a constant says nothing
        counts = self._counts[0][order]
        weights = np.ones(len(counts))
        if self.kind == "text":
            weights += np.log((1 + self._rows) / (1 + counts))
        terms = TermMap(self.column, self.kind, self._terms[0].take(order), weights)
        return terms, counts / max(self._rows, 1)

    def _merge(self, least: int, most: int) -> None:
        coded = pa.concat_arrays(self._terms).dictionary_encode()
        counts = np.bincount(coded.indices.to_numpy(), np.concatenate(self._counts))
        kept = np.flatnonzero(counts >= least)
        if len(kept) > most:
            kept = kept[np.argsort(-counts[kept], kind="stable")[:most]]
        self._terms, self._counts = [coded.dictionary.take(kept)], [counts[kept]]
