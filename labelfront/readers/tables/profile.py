"""What a column's cells look like, counted from the sample of its values."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.tables.sample import Sample
from labelfront_runtime.arrays import Array
from labelfront_runtime.values.dates import parse_dates
from labelfront_runtime.values.numbers import SHORT_CLOCK, parse_numbers, split_multiplier
from labelfront_runtime.values.words import MISSING_NUMBER, TRUE_FALSE, look_up, mask, matches

_CODE = r"^[A-Za-z\d]+([-./][A-Za-z\d]+)*$"
_BOUND = r"^([<>≤≥]=? ?|(\pL+ than|over|under) )-?[\d.,]+$|^[\d.,]+( ?\+| (or|and) \pL+)$"
# Scripts that are written without spaces are prose too.
_PHRASE = r"\S[\s,;|]+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{4}"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|[^\s,;|]+"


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
    bounds: int = 0  # such as 3+ or <0.05
    repeated: int = 0  # cells that are no numbers, and occur at least three times
    commas: int = 0
    points: int = 0
    only_point: int = 0
    only_comma: int = 0
    short_clocks: int = 0
    long_clocks: int = 0
    multipliers: bool = False
    with_unit: Array = field(default_factory=lambda: np.zeros(0))  # their sizes, other than 0
    bare: Array = field(default_factory=lambda: np.zeros(0))  # the sizes of the other numbers
    units: Counter[str] = field(default_factory=Counter)
    values: Counter[str] = field(default_factory=Counter)

    @property
    def repeats(self) -> bool:
        return len(self.values) < self.values.total()


def profiles_of(samples: Mapping[str, Sample], plain: Mapping[str, int]) -> dict[str, Profile]:
    """All columns are matched at once, as patterns are slow to compile."""
    weights = {name: sample.weights for name, sample in samples.items()}
    values = pa.array([value for each in weights.values() for value in each], pa.string())
    traits, sizes, units = _traits(values)
    often = np.array([count >= 3 for each in weights.values() for count in each.values()], bool)
    traits["repeated"] = often & ~traits["numbers"] & ~traits["blanks"]
    edges = pairwise(np.cumsum([0, *map(len, weights.values())]).tolist())
    profiles = {}
    for (name, sample), (start, stop) in zip(samples.items(), edges, strict=True):
        counts = np.array(list(weights[name].values()), float)
        counts *= sample.cells / max(counts.sum(), 1)
        totals = np.rint([counts @ trait[start:stop] for trait in traits.values()]).astype(int)
        profile = Profile(**dict(zip(traits, totals.tolist(), strict=True)), values=weights[name])
        for trait in ("cells", "numbers", "words"):
            setattr(profile, trait, max(0, getattr(profile, trait) - sample.plain))
        _add_units(profile, sizes[start:stop], units[start:stop], counts, plain[name])
        profiles[name] = profile
    return profiles


def is_whole(numbers: Array) -> bool:
    return bool((numbers == np.rint(numbers)).all())


def _add_units(profile: Profile, sizes: Array, units: Array, counts: Array, plain: int) -> None:
    sized = np.isfinite(sizes) & (sizes > 0)
    profile.with_unit, profile.bare = sizes[sized & (units != "")], sizes[sized & (units == "")]
    given = (units != "") & ~np.isnan(sizes)
    for unit, count in zip(units[given], counts[given].tolist(), strict=True):
        profile.units[unit] += round(count)
    parts = {unit: split_multiplier(unit) for unit in profile.units}
    suffixes = {suffix for _, suffix in parts.values()}
    if plain + profile.numbers > profile.units.total():
        suffixes.add("")
    if "B" in parts and is_whole(sizes[units == "B"]):  # 512B is bytes, and 4B a flat.
        return
    # Alone, M is as good as a unit, and beside plain numbers 5m may be metres.
    profile.multipliers = "k" in suffixes or (len(suffixes) > 1 and bool(suffixes - {"", *"mbB"}))
    if profile.multipliers:
        written, profile.units = profile.units, Counter()
        for unit, (rest, _) in parts.items():
            profile.units[rest] += written[unit]
        del profile.units[""]


def _traits(values: Any) -> tuple[dict[str, Array], Array, Array]:
    """Each value's share in the counts of a `Profile`, its number's size and its unit."""
    traits = {
        "cells": np.ones(len(values), bool),
        "blanks": mask(pc.is_in(values, pa.array(MISSING_NUMBER))),
        "truths": ~np.isnan(look_up(values, TRUE_FALSE)),
        "phrases": matches(values, _PHRASE),
        "words": pc.count_substring_regex(values, _WORD).to_numpy(),
    }
    short = mask(pc.less(pc.binary_length(values), 64)) & ~traits["blanks"]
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
        "bounds": matches(cells, _BOUND),
        "dates": dates.valid,
        "short_clocks": matches(cells, SHORT_CLOCK),
        "long_clocks": matches(cells, r"^\d+:\d\d:\d\d"),
    }.items():
        traits[name] = np.zeros(len(values), bool)
        traits[name][short] = trait
    sizes, units = np.full(len(values), np.nan), np.full(len(values), "", object)
    sizes[short] = np.abs(numbers.values(None))
    units[short] = numbers.units.fill_null("").to_numpy(zero_copy_only=False)
    return traits, sizes, units
