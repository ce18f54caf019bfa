"""LIBSVM multilabel text, and Extreme Classification text, which adds a header line.

scikit-learn's reader holds the whole file, guesses the first index for each file, and refuses
`0, 1 1:1`, unsorted indices and the header. So this one is our own, on Arrow's string kernels.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront.readers.source import Source
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import mask, matches

_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*")
_NUMBER = r"(?i)^([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|\?)$"
_PAIR = re.compile(r"(^|\s)(\d+|qid):[^\s,;:]+(\s|$)")
_LABELS = re.compile(r"[-+\d.,\s]*(#.*)?")
_ROW = re.compile(r"[-+\d.,\s]*\s(\d+|qid):[^\s,;:]+(\s|$)|\S*(\s+\d+:[^\s,;:]+){2}")


def recognises(source: Source) -> bool:
    lines, like = source.first_lines, source.context.like
    if _ROW.match(" " + lines[0]) or _ROW.match(lines[0]):
        return True
    expected = like is not None and like.format == "libsvm"
    return bool(_LABELS.fullmatch(lines[0])) and (expected or any(map(_PAIR.search, lines)))


@dataclass(frozen=True)
class Header:
    rows: int
    features: int
    labels: int


@dataclass(frozen=True)
class ParsedLines:
    """Features and labels in CSR form, with the numbers that the file gives them."""

    values: Array
    indices: Array
    starts: Array
    labels: Array
    label_starts: Array
    lines: Array


class Libsvm:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.header: Header | None = None

    def chunks(self) -> Iterator[ParsedLines]:
        """An empty line is a row only where a header counts it. A line of spaces always is."""
        count, begun = 0, False
        if (section := self._source.section) and section.start:
            begun = True
            if header := _HEADER.fullmatch(self._source.first_lines[0].partition("#")[0]):
                self.header, count = Header(*map(int, header.groups())), section.line - 2
        for piece in self._source.pieces():
            text, lines = piece.array(), piece.line + np.arange(piece.data.count(b"\n"))
            kept = np.ones(len(text), bool)
            if b"#" in piece.data:
                kept = ~matches(text, r"^\s*#")
                text = pc.list_element(pc.split_pattern(text, "#", max_splits=1), 0)
            filled = mask(pc.not_equal(text, ""))
            if not begun and (kept & filled).any():
                begun, first = True, int((kept & filled).argmax())
                if header := _HEADER.fullmatch(text[first].as_py()):
                    self.header = Header(*map(int, header.groups()))
                    kept[: first + 1] = False
            promised = self.header.rows if self.header else 0
            skipped = kept & ~filled & (count + np.cumsum(kept) > promised)
            kept &= ~skipped
            if (between := skipped & (np.cumsum(kept) > 0) & (np.cumsum(kept) < kept.sum())).any():
                message = f"Empty lines, such as line {lines[between][0]}, are not rows."
                self._source.context.warn("empty_lines", message)
            if kept.any():
                count += int(kept.sum())
                yield _parse(text.filter(kept), lines[kept], self._source.context)
        if self.header and self.header.rows != count and self._source.ends_file:
            cause = f"The first line promises {self.header.rows:,} rows, and the file has {count:,}"
            if count < self.header.rows:
                raise InputError("truncated", f"{cause}. It may be truncated.")
            raise InputError("bad_header", f"{cause}.")


@dataclass(frozen=True)
class _Tokens:
    cells: Any
    rows: Array
    lines: Array

    def where(self, kept: Array) -> "_Tokens":
        return _Tokens(self.cells.filter(kept), self.rows[kept], self.lines)

    def refuse(self, wrong: Array, code: str, cause: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            line = self.lines[self.rows[at]]
            raise InputError(code, f"Line {line}: {shown(self.cells[at].as_py())} {cause}")

    @property
    def starts(self) -> Array:
        return np.searchsorted(self.rows, np.arange(len(self.lines) + 1))


def _parse(text: Any, lines: Array, context: Context) -> ParsedLines:
    split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
    tokens = _Tokens(split.flatten(), pc.list_parent_indices(split).to_numpy(), lines)
    is_pair = pc.find_substring(tokens.cells, ":").to_numpy() >= 0
    late = np.append(False, is_pair[:-1] & ~is_pair[1:] & (np.diff(tokens.rows) == 0))
    tokens.refuse(late, "bad_row", "is not index:value. The file may be truncated.")
    pairs = tokens.where(is_pair & ~mask(pc.starts_with(tokens.cells, "qid:")))
    return ParsedLines(*_features(pairs, context), *_labels(tokens.where(~is_pair)), lines)


def _features(pairs: _Tokens, context: Context) -> tuple[Array, Array, Array]:
    halves = pc.split_pattern(pairs.cells, ":", max_splits=1)
    index, value = pc.list_element(halves, 0), pc.list_element(halves, 1)
    pairs.refuse(~mask(pc.ascii_is_decimal(index)), "bad_row", "is not index:value.")
    indices = index.cast(pa.float64()).to_numpy()
    if len(indices):
        highest = indices.argmax()
        where = f"Line {pairs.lines[pairs.rows[highest]]}"
        if context.like is None:
            context.check_index(int(min(indices[highest], 1e30)), where)
    values = plain_numbers(value)
    if values is None or np.isnan(values).any():
        pairs.refuse(~matches(value, _NUMBER), "bad_number", "has no number as its value.")
    assert values is not None
    pairs.refuse(np.isinf(values), "bad_number", "is not finite.")
    # Such an index is past the training data's, and is dropped.
    positions = np.minimum(indices, 2**31 - 1).astype(np.int32)
    if ((np.diff(indices) <= 0) & (np.diff(pairs.rows) == 0)).any():
        order = np.lexsort((indices, pairs.rows))
        twice = np.zeros(len(order), bool)
        twice[order[1:]] = (np.diff(indices[order]) == 0) & (np.diff(pairs.rows) == 0)
        pairs.refuse(twice, "bad_row", "repeats an index of its row.")
        values, positions = values[order], positions[order]
    return values, positions, pairs.starts


def _labels(tokens: _Tokens) -> tuple[Array, Array]:
    split = pc.split_pattern(tokens.cells, ",")
    rows = tokens.rows[pc.list_parent_indices(split).to_numpy()]
    labels = _Tokens(split.flatten(), rows, tokens.lines)
    labels = labels.where(mask(pc.not_equal(labels.cells, "")))
    wrong = ~matches(labels.cells, r"^[-+]?\d{1,15}(\.0*)?$")
    labels.refuse(wrong, "bad_label_value", "is not a label: labels are whole numbers.")
    return labels.cells.cast(pa.float64()).to_numpy().astype(np.int64), labels.starts
