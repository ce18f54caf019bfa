"""Cells into the tags that they hold."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow.compute as pc

from labelfront.readers.labels.lists import LIST_START, list_items
from labelfront.readers.options import ReadOptions
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import SPACE, composed, trimmed

IN_BRACKETS = re.compile("[(（][^()（）\0]*[,;|，、；][^()（）\0]*[)）]")
BRACKETED = re.compile(r"""[\[{][^\d'",][^'",]*[\]}]""")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)\.0*")
_NAME_PIECES = 8


def tag_cells(chunk: Chunk, index: int, *, exact: bool) -> Any:
    """An empty cell has no tags. In ARFF, null is unknown. `exact` keeps a name's spaces."""
    cells = chunk.strings(index).fill_null("?" if chunk.null_is_unknown else "")
    bare = trimmed(cells, ())
    return composed(pc.if_else(pc.equal(bare, ""), bare, cells) if exact else bare)


def any_of(separators: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, separators)) or "(?!)")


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
        if isinstance(given, str):
            given = [] if given == "none" else [given]
        self.separators = list(separators if given is None else given)
        self._options, self._between = options, any_of(self.separators)
        self.whole = {n for n in names if LIST_START.match(n) or self._between.search(n)}
        self._has_joined_names = any(map(self._between.search, self.whole))

    def listed(self, cell: str) -> list[str] | None:
        """A cell's items, if it is written as a list."""
        options = self._options
        if not LIST_START.match(cell) or cell in self.whole or options.label_separator == "none":
            return None
        if options.exact_labels and BRACKETED.fullmatch(cell):
            return None
        return list_items(cell, options.label_key)

    def split(self, cell: str) -> tuple[list[str], bool]:
        """The tags of a cell that `tag_cells` gave, and whether it is written as a list."""
        parts = self.listed(cell)
        is_list = parts is not None
        if parts is None:
            parts = self._between.split(cell)
            if cell and (len(parts) == 1 or cell in self.whole):
                return [cell], False
            if self._has_joined_names or "(" in cell or "（" in cell:
                parts = self._split_carefully(cell)
        return [tag for part in parts if (tag := part.strip(SPACE))], is_list

    def _split_carefully(self, cell: str) -> list[str]:
        """Not in brackets, and not in a known name, of which the longest is taken."""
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
