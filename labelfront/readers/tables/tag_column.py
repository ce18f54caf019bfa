"""Labels in one column, as tags or as a class."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.request import LabelFile
from labelfront.readers.tables.label_columns import LABEL_WORDS
from labelfront.readers.tables.survey import has_label_name
from labelfront.readers.tables.tags import Tags, as_vector, split_tags, whole_number
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown, unknown_labels
from labelfront_runtime.names import check_names
from labelfront_runtime.rows.chunk import Chunk, Places
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import MISSING, Spellings, composed, trimmed, usual_spellings

_FEW_CELLS = 30


def tag_cells(chunk: Chunk, place: int) -> Any:
    """An empty cell has no tags. In ARFF, null is unknown."""
    cells = chunk.strings(place).fill_null("?" if chunk.null_is_unknown else "")
    return composed(trimmed(cells, ()))


class TagSurvey:
    """The tags of one column, counted."""

    def __init__(self, column: str, known: LabelFile | None, context: Context) -> None:
        self.column = column
        self.tags: Counter[str] = Counter()
        self._cells: Counter[str] = Counter()
        self._context, self._file = context, known
        self._whole = set(known.names if known else ())
        self._unknown = {*MISSING, *context.options.missing} - self._whole
        self._separators: dict[str, str] = {}
        self._vector_lengths: set[int] = set()
        self._has_lists = False

    def add(self, chunk: Chunk) -> None:
        if self.column not in chunk.names:
            return
        tally = pc.value_counts(tag_cells(chunk, chunk.names.index(self.column)))
        counts = tally.field("counts").to_pylist()
        for cell, count in zip(tally.field("values").to_pylist(), counts, strict=True):
            if cell in self._unknown:
                continue
            if cell in self._cells or len(self._cells) < _FEW_CELLS:
                self._cells[cell] += count
            separator = self._context.options.label_separator
            tags = Tags([cell]) if cell in self._whole else split_tags(cell, separator)
            self._vector_lengths.add(len(tags.names) * tags.vector)
            self._has_lists |= tags.names != [cell]
            for each in tags.separators:
                self._separators.setdefault(each, cell)
            for name in set(tags.names):
                self.tags[name] += count
        self._context.check_labels(len(self.tags))

    @property
    def is_flag(self) -> bool:
        """Whether the column is one label, of yes and no, and not classes such as x and y."""
        words = {cell.lower() for cell in self._cells}
        if self._context.options.label_separator or len(self._whole) > 1 or not words:
            return False
        strays = sum(n for cell, n in self._cells.items() if cell.lower() not in LABEL_WORDS)
        if strays == 1 and self._cells.total() >= 10 and len(words) <= 3:
            return not any(word[0].isdecimal() for word in words - LABEL_WORDS.keys())
        letters = {word for word in words if word.isalpha() and len(word) == 1}
        paired = any(letters <= pair for pair in ({"y", "n"}, {"t", "f"}, {"x"}))
        classes = {0, -1} <= {LABEL_WORDS.get(word) for word in words}
        return not strays and paired and not classes and not any("," in word for word in words)

    @property
    def has_negative(self) -> bool:
        return any(LABEL_WORDS.get(cell.lower(), 1) < 1 for cell in self._cells)

    @property
    def vector_length(self) -> int:
        """Above 0 where every cell has a 0 or 1 for each label."""
        return max(self._vector_lengths) if len(self._vector_lengths) == 1 else 0

    def holds_classes(self, rows: int) -> bool:
        """Whether nearly every cell is one bare name, and none is more."""
        return not self._has_lists and self.tags.total() >= 0.9 * rows

    @property
    def seldom_repeats(self) -> bool:
        once = sum(count == 1 for count in self.tags.values())
        return once > 0.8 * self.tags.total()

    def labels(self, rows: int) -> tuple[list[str], dict[str, str]]:
        """The labels' names, and the codes that stand for them in the file."""
        self._check_separators()
        self._drop_points()
        if self.vector_length:
            names = self._file.names if self._file else list(map(str, range(self.vector_length)))
            return names, {}
        if self._file:
            return self._file.names, self._codes(self._file)
        if not self.tags:
            raise InputError("no_labels", f"The column {shown(self.column)} is empty.")
        vouched = self._context.options.label_separator or has_label_name(self.column)
        if rows >= 10 and self.seldom_repeats and not vouched:
            raise InputError(
                "no_labels",
                f"Hardly a value of {shown(self.column)} repeats, so it holds no labels. If it "
                "does, name what separates them with the option `label_separator`.",
            )
        names = sorted(usual_spellings(self.tags), key=label_order)
        check_names(names, "label")
        self._warn(names)
        return names, {}

    def _drop_points(self) -> None:
        """Among codes such as 599.0 and 780.6, the zero is part of the name."""
        if all(whole_number(tag).lstrip("-").isdecimal() for tag in self.tags):
            tags, self.tags = self.tags, Counter()
            for tag, count in tags.items():
                self.tags[tag if tag in self._whole else whole_number(tag)] += count

    def _check_separators(self) -> None:
        if len(self._separators) > 1:
            uses = " and ".join(f"{each!r} in {shown(c)}" for each, c in self._separators.items())
            raise InputError(
                "ambiguous_separator",
                f"The tags in column {shown(self.column)} have more than one separator: {uses}. "
                "Name the right one with the option `label_separator`.",
            )

    def _codes(self, file: LabelFile) -> dict[str, str]:
        known, codes = Spellings(file.names), file.codes
        strangers = [tag for tag in self.tags if known.place(tag) is None]
        if not strangers:
            return {}
        if not file.numbered or not all(tag.isdecimal() for tag in strangers):
            message = (
                f"The label file lacks these tags of {shown(self.column)}: {listed(strangers)}."
            )
            raise InputError("unknown_label", message)
        if past := [tag for tag in self.tags if tag.isdecimal() and tag not in codes]:
            message = f"The column {shown(self.column)} {file.out_of_range(past[0])}"
            raise InputError("unknown_label", message)
        return codes

    def _warn(self, names: list[str]) -> None:
        usual = set(names)
        if others := [tag for tag in self.tags if tag not in usual]:
            self._context.warn(
                "label_spellings",
                f"These tags were read as the labels that they differ from only in letter case, "
                f"width or a final period: {listed(others)}. A label file keeps them apart.",
            )
        if self._separators or self._context.options.label_separator:
            return
        for separator in " /+&":
            parts = {name: set(map(str.strip, name.split(separator))) for name in names}
            if joined := [name for name, each in parts.items() if len(each) > 1 and each <= usual]:
                self._context.warn(
                    "label_separator",
                    f"Each of {listed(joined)} was read as one label. If {separator!r} separates "
                    "labels, set the option `label_separator`.",
                )


