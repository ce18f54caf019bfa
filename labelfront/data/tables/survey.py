"""A first pass over a table, so that a column's kind follows from all of its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.arrays import Array
from labelfront.data.chunk import Chunk
from labelfront.data.schema import DateOrder, Decimal
from labelfront.data.values.dates import parse_dates
from labelfront.data.values.numbers import AMBIGUOUS, parse_numbers
from labelfront.data.values.words import (
    MISSING,
    MISSING_NUMBER,
    TRUE_FALSE,
    composed,
    look_up,
    mask,
    matches,
    trimmed,
)

_DISTINCT = 50_000
_KEPT_CHARACTERS = 200
# Scripts that are written without spaces are prose too.
_PHRASE = r"\S[\s,;|]+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{4}"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|[^\s,;|]+"
_ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|^(index|idx|row|rowid|key|pk|#|no\.?|nr\.?)$"
    r"|^row[\s_.-]?(names?|num|number|no|nr|index)$|^__index_level_\d+__$|^level_0$"
    r"|^unnamed: 0(\.\d+)?$|^(user|customer|item|product|order|patient|session|movie|doc)id$)"
    r"|[a-z](Id|ID)$"
)
_DATE_NAME = re.compile(r"(?i:(^|[\s_.-])(date|datum|created|updated|modified)($|[\s_.-]))|Date$")


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def has_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


@dataclass
class Profile:
    """Counts of a column's cells. Cells that are plainly numbers are only in `Survey.plain`."""

    cells: int = 0
    numbers: int = 0
    blanks: int = 0
    truths: int = 0
    dates: int = 0
    phrases: int = 0
    words: int = 0
    marks: set[Decimal] = field(default_factory=set)
    has_comma: bool = False
    orders: set[DateOrder] = field(default_factory=set)
    units: Counter[str] = field(default_factory=Counter)
    values: Counter[str] = field(default_factory=Counter)

    def add(self, cells: Any) -> None:
        tally = pc.value_counts(cells.drop_null())
        values, counts = composed(tally.field("values")), tally.field("counts").to_numpy()
        self.cells += int(counts.sum())
        self.count_values(values, counts)
        self.blanks += int(counts[mask(pc.is_in(values, pa.array(MISSING_NUMBER)))].sum())
        self.phrases += int(counts[matches(values, _PHRASE)].sum())
        starts = pc.utf8_slice_codeunits(values, 0, _KEPT_CHARACTERS)
        self.words += int(counts @ pc.count_substring_regex(starts, _WORD).to_numpy())
        short = matches(values, r"(?i)^(.{0,20}\p{Nd}.{0,40}|[+-]?(inf|infinity|∞)|true|false)$")
        if short.any():
            self._add_short(values.filter(short), counts[short])

    def count_values(self, values: Any, counts: Array) -> None:
        """Count distinct values until there are plenty."""
        if (room := _DISTINCT - len(self.values)) > 0:
            ends = pc.utf8_slice_codeunits(values[:room], -_KEPT_CHARACTERS).to_pylist()
            for value, count in zip(ends, counts.tolist(), strict=False):
                self.values[value] += count

    def _add_short(self, values: Any, counts: Array) -> None:
        self.truths += int(counts[~np.isnan(look_up(values, TRUE_FALSE))].sum())
        numbers = parse_numbers(values)
        self.numbers += int(counts[numbers.valid].sum())
        self.marks |= numbers.marks()
        self.has_comma |= bool((numbers.valid & matches(values, ",")).any())
        united = numbers.valid & mask(numbers.units.is_valid())
        for unit, count in zip(
            numbers.units.filter(united).to_pylist(), counts[united], strict=True
        ):
            if unit in self.units or len(self.units) < 100:
                self.units[unit] += int(count)
        dates = parse_dates(values.filter(~numbers.valid))
        self.dates += int(counts[~numbers.valid][dates.valid].sum())
        self.orders |= dates.orders()


