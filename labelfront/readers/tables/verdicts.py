"""One column's kind, and the reason for it."""

import re

import numpy as np

from labelfront.readers.tables.column_names import (
    has_code_name,
    has_date_name,
    has_entity_name,
    has_id_name,
    has_key_name,
    has_measure_name,
    has_serial_name,
)
from labelfront.readers.tables.profile import Profile, is_whole
from labelfront.readers.tables.span import Span
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.schema import Kind
from labelfront_runtime.values.numbers import currency
from labelfront_runtime.values.words import same_numbers

_FEW = 50
_LEVELS = 20
_DAYS_AS_DIGITS = (19_000_101, 21_001_231)
_EPOCHS = [(3 * 10**digits, 41 * 10**digits) for digits in (8, 11, 14, 17)]  # 1979 to 2099
_NUMBERED_DATES = {
    (20_000, 60_000): "a spreadsheet's serial dates",
    _EPOCHS[0]: "seconds since 1970",
    _EPOCHS[1]: "milliseconds since 1970",
}

Verdict = tuple[Kind, str]


def judge(name: str, survey: Survey, declared: Kind | None, coded: bool) -> Verdict:
    profile, plain = survey.profiles.get(name), survey.plain[name]
    if profile is None and name not in survey.spans and plain and declared not in ("id", "text"):
        return "number", "numbers"
    profile = profile or Profile()
    if declared == "text":
        return "text", "free text"
    if declared == "id":
        return "id", "the index of a pandas table"
    if not plain + profile.cells:
        return ("number", "numbers") if declared == "number" else ("ignore", "it has no values")
    if key := _as_key(name, profile, survey):
        return key
    if coded and not profile.dates and 2 * (plain + profile.numbers) >= plain + profile.cells:
        return "category", "declared as categorical"
    if not declared and (code := as_code(name, survey)):
        return code
    if declared != "category" and (typed := _as_typed(name, profile, survey)):
        return typed
    return _as_words(profile, declared)


