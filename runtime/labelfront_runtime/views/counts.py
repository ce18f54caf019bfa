"""How often each term occurs in each row of a column, before any vocabulary is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.tokens import code_points, hash_words, mix, tokenize

Kind = Literal["category", "text"]
FIRST_TOKENS, FIRST_WEIGHT = 15, 4  # a text's beginning, and what it counts for where stressed


@dataclass(frozen=True)
class Terms:
    """Distinct terms, known by 64-bit hashes: categories, or words and pairs of words."""

    hashes: Array  # ascending
    firsts: Array  # the hash of a pair's first word, and 0 for any other term
    words: Any  # a PyArrow array that spells the terms that are no pairs, in their order

    @classmethod
    def union(cls, parts: list["Terms"]) -> tuple["Terms", Array]:
        """The terms of all parts, and the place among them of each part's terms, in turn."""
        hashes, origins, indices = distinct(np.concatenate([part.hashes for part in parts]))
        firsts = np.concatenate([part.firsts for part in parts])
        joined = cls(hashes, firsts, pa.concat_arrays([part.words for part in parts]))
        return cls(hashes, firsts[origins], joined._words_at(origins)), indices

    def take(self, indices: Array) -> "Terms":
        """`indices` must ascend."""
        return Terms(self.hashes[indices], self.firsts[indices], self._words_at(indices))

    def halves(self) -> tuple[Array, Array]:
        """The places in `words` of each term's first and last word."""
        single = self.firsts == 0
        firsts = np.where(single, self.hashes, self.firsts)
        lasts = np.where(single, self.hashes, self.hashes - mix(self.firsts))
        words = self.hashes[single]
        return np.searchsorted(words, firsts), np.searchsorted(words, lasts)

    def _words_at(self, indices: Array) -> Any:
        single = self.firsts == 0
        return self.words.take((np.cumsum(single) - 1)[indices[single[indices]]])


@dataclass(frozen=True)
class Counts:
    """Row `rows[i]` has term `indices[i]`, `counts[i]` times. A long text may list a term twice."""

    terms: Terms
    row_count: int
    rows: Array
    indices: Array
    counts: Array
    early: Array  # int8: how many of those are among the row's first tokens

    def stressed(self) -> "Counts":
        """The counts in which the beginning of each text counts for more."""
        return replace(self, counts=self.counts + (FIRST_WEIGHT - 1) * self.early)

    def matrix(self, features: Array, width: int) -> Matrix:
        """Canonical CSR of the counts, given each term's feature, or -1 where it has none."""
        columns = features[self.indices]
        known = columns >= 0
        return count_matrix(
            self.rows[known], columns[known], self.counts[known], (self.row_count, width)
        )

    def of_words(self) -> Matrix:
        """Rows × `terms.words`."""
        single = self.terms.firsts == 0
        return self.matrix(np.where(single, np.cumsum(single) - 1, -1), len(self.terms.words))


def count_terms(kind: Kind, values: Any) -> Counts:
    """A missing category is the empty term, and so a category of its own."""
    if kind == "category":
        return _count_categories(values)
    pieces = list(_count_pieces(values))
    if len(pieces) == 1:
        return pieces[0]
    if not pieces:
        hashes, none = np.zeros(0, np.uint64), np.zeros(0, np.int32)
        return Counts(Terms(hashes, hashes, _strings([])), len(values), none, none, none, none)
    terms, indices = Terms.union([piece.terms for piece in pieces])
    starts = np.cumsum([0, *(len(piece.terms.hashes) for piece in pieces)])
    return Counts(
        terms,
        len(values),
        np.concatenate([piece.rows for piece in pieces]),
        np.concatenate([indices[at:][p.indices] for at, p in zip(starts, pieces, strict=False)]),
        np.concatenate([piece.counts for piece in pieces]),
        np.concatenate([piece.early for piece in pieces]),
    )