@dataclass
class Span:
    """The range of a number column that may be a key, a row counter or serial dates."""

    low: float = np.inf
    high: float = -np.inf
    whole: bool = True
    zeros: int = 0
    counts_rows: bool = True

    def add(self, numbers: Array) -> None:
        start = numbers[0] if self.high == -np.inf else self.high + 1
        self.counts_rows &= bool((numbers == start + np.arange(len(numbers))).all())
        numbers = numbers[np.isfinite(numbers)]
        self.low = min(self.low, numbers.min(initial=np.inf))
        self.high = max(self.high, numbers.max(initial=-np.inf))
        self.whole &= bool((numbers == np.rint(numbers)).all())
        self.zeros += int((numbers == 0).sum())


class Survey:
    """What a table's columns hold. Its memory does not grow with the rows."""

    def __init__(self, missing: Collection[str]) -> None:
        self.rows = 0
        self.names: dict[str, None] = {}
        self.plain: Counter[str] = Counter()
        self.profiles: defaultdict[str, Profile] = defaultdict(Profile)
        self.spans: dict[str, Span] = {}
        self._missing = [*MISSING, *missing]
        self._pointed: set[str] = set()

    def add(self, chunk: Chunk, skipped: Collection[str]) -> None:
        matrix, plain = chunk.plain
        self._meet(chunk)
        present = (chunk.rows - count_cells(matrix, np.isnan)) * plain
        self.plain.update(dict(zip(chunk.names, present.tolist(), strict=True)))
        for place, name in enumerate(chunk.names):
            if name in skipped:
                continue
            if not plain[place]:
                self._add_cells(chunk, place)
            elif name in self.spans:
                self._add_span(chunk, place)
        if chunk.matrix is None:
            self._find_points(chunk)
        self.rows += chunk.rows

    def marks(self, name: str) -> set[Decimal]:
        """The decimal marks that a column's text proves."""
        marks = self.profiles[name].marks if name in self.profiles else set()
        return marks | {"."} if name in self._pointed else marks

    def _meet(self, chunk: Chunk) -> None:
        """Choose which of the new columns to watch closely."""
        new = [(place, name) for place, name in enumerate(chunk.names) if name not in self.names]
        if not new:
            return
        top = chunk.plain[0][:3]
        with np.errstate(invalid="ignore"):
            steps = np.diff(top.toarray() if sparse.issparse(top) else top, axis=0)
        rising = (steps == 1).all(axis=0) & (chunk.rows > 1)
        for place, name in new:
            self.names[name] = None
            if rising[place] or has_id_name(name) or has_date_name(name):
                self.spans[name] = Span()

    def _add_cells(self, chunk: Chunk, place: int) -> None:
        profile, cells = self.profiles[chunk.names[place]], chunk.cells[place]
        if pa.types.is_temporal(cells.type):
            profile.cells += len(cells) - cells.null_count
            profile.dates += len(cells) - cells.null_count
        else:
            profile.add(trimmed(cells, self._missing))

    def _add_span(self, chunk: Chunk, place: int) -> None:
        name = chunk.names[place]
        self.spans[name].add(chunk.numbers(place))
        if has_id_name(name):
            tally = pc.value_counts(trimmed(chunk.strings(place), self._missing).drop_null())
            self.profiles[name].count_values(
                tally.field("values"), tally.field("counts").to_numpy()
            )

    def _find_points(self, chunk: Chunk) -> None:
        """Note the plain columns with a point that cannot be a thousands mark."""
        matrix = chunk.plain[0]
        for place in np.flatnonzero((np.floor(matrix) < matrix).any(axis=0)).tolist():
            name = chunk.names[place]
            if name not in self._pointed and chunk.is_text(place):
                for cells in (chunk.cells[place][:4], chunk.cells[place]):
                    if (matches(cells, r"\d\.|\.\d") & ~matches(cells, AMBIGUOUS)).any():
                        self._pointed.add(name)
                        break


def count_cells(matrix: Any, test: Any) -> Array:
    """How many cells of each column pass a test that zero fails."""
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[test(matrix.data)], minlength=matrix.shape[1])
    counts: Array = test(matrix).sum(axis=0)
    return counts
