"""Cells into the tags that they hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.labels.lists import LIST_START, list_items
from labelfront.readers.options import ReadOptions
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import composed, mask, matches, trimmed

IN_BRACKETS = re.compile("[(（][^()（）\0]*[,;|，、；][^()（）\0]*[)）]")
BRACKETED = re.compile(r"""[\[{(][^\d'",][^'",]*[\]})]""")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)\.0*")
_NAME_PIECES = 8


def tag_cells(chunk: Chunk, index: int, *, exact: bool) -> Any:
    """An empty cell has no tags. In ARFF, null is unknown. `exact` keeps a name's spaces."""
    cells = chunk.strings(index).fill_null("?" if chunk.null_is_unknown else "")
    bare = trimmed(cells, ())
    return composed(pc.if_else(pc.equal(bare, ""), bare, cells) if exact else bare)


def any_of(separators: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, separators)) or r"\b\B")


def whole_number(name: str) -> str:
    """3 for 3.0, which is what a column of classes becomes once it has a gap."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


@dataclass(frozen=True)
class Tags:
    """The tags of some cells. Each is `names[code]`, and `cells` has the index of its cell."""

    names: list[str]
    codes: Array
    cells: Array
    is_list: Array  # for each cell


class Splitter:
    """Splits lists, and other cells at `separators`, but never inside one of `names`.

    The option `label_separator` takes the place of `separators`.
    """

    def __init__(self, separators: Sequence[str], names: Iterable[str], options: ReadOptions):
        given = options.label_separator
        if isinstance(given, str):
            given = [] if given == "none" else [given]
        self.separators = list(separators if given is None else given)
        self._options, self._between = options, any_of(self.separators)
        self.whole = {n for n in names if LIST_START.match(n) or self._between.search(n)}

    def listed(self, cell: str) -> list[str] | None:
        """A cell's items, if it is written as a list."""
        options = self._options
        if not LIST_START.match(cell) or cell in self.whole or options.label_separator == "none":
            return None
        if options.exact_labels and BRACKETED.fullmatch(cell):
            return None
        return list_items(cell, options.label_key)

    def split(self, cells: Any) -> Tags:
        """Arrow cuts at the separators, and Python reads what may hold a list or a whole name."""
        special = matches(cells, rf"^(?:{LIST_START.pattern})|[(（]") | bool(self.whole)
        written = cells.filter(special).to_pylist()
        lists = list(map(self.listed, written))
        read = [
            self._split_carefully(cell) if items is None else items
            for cell, items in zip(written, lists, strict=True)
        ]
        cut = pc.split_pattern_regex(cells.filter(~special), self._between.pattern)
        try:
            parts = pa.concat_arrays([cut, pa.array(read, cut.type)])
        except UnicodeEncodeError as error:
            raise InputError("bad_name", f"The tag {error.object!r} is not valid text.") from None
        owners = np.argsort(special, kind="stable")[pc.list_parent_indices(parts).to_numpy()]
        is_list = special.copy()
        is_list[special] = [items is not None for items in lists]
        # A cell of one tag keeps the spaces that `tag_cells` left it.
        joined = (is_list | (np.bincount(owners, minlength=len(cells)) > 1))[owners]
        tags = pc.if_else(joined, trimmed(parts.flatten(), ()), parts.flatten())
        filled = mask(pc.not_equal(tags, ""))
        coded = tags.filter(filled).dictionary_encode()
        return Tags(coded.dictionary.to_pylist(), coded.indices.to_numpy(), owners[filled], is_list)

    def _split_carefully(self, cell: str) -> list[str]:
        """Not in brackets, and not in a known name, of which the longest is taken."""
        if cell in self.whole:
            return [cell]
        bare = cell
        if self._options.label_separator is None:
            bare = IN_BRACKETS.sub(lambda found: "\0" * len(found[0]), cell)
        cuts = list(self._between.finditer(bare))
        starts = [0, *(cut.end() for cut in cuts)]
        stops = [*(cut.start() for cut in cuts), len(cell)]
        names, first = [], 0
        while first < len(starts):
            last = min(first + _NAME_PIECES, len(starts) - 1)
            while last > first and cell[starts[first] : stops[last]].strip() not in self.whole:
                last -= 1
            names.append(cell[starts[first] : stops[last]])
            first = last + 1
        return names