def hash_terms(kind: Kind, terms: Any) -> Array:
    """The hashes of spelled terms. A space parts the words of a pair."""
    if kind == "category":
        digests = (blake2b(term.encode(), digest_size=8).digest() for term in terms.to_pylist())
        return np.frombuffer(b"".join(digests), "<u8")
    split = pc.split_pattern(terms, " ")
    words, ends = split.flatten(), split.offsets.to_numpy()
    hashes = hash_words(code_points("".join(words.to_pylist())), pc.utf8_length(words).to_numpy())
    return np.asarray(hashes[ends[1:] - 1] + mix(hashes[ends[:-1]]) * (np.diff(ends) > 1))


def count_matrix(rows: Array, indices: Array, counts: Array, shape: tuple[int, int]) -> Matrix:
    """Canonical float64 CSR, in which the counts of one (row, place) are added up."""
    keys = rows.astype(np.int64) * shape[1] + indices
    order = keys.argsort()
    firsts = np.flatnonzero(_changes(keys[order]))
    sums = np.add.reduceat(counts[order], firsts, dtype=np.float64)
    kept = order[firsts]
    indptr = np.searchsorted(rows[kept], np.arange(shape[0] + 1))
    return csr(sums, indices[kept], indptr, shape[1])


def distinct(values: Array) -> tuple[Array, Array, Array]:
    """The distinct values in order, some place where each occurs, and each value's rank."""
    order = values.argsort()
    ordered = values[order]
    changes = _changes(ordered)
    ranks = np.empty(len(values), np.int32)
    ranks[order] = np.cumsum(changes, dtype=np.int32) - 1
    return ordered[changes], order[changes], ranks


def indices_in(known: Array, values: Array) -> Array:
    """Each value's place in the ascending `known`, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    indices = np.searchsorted(known, values)
    return np.where(known.take(indices, mode="clip") == values, indices, -1)


def _changes(ordered: Array) -> Array:
    changes = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return changes


def _strings(words: list[str]) -> Any:
    return pa.array(words, pa.large_string())


def _count_categories(values: Any) -> Counts:
    coded = values.cast(pa.large_string()).fill_null("").dictionary_encode()
    hashes, origins, indices = distinct(hash_terms("category", coded.dictionary))
    terms = Terms(hashes, np.zeros_like(hashes), coded.dictionary.take(origins))
    rows = np.arange(len(values), dtype=np.int32)
    cells = rows, indices[coded.indices.to_numpy()], np.ones_like(rows)
    return Counts(terms, len(values), *cells, np.zeros(len(rows), np.int8))


def _count_pieces(values: Any) -> Iterator[Counts]:
    last_hash, last_row = np.zeros(1, np.uint64), np.full(1, -1, np.int32)
    seen = 0  # tokens of the last row, in earlier pieces
    for text, starts, stops, rows, words in tokenize(values.to_pylist()):
        if not len(words):
            continue
        paired = np.concatenate([last_row, rows[:-1]]) == rows
        before = np.concatenate([last_hash, words[:-1]])[paired]
        positions = np.arange(len(rows)) - np.searchsorted(rows, rows) + seen * (rows == last_row)
        last_hash, last_row, seen = words[-1:], rows[-1:], positions[-1] + 1
        hashes, origins, indices = distinct(np.concatenate([words, mix(before) + words[paired]]))
        spelled = origins[origins < len(words)]
        spans = zip(starts[spelled].tolist(), stops[spelled].tolist(), strict=True)
        firsts = np.concatenate([np.zeros_like(words), before])[origins]
        terms = Terms(hashes, firsts, _strings([text[start:stop] for start, stop in spans]))
        keys = np.concatenate([rows, rows[paired]]).astype(np.int64) << 32 | indices
        first_keys = keys[np.concatenate([positions, positions[paired]]) < FIRST_TOKENS]
        keys, counts = np.unique(keys, return_counts=True)
        early = np.bincount(np.searchsorted(keys, first_keys), minlength=len(keys))
        owners, found, times = (part.astype(np.int32) for part in (keys >> 32, keys, counts))
        yield Counts(terms, len(values), owners, found, times, early.astype(np.int8))