def label_order(name: str) -> tuple[bool, int, str]:
    """Numbers by their size, then words."""
    return (False, len(name), name) if name.isdecimal() else (True, 0, name)


class TagReader:
    def __init__(self, schema: Schema, context: Context) -> None:
        self._schema, self._context = schema, context
        self._known = Spellings(schema.labels)
        self._exact = set(schema.labels)
        self._unknown = {*MISSING, *context.options.missing} - self._exact - {""}
        self._strangers: Counter[str] = Counter()

    def read(self, chunk: Chunk, places: Places) -> Any:
        width = len(self._schema.labels)
        place = places.get(self._schema.tag_column or "")
        if place is None:
            return sparse.csr_array((chunk.rows, width), dtype=np.int8)
        coded = tag_cells(chunk, place).dictionary_encode()
        codes, cells = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        indices: list[int] = []
        starts = [0]
        for code, (cell, count) in enumerate(zip(cells, np.bincount(codes).tolist(), strict=True)):
            found = self._labels(cell, count)
            if found is None:
                cause = f"is not a list of {width} zeros and ones, one for each label."
                raise chunk.refuse("bad_label_value", int((codes == code).argmax()), place, cause)
            indices += found
            starts.append(len(indices))
        signs = np.array([-1 if cell in self._unknown else 1 for cell in cells], np.int8)
        values = np.repeat(signs, np.diff(starts))
        if self._strangers:
            self._context.warn("unknown_labels", unknown_labels(self._strangers))
        return sparse.csr_array((values, indices, starts), shape=(len(cells), width))[codes]

    def _labels(self, cell: str, count: int) -> list[int] | None:
        schema = self._schema
        if cell in self._unknown:
            return list(range(len(schema.labels)))
        separator = self._context.options.label_separator
        names = [cell] if cell in self._exact else split_tags(cell, separator).names
        if schema.found.tag_vector and cell:
            return as_vector(names) if len(names) == len(schema.labels) else None
        places = {name: self._place(name) for name in names}
        self._strangers.update({name: count for name, place in places.items() if place is None})
        return sorted({place for place in places.values() if place is not None})

    def _place(self, tag: str) -> int | None:
        code = whole_number(tag)
        place = self._known.place(self._schema.label_codes.get(code, tag))
        return self._known.place(code) if place is None else place
