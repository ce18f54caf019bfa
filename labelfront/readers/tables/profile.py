"""What the cells of a text column look like, counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.tables.repeats import Repeats
from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import DateOrder, Decimal
from labelfront_runtime.values.dates import parse_dates
from labelfront_runtime.values.numbers import parse_numbers
from labelfront_runtime.values.words import (
    MISSING_NUMBER,
    TRUE_FALSE,
    composed,
    look_up,
    mask,
    matches,
)

_UNITS = 100
_KEPT_CHARACTERS = 200
_SAMPLE = 256
_TEXTS = 2000
_CODE = r"^[A-Za-z\d]+([-./][A-Z\d]+)*$"
# Scripts that are written without spaces are prose too.
_PHRASE = r"\S[\s,;|]+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{4}"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|[^\s,;|]+"


@dataclass
class Sizes:
    """The magnitudes of numbers other than 0."""

    smallest: float = np.inf
    largest: float = 0.0
    whole: bool = True

    def add(self, numbers: Array) -> None:
        sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
        if len(sizes):
            whole = bool((sizes == np.rint(sizes)).all())
            self.merge(Sizes(float(sizes.min()), float(sizes.max()), whole))

    def merge(self, other: "Sizes") -> None:
        self.smallest = min(self.smallest, other.smallest)
        self.largest = max(self.largest, other.largest)
        self.whole &= other.whole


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
    padded: int = 0  # numbers with a leading zero, plain ones too
    codes: int = 0  # one word with digits that is no number, such as V45.1
    na: int = 0
    commas: int = 0
    points: int = 0
    only_point: int = 0
    only_comma: int = 0
    only_dmy: int = 0
    only_mdy: int = 0
    percents: Sizes = field(default_factory=Sizes)
    bare: Sizes = field(default_factory=Sizes)
    units: Counter[str] = field(default_factory=Counter)
    values: Counter[str] = field(default_factory=Counter)  # of the first rows, where they are many
    sampled: Repeats = field(default_factory=Repeats)

    @property
    def repeats(self) -> bool:
        return len(self.values) < self.values.total() or bool(self.sampled)

    @property
    def marks(self) -> set[Decimal]:
        """The decimal marks that some cell proves."""
        proofs: dict[Decimal, int] = {".": self.only_point, ",": self.only_comma}
        return {mark for mark, count in proofs.items() if count}

    @property
    def orders(self) -> set[DateOrder]:
        """The orders of day and month that some cell proves."""
        proofs: dict[DateOrder, int] = {"dmy": self.only_dmy, "mdy": self.only_mdy}
        return {order for order, count in proofs.items() if count}

    def merge(self, later: "Profile", distinct: int) -> None:
        for name, count in vars(later).items():
            if isinstance(count, int):
                setattr(self, name, getattr(self, name) + count)
        self.percents.merge(later.percents)
        self.bare.merge(later.bare)
        self.units.update(later.units)
        self.sampled.merge(later.sampled)
        room = max(0, distinct - len(self.values))
        self.values.update(dict(islice(later.values.items(), room)))

    def count_values(self, values: Any, counts: Array, distinct: int) -> None:
        """Count distinct values until there are plenty."""
        if (room := distinct - len(self.values)) > 0:
            for value, count in zip(values[:room].to_pylist(), counts.tolist(), strict=False):
                self.values[value] += count


def add_columns(profiles: Sequence[Profile], columns: Sequence[Any], distinct: int) -> None:
    """Count trimmed strings. All columns are matched at once, as patterns are slow to compile."""
    kept, weights = [], []
    for profile, cells in zip(profiles, columns, strict=True):
        counted = pc.value_counts(cells.drop_null())
        values, counts = counted.field("values"), counted.field("counts").to_numpy()
        profile.sampled.add(_ends(values), counts)
        # A few thousand texts show well enough whether texts repeat.
        most = min(distinct, _TEXTS) if values.nbytes > _KEPT_CHARACTERS * len(values) else distinct
        if (room := most - len(profile.values)) > 0:
            profile.count_values(composed(_ends(values[:room])), counts, most)
        values, counts = _thinned(values, counts)
        kept.append(_ends(values))
        weights.append(counts)
    edges = np.cumsum([0, *map(len, kept)])
    values, counts = composed(pa.concat_arrays(kept)), np.concatenate(weights)
    traits, numbers, units = _traits(values)
    percents = np.where(mask(pc.equal(units, "%")), numbers, np.nan)
    bare = np.where(mask(units.is_null()), numbers, np.nan)
    for name, trait in traits.items():
        totals = np.diff(np.append(0, np.cumsum(counts * trait))[edges])
        for profile, total in zip(profiles, totals.tolist(), strict=True):
            setattr(profile, name, getattr(profile, name) + total)
    for profile, (start, stop) in zip(profiles, pairwise(edges.tolist()), strict=True):
        profile.percents.add(percents[start:stop])
        profile.bare.add(bare[start:stop])
    united = np.flatnonzero(mask(units.is_valid()) & (traits["numbers"] > 0))
    owners = np.searchsorted(edges, united, side="right") - 1
    for owner, unit, count in zip(
        owners, units.take(united).to_pylist(), counts[united], strict=True
    ):
        if unit in (known := profiles[owner].units) or len(known) < _UNITS:
            known[unit] += int(count)


def _ends(values: Any) -> Any:
    """A long value's start and end, which are enough to tell it from others."""
    long = pc.greater(pc.binary_length(values), 2 * _KEPT_CHARACTERS)
    if not pc.any(long).as_py():
        return values
    half = _KEPT_CHARACTERS // 2
    ends = (pc.utf8_slice_codeunits(values, *part) for part in ((0, half), (-half,)))
    return pc.if_else(long, pc.binary_join_element_wise(*ends, ""), values)


