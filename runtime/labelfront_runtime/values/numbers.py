"""Numbers with decimal commas, thousands marks, units and accountants' signs."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Decimal
from labelfront_runtime.values.words import MISSING, composed, mask, matches, trimmed


def _pattern(point: str, thousands: str) -> str:
    groups = rf"({thousands}\d{{3}})+|({thousands}\d\d)+{thousands}\d{{3}}|([ ']\d{{3}})+"
    return rf"^[+-]?((\d+|[1-9]\d{{0,2}}({groups}))({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"


_WITH_POINT = _pattern(r"\.", ",")
_WITH_COMMA = _pattern(",", r"\.")
AMBIGUOUS = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_CLOCK = (
    r"^(?:(?P<d>\d{1,6}) days?,? )?"
    r"(?P<h>\d{1,3}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?$"
)
SHORT_CLOCK = r"^\d{1,3}:[0-5]\d$"
_ISO_DURATION = (
    r"^P(?:(?P<d>\d{1,6})D)?T(?:(?P<h>\d{1,9})H)?(?:(?P<m>\d{1,9})M)?(?:(?P<s>\d+(?:\.\d+)?)S)?$"
)
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_CURRENCY_CODES = {"EUR": "€", "USD": "$", "US$": "$", "GBP": "£", "CHF": "CHF"}
_INFINITE = r"(?i)^[+-]?(inf|infinity|∞)$"
_UNIT = (
    r"^(?P<sign>[-+]?)(?P<before>(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF) ?)?"
    r"(?P<number>[-+]?[\d.,' ]*\d)"
    r"(?P<after> ?[%\p{Sc}]| ?°[CF]?|\p{Ll}{1,4}|[MB]| \pL[\pL/23]{0,7}\.?"
    r"|[kKMGT]i?B|[kMG]?(?:Hz|Wh?|V)|mAh|[\p{Han}\p{Hangul}]{1,2})?$"
)
_REWRITES = {"[−–]": "-", "’": "'", r"^\((.*)\)$|^(.*\d)-$": r"-\1\2", r"(\d)K$": r"\1k"}
MULTIPLIERS = {
    suffix: size
    for size, suffixes in {
        1e3: "k K thousand Tsd.",
        1e4: "万",
        1e6: "M m mn million Mio.",
        1e8: "億 亿",
        1e9: "B b bn billion Mrd.",
    }.items()
    for suffix in suffixes.split()
}
_SAMPLE = 8
_LONG = 2000


def plain_numbers(cells: Any) -> Array | None:
    """A column as float64 with NaN for missing, if it holds only numbers as programs write them."""
    if pa.types.is_temporal(cells.type):
        return None
    if cells.type != pa.string():
        return _floats(cells)
    if cells.nbytes > _LONG * len(cells) and (pc.max(pc.binary_length(cells)).as_py() or 0) > _LONG:
        return None  # Arrow would copy the text into its error
    # A cast that fails is slow, as it goes on to the end.
    promising = len(cells) < 16 * _SAMPLE or _floats(cells[:_SAMPLE]) is not None
    if promising and (numbers := _floats(cells)) is not None:
        return numbers
    if _floats(trimmed(cells[:_SAMPLE], MISSING)) is None:
        return None
    return _floats(trimmed(cells, MISSING))


def _floats(cells: Any) -> Array | None:
    try:
        numbers: Array = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers


@dataclass(frozen=True)
class Numbers:
    """Cells read with a decimal point and with a decimal comma. NaN where they cannot be."""

    with_point: Array
    with_comma: Array
    units: Any

    @property
    def valid(self) -> Array:
        valid: Array = ~(np.isnan(self.with_point) & np.isnan(self.with_comma))
        return valid

    @property
    def ambiguous(self) -> Array:
        """Cells such as 1,234."""
        differ: Array = (self.with_point < self.with_comma) | (self.with_point > self.with_comma)
        return differ

    def values(self, decimal: Decimal | None) -> Array:
        """`decimal` settles the ambiguous cells. The others have one reading."""
        first, second = self.with_point, self.with_comma
        if decimal == ",":
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def parse_numbers(cells: Any) -> Numbers:
    """Read trimmed strings. A time of day, or a duration, is its seconds."""
    simple = matches(cells, r"^-?\d+([.,]\d+)?$") & ~matches(cells, AMBIGUOUS)
    values = np.full(len(cells), np.nan)
    values[simple] = pc.replace_substring(cells.filter(simple), ",", ".").cast(pa.float64())
    point, comma = (np.where(mask(pc.match_substring(cells, m)), np.nan, values) for m in ",.")
    units = pa.nulls(len(cells), pa.string())
    if not simple.all():
        others = _parse_any(cells.filter(~simple))
        point[~simple], comma[~simple] = others.with_point, others.with_comma
        units = pc.replace_with_mask(units, ~simple, others.units)
    return Numbers(point, comma, units)


def _parse_any(cells: Any) -> Numbers:
    cells = pc.if_else(pc.less(pc.binary_length(cells), 400), cells, "")
    cells = composed(cells, "NFKC")
    for pattern, replacement in _REWRITES.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _UNIT)
    bare = pc.binary_join_element_wise(parts.field("sign"), parts.field("number"), "")
    cells = pc.if_else(parts.is_valid(), bare, cells)
    units = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    readings = [_read(cells, _WITH_POINT, "[ ',]"), _read(cells, _WITH_COMMA, "[ '.]")]
    iso = pc.if_else(pc.ends_with(cells, "T"), None, pc.extract_regex(cells, _ISO_DURATION))
    clock = pc.coalesce(pc.extract_regex(cells, _CLOCK), iso)
    timed = mask(clock.is_valid())
    seconds = sum(digits(clock, name) * size for name, size in _SECONDS.items())
    infinite = matches(cells, _INFINITE)
    point, comma = (np.where(infinite, np.inf, np.where(timed, seconds, r)) for r in readings)
    return Numbers(point, comma, trimmed(units))


def currency(unit: str) -> str | None:
    """One spelling of the currency that a unit is, if it is one."""
    is_sign = bool(unit) and unicodedata.category(unit[-1]) == "Sc"
    return _CURRENCY_CODES.get(unit, unit if is_sign else None)


def split_multiplier(unit: str) -> tuple[str, str]:
    """`$k` as `$` and `k`. A unit that has no multiplier comes with an empty one."""
    for suffix in MULTIPLIERS:
        rest = unit.removesuffix(suffix).strip()
        if unit.endswith(suffix) and (not rest or currency(rest)):
            return rest, suffix
    return unit, ""


def digits(parts: Any, name: str) -> Array:
    """A group of `extract_regex` as numbers, 0 where it is absent."""
    values: Array = trimmed(parts.field(name)).cast(pa.float64()).fill_null(0).to_numpy()
    return values


def _read(cells: Any, pattern: str, thousands: str) -> Array:
    cells = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    cells = pc.replace_substring(pc.replace_substring_regex(cells, thousands, ""), ",", ".")
    values: Array = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values
