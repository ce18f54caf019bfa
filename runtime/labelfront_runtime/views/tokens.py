"""Cutting texts into tokens, and hashing them, with array operations on their code points."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array

LONGEST_TOKEN = 40
PIECE_CHARACTERS = 2**17  # cut at a time, so that a huge text needs no huge arrays

# Scripts written without spaces: each character is a token, so each pair of them is a term.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_KNOWN, _SPACE, _INVISIBLE, _ALONE, _LETTER, _APOSTROPHE = (1 << bit for bit in range(6))
_PATTERNS = {
    _SPACE: r"[\p{Cc}\p{Z}]",
    _INVISIBLE: r"[\p{Cf}\x{FE00}-\x{FE0F}]",
    _ALONE: rf"[{_UNSPACED}\p{{S}}\p{{P}}]",  # so is each emoji and punctuation mark
    _LETTER: r"\p{L}",
    _APOSTROPHE: "['’]",  # dropped inside a word
}
_PAGE = 4096
_BLANK = re.compile("[ \n\t]")
# These tables are indexed by code point, and filled a page at a time as texts need them.
_kinds, _lower = np.zeros(0x110000, np.uint8), np.zeros(0x110000, np.uint32)


def mix(values: Array) -> Array:
    """SplitMix64's finaliser, which spreads every bit of a uint64 over all of them."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ (values >> 31))


# A string's hash is the sum of its code points, each times the multiplier of its place.
MULTIPLIERS = np.append(mix(np.arange(1, LONGEST_TOKEN + 1, dtype=np.uint64)) | 1, np.uint64(0))


class Tokens(NamedTuple):
    """Tokens in order. Token i is `text[starts[i]:stops[i]]`."""

    text: str
    starts: Array
    stops: Array
    rows: Array
    hashes: Array


def tokenize(texts: Sequence[str | None]) -> Iterator[Tokens]:
    """The tokens of all texts, a piece at a time. A long text runs over several pieces."""
    held: list[str] = []
    rows: list[int] = []
    size = 0
    for row, text in enumerate(texts):
        for part in _parts(text or ""):
            held.append(unicodedata.normalize("NFKC", part))
            rows.append(row)
            size += len(part)
            if size >= PIECE_CHARACTERS:
                yield _tokens(held, rows)
                held, rows, size = [], [], 0
    if held:
        yield _tokens(held, rows)


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def hash_words(points: Array, lengths: Array) -> Array:
    """The hashes of words whose code points follow one another. None is empty."""
    firsts = np.cumsum(lengths) - lengths
    positions = np.arange(len(points)) - np.repeat(firsts, lengths)
    return np.add.reduceat(points * MULTIPLIERS.take(positions, mode="clip"), firsts)


def _parts(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = start + PIECE_CHARACTERS
        if stop < len(text) and (blank := _BLANK.search(text, stop, stop + PIECE_CHARACTERS)):
            stop = blank.end()
        yield text[start:stop]
        start = stop


def _tokens(texts: list[str], rows: list[int]) -> Tokens:
    points = code_points(" ".join(["", *texts, ""]))
    ends = np.cumsum([len(text) + 1 for text in texts])  # the space after each text
    kinds = _kinds.take(points)
    if not kinds.all():
        _learn(np.unique(points[kinds == 0] // _PAGE))
        kinds = _kinds.take(points)
    points = _lower.take(points)
    for find in (_invisible, _inner_apostrophes):
        if len(dropped := find(kinds)):
            points, kinds = np.delete(points, dropped), np.delete(kinds, dropped)
            ends -= np.searchsorted(dropped, ends)

    inside, breaks = kinds & _SPACE == 0, kinds & (_SPACE | _ALONE) != 0
    edges = breaks[1:] | breaks[:-1]
    starts = np.flatnonzero(edges & inside[1:]) + 1
    lengths = np.flatnonzero(edges & inside[:-1]) + 1 - starts
    return Tokens(
        points.tobytes().decode("utf-32-le"),
        starts,
        starts + np.minimum(lengths, LONGEST_TOKEN),
        np.array(rows, np.int32)[np.searchsorted(ends, starts)],
        hash_words(points[inside], lengths),
    )


def _invisible(kinds: Array) -> Array:
    return np.flatnonzero(kinds & _INVISIBLE != 0)


def _inner_apostrophes(kinds: Array) -> Array:
    """The positions of the apostrophes that stand between two letters.

    A letter counts for only one of them, so rock'n'roll keeps its second.
    """
    positions = np.flatnonzero(kinds & _APOSTROPHE != 0)
    positions = positions[kinds[positions - 1] & kinds[positions + 1] & _LETTER != 0]
    if len(positions) < 2:
        return np.asarray(positions)
    order = np.arange(len(positions))
    run_starts = np.maximum.accumulate(order * (np.diff(positions, prepend=-2) != 2))
    return np.asarray(positions[(order - run_starts) % 2 == 0])


def _learn(pages: Array) -> None:
    points = (pages[:, None] * _PAGE + np.arange(_PAGE)).ravel()
    points = points[(points < 0xD800) | (points > 0xDFFF)]
    lowered = pc.utf8_lower(pa.array(map(chr, points.tolist()), pa.string()))
    kinds = np.full(len(points), _KNOWN, np.uint8)
    for kind, pattern in _PATTERNS.items():
        kinds[pc.match_substring_regex(lowered, pattern).to_numpy(zero_copy_only=False)] |= kind
    _lower[points] = code_points("".join(lowered.to_pylist()))
    _kinds[points] = kinds
