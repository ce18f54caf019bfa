"""Choosing a column's terms from their counts in each block, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.counts import Counts, Kind, Terms
from labelfront_runtime.views.terms import TermMap

MAX_TERMS = 200_000  # kept per column: the commonest
MAX_CANDIDATES = 1_000_000  # passed on by a block or a merge: the commonest
SMALL_CORPUS = 100  # with fewer rows than this, even a term seen once is kept


@dataclass(frozen=True)
class Frequencies:
    """In how many rows each term of one column occurs."""

    terms: Terms
    rows: Array

    @classmethod
    def of(cls, counts: Counts) -> "Frequencies":
        rows = np.bincount(counts.indices, minlength=len(counts.terms.hashes)).astype(np.int32)
        return cls(counts.terms, rows).commonest(MAX_CANDIDATES)

    @classmethod
    def merged(cls, parts: Sequence["Frequencies"]) -> "Frequencies":
        terms, indices = Terms.union([part.terms for part in parts])
        rows = np.bincount(indices, np.concatenate([part.rows for part in parts])).astype(np.int32)
        return cls(terms, rows).commonest(MAX_CANDIDATES)

    def commonest(self, most: int, least_rows: int = 1) -> "Frequencies":
        """Among equals, words go before pairs. So the words of a pair are kept with it."""
        kept = np.flatnonzero(self.rows >= least_rows)
        if len(kept) > most:
            merit = 2 * self.rows[kept] + (self.terms.firsts[kept] == 0)
            bar = np.partition(merit, -most)[-most]
            chosen = merit > bar
            chosen[np.flatnonzero(merit == bar)[: most - chosen.sum()]] = True
            kept = kept[chosen]
        if len(kept) == len(self.rows):
            return self
        return Frequencies(self.terms.take(kept), self.rows[kept])


def least_rows(rows: int) -> int:
    """In how many of these rows a text's term must occur to be kept."""
    return 2 if rows >= SMALL_CORPUS else 1


def fit_terms(column: str, kind: Kind, found: Frequencies, rows: int) -> tuple[TermMap, Array]:
    """The column's features, and the share of rows in which each occurs."""
    found = found.commonest(MAX_TERMS, least_rows(rows) if kind == "text" else 1)
    first, last = (found.terms.words.take(half) for half in found.terms.halves())
    pairs = pc.binary_join_element_wise(first, last, pa.scalar(" ", pa.large_string()))
    spelled = pc.if_else(found.terms.firsts == 0, first, pairs)
    order = pc.sort_indices(spelled).to_numpy()
    if kind == "category":
        order = order[found.rows[order] < rows]  # a constant says nothing
    counts = found.rows[order]
    weights = inverse_frequency(counts, rows) if kind == "text" else np.ones(len(counts))
    return TermMap(column, kind, spelled.take(order), weights), counts / max(rows, 1)


def inverse_frequency(counts: Array, rows: int) -> Array:
    return np.asarray(1 + np.log((1 + rows) / (1 + counts)))
