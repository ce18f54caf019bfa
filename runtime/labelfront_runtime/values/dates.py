"""Dates as seconds since 1970, in UTC where they name no zone.

`strptime` takes one format for a column and dateutil guesses cell by cell. Here each cell is read
in every order of day, month and year, so that the whole column decides which it is.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import DateOrder
from labelfront_runtime.values.numbers import digits
from labelfront_runtime.values.words import composed, look_up, mask, matches

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for length in (3, 4, 9)
}
_WEEKDAY = r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[T:]|,? +| at )(?P<h>\d\d?)[:.](?P<min>[0-5]\d)"
    r"(?:[:.](?P<s>[0-6]\d(?:\.\d+)?)(?:,\d+)?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?P<utc>Z|UTC|GMT)? ?"
    r"(?:(?P<sign>[+-])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?"
    # A zone's name is passed over, as many stand for several zones.
    r"(?: ?(?-i:[A-Z]{1,4}T|UTC|MSK)| ?\([\w ]+\)|\[[\w/]+\]| [a-z]+/[\w/]+)?)?$"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<m>[a-z]{3,9})\.?"
_EITHER_ORDER = rf"(?P<d>\d\d?)[-/](?P<m>\d\d?)[-/]{_YEAR}"
_DOTTED = r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)"
_PATTERNS = (
    r"(?P<y>\d{4})(?:[-/]|[.年년] ?)(?P<m>\d\d?)(?:[-/]|[.月월] ?)(?P<d>\d\d?)[.日일]?",
    _EITHER_ORDER,
    r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
    _DOTTED,
    rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
    rf"{_NAME} {_DAY},? {_YEAR}",
    rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)(?P<d>)",
    rf"{_NAME}[- ](?P<y>\d{{4}})(?P<d>)",
)
# C's `ctime` has the year after the time, and ISO 8601 may leave out its separators.
_REWRITES = {
    r"^(\w{3} \w{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})": r"\1 \2 \4 \3",
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": r"\1-\2-\3T\4:\5:\6",
}
LAST_YEAR = 2068  # POSIX reads two-digit years so.
_DAY_SECONDS = 86_400
_SERIAL_1970 = 25_569


@dataclass(frozen=True)
class Dates:
    """Cells read day first, month first and year first, with NaN where they cannot be.

    `offsets` has the seconds by which each cell's zone is ahead of UTC, and NaN where it has none.
    """

    dmy: Array
    mdy: Array
    ymd: Array
    offsets: Array

    @property
    def valid(self) -> Array:
        valid: Array = ~(np.isnan(self.dmy) & np.isnan(self.mdy) & np.isnan(self.ymd))
        return valid

    @property
    def ambiguous(self) -> Array:
        differ: Array = (self.dmy < self.mdy) | (self.dmy > self.mdy)
        return differ

    def values(self, order: DateOrder | None) -> Array:
        if order is None:
            return np.where(np.isnan(self.dmy), self.mdy, self.dmy)
        return {"dmy": self.dmy, "mdy": self.mdy, "ymd": self.ymd}[order]


def parse_dates(cells: Any, last_year: int | None = None) -> Dates:
    """Read trimmed strings. A year of two digits is no later than `last_year`."""
    year = partial(_year, latest=last_year or LAST_YEAR)
    dates = Dates(*np.full((4, len(cells)), np.nan))
    left = mask(pc.less(pc.binary_length(cells), 64)) & matches(cells, r"\d\d")
    if matches(cells.filter(left), "|".join(_REWRITES)).any():
        for pattern, replacement in _REWRITES.items():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    for pattern in _PATTERNS:
        if not left.any():
            break
        rows = np.flatnonzero(left)
        parts = pc.extract_regex(composed(cells.take(rows), "NFKC"), _WEEKDAY + pattern + _TIME)
        rows, parts = rows[mask(parts.is_valid())], parts.drop_null()
        dates.offsets[rows] = offsets = _offsets(parts)
        last, time = digits(parts, "y"), _time(parts) - np.nan_to_num(offsets)
        month = look_up(parts.field("m"), _MONTHS) if _NAME in pattern else digits(parts, "m")
        day = np.ones(len(rows)) if "(?P<d>)" in pattern else digits(parts, "d")
        moments = _midnight(year(last), month, day) + time
        dates.dmy[rows] = dates.mdy[rows] = dates.ymd[rows] = moments
        if pattern == _EITHER_ORDER:
            dates.mdy[rows] = _midnight(year(last), day, month) + time
        if pattern in (_EITHER_ORDER, _DOTTED):
            dates.ymd[rows] = _midnight(year(day), month, last) + time
        left[rows] = False
    return dates


def _year(written: Array, latest: int) -> Array:
    return np.where(written < 100, latest - (latest - written) % 100, written)


def _time(parts: Any) -> Array:
    hour = digits(parts, "h")
    half = look_up(parts.field("half"), {"a": 0, "p": 12})
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    seconds = hour * 3600 + digits(parts, "min") * 60 + digits(parts, "s")
    return np.where(hour <= 24, seconds, np.nan)


def _offsets(parts: Any) -> Array:
    sign = look_up(parts.field("sign"), {"+": 1, "-": -1})
    offsets = sign * (digits(parts, "zh") * 60 + digits(parts, "zm")) * 60
    return np.where(np.isnan(sign) & matches(parts.field("utc"), "."), 0, offsets)


def _midnight(year: Array, month: Array, day: Array) -> Array:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    first, following = (each.astype("M8[D]").astype(np.int64) for each in (months, months + 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (first + day <= following)
    return np.where(valid, (first + day - 1) * _DAY_SECONDS, np.nan)


def typed_dates(cells: Any) -> Array:
    """Arrow dates or timestamps."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[cells.type.unit]
    whole, part = np.divmod(cells.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(mask(cells.is_valid()), whole + part / per_second, np.nan)


def numbered_dates(numbers: Array) -> Array:
    """Numbers in a date column: a year, a spreadsheet's serial day, 20240131, or epoch time."""
    size, ones = np.abs(numbers), np.ones(len(numbers))
    small = np.where(size < 1e8, numbers, 0)
    return np.select(
        [(size >= 1000) & (size < 2200), size < 1e5, size < 1e7, size < 3e7, size < 1e11],
        [
            _midnight(small, ones, ones),
            np.round((small - _SERIAL_1970) * _DAY_SECONDS, 3),
            np.nan,
            _midnight(small // 10_000, small // 100 % 100, small % 100),
            numbers,
        ],
        np.where(size < 1e14, numbers / 1000, np.nan),
    )
