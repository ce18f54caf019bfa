"""Texts that are nearly the same, found by MinHash (Broder, 1997) without comparing all pairs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from labelfront.compiled import compiled
from labelfront.splits.groups import components
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.tokens import code_points, mix, tokenize

SIMILAR = 0.7  # the share of their words and pairs of words that near copies have in common
_END_CHARACTERS = 300  # Only the start and the end of a long text are compared.
_LEAST_WORDS, _LEAST_VOCABULARY = 5, 50  # of a distinctive text, and of the texts around it
_MULTIPLIERS = (mix(np.arange(1, 65, dtype=np.uint64)) | 1).astype(np.uint32)


class Sketches(NamedTuple):
    """Hashes of the words in each row's texts.

    Letter case, punctuation and numbers play no part.
    """

    distinctive: Array  # bool: whether two people are unlikely to write these words by chance
    hashes: Array  # uint64: equal for equal words
    signatures: Array  # uint8 (rows, 64): two rows agree in about the share of terms they share

    @classmethod
    def of(cls, columns: Sequence[Any], rows: int) -> "Sketches":
        counts, hashes = np.zeros(rows, np.int32), np.zeros(rows, np.uint64)
        least = np.full((rows, len(_MULTIPLIERS)), 2**32 - 1, np.uint32)
        vocabulary: set[int] = set()
        for cells in columns:
            for tokens in tokenize(_ends(cells).to_pylist()):
                initials = code_points(tokens.text)[tokens.starts].view("<U1")
                is_word = np.strings.isalpha(initials)
                words, owners = mix(tokens.hashes[is_word]), tokens.rows[is_word]
                if len(vocabulary) < _LEAST_VOCABULARY:
                    vocabulary.update(words.tolist())
                paired = owners[1:] == owners[:-1]
                terms = np.append(words, mix(3 * words[:-1] + words[1:])[paired])
                counts += np.bincount(owners, minlength=rows)
                _add_terms(terms, np.append(owners, owners[1:][paired]), hashes, least)
        distinctive = (counts >= _LEAST_WORDS) & (len(vocabulary) >= _LEAST_VOCABULARY)
        return cls(distinctive, hashes, least.astype(np.uint8))


def similar(signatures: Array) -> Array:
    """A number for each row, which it shares with the rows that are similar to it.

    Rows that agree in some band of four bytes become neighbours when sorted by that band, and only
    such neighbours are compared.
    """
    clusters = np.arange(len(signatures))
    for band in signatures.view(np.uint32).T:
        order = np.argsort(band, kind="stable")
        first, second = order[:-1], order[1:]
        candidates = (band[first] == band[second]) & (clusters[first] != clusters[second])
        first, second = first[candidates], second[candidates]
        alike = (signatures[first] == signatures[second]).mean(axis=1) >= SIMILAR
        merged = components(clusters[first[alike]], clusters[second[alike]], len(clusters))
        clusters = merged[clusters]
    return clusters


def _ends(cells: Any) -> Any:
    start = pc.utf8_slice_codeunits(cells, 0, _END_CHARACTERS)
    end = pc.utf8_slice_codeunits(cells, -_END_CHARACTERS)
    is_long = pc.greater(pc.utf8_length(cells), 2 * _END_CHARACTERS)
    return pc.if_else(is_long, pc.binary_join_element_wise(start, end, " "), cells)


@compiled()
def _add_terms(terms: Array, owners: Array, hashes: Array, least: Array) -> None:
    for i in range(len(terms)):
        hashes[owners[i]] += terms[i]
        term, row = np.uint32(terms[i] | np.uint64(1)), least[owners[i]]
        for k in range(len(_MULTIPLIERS)):
            row[k] = min(row[k], np.uint32(term * _MULTIPLIERS[k]))
