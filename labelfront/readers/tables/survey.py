"""A first pass over a table, so that a column's kind follows from all of its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.tables.profile import Profile, add_columns
from labelfront_runtime.arrays import Array
from labelfront_runtime.rows.chunk import Chunk, count_cells
from labelfront_runtime.schema import Decimal
from labelfront_runtime.values.numbers import AMBIGUOUS
from labelfront_runtime.values.words import MISSING, matches, trimmed

# Distinct values are counted up to this many in a column, and fewer in a wide table.
_DISTINCT = 50_000
_KEY_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|^(index|idx|level_0|__index_level_\d+__)$"
    r"|^unnamed: 0(\.\d+)?$|^(user|customer|item|product|order|patient|session|movie|doc)id$)"
    r"|[a-z](Id|ID)$"
)
_COUNTER_NAME = re.compile(
    r"(?i)(key|pk|#|no\.?|nr\.?|row[\s_.-]?(id|names?|num|number|no|index)?)"
)
_LABEL_NAME = re.compile(r"(?i)label|(?<![a-z])tag|class|categor|target|topic|genre|^y$")
_DATE_NAME = re.compile(r"(?i:(^|[\s_.-])(date|datum|created|updated|modified)($|[\s_.-]))|Date$")


def has_key_name(name: str) -> bool:
    """Whether the name is an identifier's even where its values repeat."""
    return _KEY_NAME.search(name) is not None


def has_id_name(name: str) -> bool:
    return has_key_name(name) or _COUNTER_NAME.fullmatch(name) is not None


def has_label_name(name: str) -> bool:
    return _LABEL_NAME.search(name) is not None


def has_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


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
        self.largest: dict[str, float] = {}  # in size, of a dense table's plain numbers
        self.fractional: set[str] = set()
        self._missing = [*MISSING, *missing]
        self._pointed: set[str] = set()

    def add(self, chunk: Chunk, skipped: Collection[str]) -> None:
        matrix, plain = chunk.plain
        self._meet(chunk)
        present = (chunk.rows - count_cells(matrix, np.isnan)) * plain
        self.plain.update(dict(zip(chunk.names, present.tolist(), strict=True)))
        places = [place for place, name in enumerate(chunk.names) if name not in skipped]
        self._add_cells(chunk, [place for place in places if not plain[place]])
        for place in places:
            if plain[place] and chunk.names[place] in self.spans:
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

    def _add_cells(self, chunk: Chunk, places: list[int]) -> None:
        profiles, columns = [], []
        for place in places:
            profile, cells = self.profiles[chunk.names[place]], chunk.cells[place]
            if pa.types.is_temporal(cells.type):
                profile.cells += len(cells) - cells.null_count
                profile.dates += len(cells) - cells.null_count
            else:
                profiles.append(profile)
                columns.append(trimmed(cells, self._missing))
        if profiles:
            add_columns(
                profiles, columns, max(500, min(_DISTINCT, 20 * _DISTINCT // len(profiles)))
            )

    def _add_span(self, chunk: Chunk, place: int) -> None:
        name = chunk.names[place]
        self.spans[name].add(chunk.numbers(place))
        if has_id_name(name):
            tally = pc.value_counts(trimmed(chunk.strings(place), self._missing).drop_null())
            self.profiles[name].count_values(
                tally.field("values"), tally.field("counts").to_numpy(), _DISTINCT
            )

    def _find_points(self, chunk: Chunk) -> None:
        """Note the plain columns with a point that cannot be a thousands mark."""
        matrix = chunk.plain[0]
        fractional = np.flatnonzero((np.floor(matrix) < matrix).any(axis=0)).tolist()
        self.fractional.update(chunk.names[place] for place in fractional)
        sizes = np.fmax(np.fmax.reduce(matrix, initial=0), -np.fmin.reduce(matrix, initial=0))
        for name, size in zip(chunk.names, sizes.tolist(), strict=True):
            self.largest[name] = max(size, self.largest.get(name, 0))
        for rows in (min(16, chunk.rows), chunk.rows):
            places = [
                p for p in fractional if chunk.names[p] not in self._pointed and chunk.is_text(p)
            ]
            if places:
                cells = pa.concat_arrays([chunk.cells[place][:rows] for place in places])
                proof = matches(cells, r"\d\.|\.\d") & ~matches(cells, AMBIGUOUS)
                proven = np.any(proof.reshape(len(places), rows), axis=1)
                self._pointed.update(chunk.names[place] for place in compress(places, proven))
