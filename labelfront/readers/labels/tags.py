"""Cells into the tags that they hold."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.labels.lists import list_items
from labelfront.readers.options import ReadOptions
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import tidy
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import composed, mask, matches, trimmed

SEPARATORS = ("|", ";", ",", "\n")
IN_BRACKETS = r"\([^()]*[,;|][^()]*\)"

_LIST_START = r"""^([\[{("']|c\(|u['"]|set\(\))"""
# Lists that Arrow splits: how to tell one, the characters around it, and what is between its tags.
_PLAIN_LISTS = (
    (r'^\["[^"\\]*"(, ?"[^"\\]*")*\]$', 2, '", ?"'),
    (r"^\['[^'\\]*'(, ?'[^'\\]*')*\]$", 2, "', ?'"),
    (r"^\[[\d.]+(, ?[\d.]+)*\]$", 1, ","),
)
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)\.0*")
_NAME_PIECES = 8


class Tags(NamedTuple):
    """`names[codes[i]]` is a tag of the cell `cells[i]`. A cell's tags are in its own order."""

    cells: Array
    codes: Array
    names: list[str]
    is_list: Array


def tag_cells(chunk: Chunk, place: int) -> Any:
    """An empty cell has no tags. In ARFF, null is unknown."""
    cells = chunk.strings(place).fill_null("?" if chunk.null_is_unknown else "")
    return composed(trimmed(cells, ()))


def whole_number(name: str) -> str:
    """3 for 3.0, which is what a column of classes becomes once it has a gap."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def label_order(name: str) -> tuple[bool, int, str]:
    """Numbers by their size, then words."""
    return (False, len(name), name) if name.isdecimal() else (True, 0, name)


class Splitter:
    """Splits lists, and other cells at `separators`, but never inside one of `names`.

    The option `label_separator` takes the place of `separators`.
    """

    def __init__(self, separators: Sequence[str], names: Iterable[str], options: ReadOptions):
        given = options.label_separator
        self.separators = list(separators if given is None else [given] * (given != "none"))
        self._options = options
        self._pattern = "|".join(map(_literal, self.separators))
        self._between = re.compile("|".join(map(re.escape, self.separators)) or "(?!)")
        odd = re.compile(f"{_LIST_START}|{self._between.pattern}")
        self._whole = set(filter(odd.search, names))
        self._has_joined_names = any(map(self._between.search, self._whole))

    def split(self, cells: Any) -> Tags:
        """The tags of trimmed strings."""
        whole = mask(pc.is_in(cells, pa.array(self._whole, pa.string())))
        is_list, pieces = self._lists(cells, ~whole)
        joined = ~whole & ~is_list & (matches(cells, self._pattern) if self._pattern else False)
        careful = joined & self._has_joined_names
        if self._options.label_separator is None and joined.any():
            careful |= joined & matches(cells, IN_BRACKETS)
        if (plain := joined & ~careful).any():
            pieces.append(_flat(plain, pc.split_pattern_regex(cells.filter(plain), self._pattern)))
        apart = list(map(self._split_carefully, cells.filter(careful).to_pylist()))
        pieces.append(_flat(careful, _as_lists(apart)))
        single = ~is_list & ~joined
        pieces.append((np.flatnonzero(single), cells.filter(single)))
        owners = np.concatenate([at for at, _ in pieces])
        tags = composed(trimmed(pa.concat_arrays([each for _, each in pieces])))
        coded = tags.drop_null().dictionary_encode()
        names = coded.dictionary.to_pylist()
        return Tags(owners[mask(tags.is_valid())], coded.indices.to_numpy(), names, is_list)

    def _lists(self, cells: Any, among: Array) -> tuple[Array, list[tuple[Array, Any]]]:
        is_list = np.zeros(len(cells), bool)
        pieces: list[tuple[Array, Any]] = []
        left = among & matches(cells, _LIST_START)
        if self._options.label_separator == "none" or not left.any():
            return is_list, pieces
        for pattern, edge, between in _PLAIN_LISTS:
            if (plain := left & matches(cells, pattern)).any():
                inner = pc.utf8_slice_codeunits(cells.filter(plain), edge, -edge)
                pieces.append(_flat(plain, pc.split_pattern_regex(inner, between)))
                is_list, left = is_list | plain, left & ~plain
        key = self._options.label_key
        items = [list_items(cell, key) for cell in cells.filter(left).to_pylist()]
        is_list[left] = [each is not None for each in items]
        pieces.append(_flat(left, _as_lists([each or [] for each in items])))
        return is_list, pieces

    def _split_carefully(self, cell: str) -> list[str]:
        """Not in brackets, and not in a known name, of which the longest is taken."""
        if self._options.label_separator is None:
            bare = re.sub(IN_BRACKETS, lambda found: "\0" * len(found[0]), cell)
        else:
            bare = cell
        cuts = list(self._between.finditer(bare))
        starts = [0, *(cut.end() for cut in cuts)]
        stops = [*(cut.start() for cut in cuts), len(cell)]
        names, first = [], 0
        while first < len(starts):
            last = min(first + _NAME_PIECES, len(starts) - 1)
            while last > first and tidy(cell[starts[first] : stops[last]]) not in self._whole:
                last -= 1
            names.append(cell[starts[first] : stops[last]])
            first = last + 1
        return names


def _literal(text: str) -> str:
    """A pattern for Arrow, whose escapes are not Python's."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def _as_lists(rows: list[list[str]]) -> Any:
    try:
        return pa.array(rows, pa.list_(pa.string()))
    except UnicodeError:
        raise InputError("bad_name", "A label's name holds an invalid character.") from None


def _flat(chosen: Array, lists: Any) -> tuple[Array, Any]:
    return np.flatnonzero(chosen)[pc.list_parent_indices(lists).to_numpy()], lists.flatten()