def _thinned(values: Any, counts: Array) -> tuple[Any, Array]:
    """Patterns are slow, so a sample stands for many rare values, if none is a number or date."""
    rare = np.flatnonzero(counts == 1)
    if len(rare) < 4 * _SAMPLE:
        return values, counts
    step = len(rare) // _SAMPLE
    traits = _traits(_ends(values.take(rare[::step])))[0]
    if traits["numbers"].any() or traits["dates"].any():
        return values, counts
    counts = counts.copy()
    counts[rare] = 0
    counts[rare[::step]] = np.diff(np.arange(len(rare))[::step], append=len(rare))
    return values.filter(counts > 0), counts[counts > 0]


def _traits(values: Any) -> tuple[dict[str, Array], Array, Any]:
    """Each value's share in the counts of a `Profile`, its number and its unit."""
    traits = {
        "cells": np.ones(len(values), bool),
        "blanks": mask(pc.is_in(values, pa.array(MISSING_NUMBER))),
        "truths": ~np.isnan(look_up(values, TRUE_FALSE)),
        "phrases": matches(values, _PHRASE),
        "words": pc.count_substring_regex(values, _WORD).to_numpy(),
    }
    short = mask(pc.less(pc.binary_length(values), 64))
    short &= matches(values, r"(?i)\d|[０-９]|^[+-]?(inf|infinity|∞)$")
    cells = values.filter(short)
    numbers = parse_numbers(cells)
    dates = parse_dates(pc.if_else(numbers.valid, "", cells))
    for name, trait in {
        "numbers": numbers.valid,
        "commas": numbers.valid & mask(pc.match_substring(cells, ",")),
        "points": numbers.valid & mask(pc.match_substring(cells, ".")),
        "only_point": numbers.valid & np.isnan(numbers.with_comma),
        "only_comma": numbers.valid & np.isnan(numbers.with_point),
        "padded": matches(cells, r"^0\d+(\.\d+)?$"),
        "codes": matches(cells, _CODE) & ~numbers.valid & ~dates.valid,
        "dates": dates.valid,
        "only_dmy": dates.valid & np.isnan(dates.mdy),
        "only_mdy": dates.valid & np.isnan(dates.dmy),
    }.items():
        traits[name] = np.zeros(len(values), bool)
        traits[name][short] = trait
    sizes = np.full(len(values), np.nan)
    sizes[short] = numbers.values(None)
    units = pc.replace_with_mask(pa.nulls(len(values), pa.string()), short, numbers.units)
    return traits, sizes, units