def _as_key(name: str, profile: Profile, survey: Survey) -> Verdict | None:
    span = survey.spans.get(name)
    if span and span.counts_rows and span.whole and survey.plain[name] == survey.rows:
        enough = 8 if span.low in (0, 1) else 20
        if has_id_name(name) or (survey.rows >= enough and not has_measure_name(name)):
            return "id", "it counts the rows"
    if span and not profile.cells and not profile.repeats and (reason := _why_serial(name, span)):
        return "id", reason
    numbered = has_entity_name(name) and has_serial_name(name) and (not span or span.high >= 100)
    if (
        not (has_id_name(name) or numbered)
        or not profile.values
        or profile.words > 3 * profile.cells
    ):
        return None
    # "id" and "index" are also words, whose counts are mostly 0, and names of measurements.
    counted = profile.values.total()
    if span and not profile.cells and (not span.whole or 2 * span.zeros > counted):
        return None
    if not profile.repeats:
        return "id", "its name is an identifier's, and no value repeats"
    if profile.values.keys() <= {"0", "1"} or not (has_key_name(name) or numbered):
        return None
    if len(profile.values) <= min(_FEW, counted // 10):
        return "category", "a key with few values"
    return "id", "a key that repeats"


def _why_serial(name: str, span: Span) -> str | None:
    """Why whole numbers that never repeat are identifiers, if something shows that they are."""
    count = len(span.sample)
    if span.repeats or not span.whole or span.low < 0 or count < 8:
        return None
    # A Reynolds number is no identifier.
    close = span.rises or span.high <= 20 * span.low or span.expected_repeats >= 3
    if has_serial_name(name) and close and span.high >= 100:
        return "its name is an identifier's, and no value repeats"
    times = any(low <= span.low <= span.high <= high for low, high in (*_EPOCHS, _DAYS_AS_DIGITS))
    if count < _FEW or times or has_date_name(name) or has_measure_name(name):
        return None
    if span.expected_repeats >= 10:
        return "whole numbers that never repeat, as quantities this close would"
    if span.rises and 2 * span.low >= span.high and len(set(np.diff(span.sample))) > 1:
        return "serial numbers, which rise from row to row"
    return None


def as_code(name: str, survey: Survey) -> Verdict | None:
    """Mostly numbers, which may stand for categories. The model then gets both readings."""
    profile, span = survey.profiles.get(name, Profile()), survey.spans.get(name)
    cells, numbers = _cells_and_numbers(profile, survey.plain[name])
    distinct, counted = len(profile.values), profile.values.total()
    if not counted or 2 * numbers < cells or profile.dates or has_date_name(name):
        return None
    named = has_code_name(name) or has_serial_name(name) or has_id_name(name)
    whole = name not in survey.fractional and is_whole(profile.bare)
    unique = distinct >= 0.9 * counted
    possible = named or ((whole or not unique) and not has_measure_name(name))
    if (others := cells - numbers) and not profile.truths:
        # Cells that are rare and do not repeat are slips, and are refused as that.
        common = others >= max(3, cells / 50)
        letters = (
            max(map(len, profile.units), default=0) == 1 and len(profile.units) + profile.codes > 1
        )
        suffixed = profile.units.total() if letters else 0  # 4a and 4b
        coded = others <= profile.codes + profile.bounds + suffixed
        levels = common and distinct <= _LEVELS and (profile.repeated or profile.units)
        if not (levels or (coded and (named or profile.repeated or (common and possible)))):
            return None
        reason, unique = "numbers among other values", unique and possible and not profile.bounds
    elif others or profile.commas or profile.units:
        return None
    elif possible and profile.padded >= (1 if named else max(2, cells / 200)):
        reason = "codes with leading zeros"
    elif has_code_name(name) and span and span.low >= 100 and (whole or not unique):
        reason = "its name is a code's"
    elif distinct <= min(4 * _FEW, counted / 2) and not whole and same_numbers(profile.values):
        reason = "codes that differ only in their zeros"
    else:
        return None
    if unique and counted >= 8 and not (has_code_name(name) and profile.repeats):
        return "id", f"{reason}, different in each row"
    return "category", reason


def _cells_and_numbers(profile: Profile, plain: int) -> tuple[int, int]:
    """The cells that have a value, and the numbers among them that are in the column's one unit."""
    numbers = plain + profile.numbers
    for unit, count in profile.units.most_common(1):
        fits = 2 * count >= numbers or unit == "%" or currency(unit)
        numbers -= profile.units.total() - (count if fits else 0)
    return plain + profile.cells - profile.blanks, numbers


def _as_typed(name: str, profile: Profile, survey: Survey) -> Verdict | None:
    """Where most cells are numbers or dates, the column is, and the other cells are errors."""
    plain = survey.plain[name]
    cells, numbers = _cells_and_numbers(profile, plain)
    if profile.dates and 2 * profile.dates >= cells:
        return "date", "dates"
    if profile.truths and profile.truths + numbers == cells:
        return "number", "true or false, as 1 or 0"
    if not numbers or (2 * numbers < cells and not _mostly_placeholders(profile, plain)):
        return None
    span = survey.spans.get(name)
    if span and has_date_name(name):
        for (low, high), reason in _NUMBERED_DATES.items():
            if low <= span.low <= span.high <= high:
                return "date", reason
    return "number", "numbers"


def _mostly_placeholders(profile: Profile, plain: int) -> bool:
    """Many different numbers, among a few words such as "unknown"."""
    words = sum(not any(map(str.isdecimal, value)) for value in profile.values)
    digits = all(re.search(r"^[-+\d.,e]+$|^\D*$", value) for value in profile.values)
    return digits and words <= 3 and plain + len(profile.values) - words >= 10


def _as_words(profile: Profile, declared: Kind | None) -> Verdict:
    distinct, counted = len(profile.values), profile.values.total()
    phrases = profile.phrases / profile.cells
    coded = any(map(str.isdecimal, "".join(list(profile.values)[:5])))
    unique = distinct == counted >= (3 if coded else 8) or distinct >= 0.9 * counted >= _FEW
    if unique and phrases < 0.05:
        return "id", "one word, different in each row"
    if declared == "category":
        return "category", "declared as nominal"
    if profile.words >= 3.5 * profile.cells or (phrases >= 0.05 and 2 * distinct > counted):
        return "text", "free text"
    if phrases >= 0.3 and distinct > 2 * _FEW:
        return "text", "many different phrases"
    return "category", "words that repeat"
