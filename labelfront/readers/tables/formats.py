"""Settling how the training data writes each column, for all later rows."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.table import Declared
from labelfront.readers.tables.column_names import has_id_name
from labelfront.readers.tables.profile import Profile, is_whole
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.errors import ambiguous
from labelfront_runtime.messages import shown
from labelfront_runtime.rows.features import date_readings
from labelfront_runtime.schema import Column, ColumnFormat, Percents
from labelfront_runtime.values.dates import LAST_YEAR, Dates, parse_dates
from labelfront_runtime.values.numbers import currency
from labelfront_runtime.values.words import FLAGS, same_numbers, usual_spellings

T = TypeVar("T")
Fields = dict[str, Any]

_NOTHING = Profile()
_REGIONS = {"emea", "apac", "latam", "apj", "anz", "mena", "row", "europe", "asia"}
_YEAR = 366 * 86_400
_LAST_NEAR_YEAR = 2049
_CLOCKS = {"Minutes and seconds": {"clock": "m:s"}, "Hours and minutes": {"clock": "h:m"}}


def settle_formats(
    columns: list[Column],
    survey: Survey,
    declared: Declared,
    exact: Collection[str],
    context: Context,
) -> None:
    """An option decides, or else a column's own cells, or else the file's other columns."""
    found, options = context.found, context.options
    # The many columns of a sparse table show nothing of how they are written.
    written = {*survey.profiles, *survey.largest, *declared.flags, *exact}
    columns = [column for column in columns if column.name in written]
    numeric = (column.name for column in columns if column.kind in ("number", "weight", "date"))
    marks = {name: survey.marks(name) for name in numeric}
    found.decimal = options.decimal or _only(mark for each in marks.values() for mark in each)
    formats: dict[str, Fields] = {}
    for column in columns:
        name, profile = column.name, survey.profiles.get(column.name, _NOTHING)
        fields = formats[name] = {}
        if name in marks and not options.decimal:
            mark = _only(marks[name]) if marks[name] else found.decimal
            grouped = profile.commas if mark == "." else profile.points or name in survey.fractional
            if mark != found.decimal or (mark and grouped):
                fields["decimal"] = mark or "mixed"
        if column.kind in ("number", "weight"):
            fields |= _number_format(name, profile, survey, context)
            fields["flags"] = name in declared.flags or _are_flags(profile)
        elif column.kind == "date":
            fields |= _date_format(name, profile, context)
        elif name in exact:
            fields["exact"] = True
        elif column.kind == "category":
            fields |= _category_format(name, profile, name in declared.kinds, survey, context)
    orders = (fields.get("date_order") for fields in formats.values())
    found.date_order = options.date_order or _only(o for o in orders if o in ("dmy", "mdy"))
    found.formats = {
        n: ColumnFormat(**fields) for n, fields in formats.items() if any(fields.values())
    }


def _are_flags(profile: Profile) -> bool:
    words = set(map(str.lower, profile.values)) if profile.numbers < profile.cells else set()
    return bool(words) and words <= FLAGS.keys()


def _number_format(name: str, profile: Profile, survey: Survey, context: Context) -> Fields:
    fields: Fields = {"multipliers": profile.multipliers}
    if profile.short_clocks and (clock := context.options.clock):
        fields["clock"] = clock
    elif profile.short_clocks and profile.long_clocks:
        cell = min(value for value in profile.values if value.count(":") == 1)
        cause = f"Column {shown(name)} has times with hours, and {shown(cell)} may lack them."
        raise ambiguous("bad_number", cause, _CLOCKS)
    unit, count = max(sorted(profile.units.items()), key=lambda pair: pair[1], default=("", 0))
    largest = max(profile.bare.max(initial=0) if profile.cells else 0, survey.largest.get(name, 0))
    if unit == "%" and 2 * count >= profile.numbers + survey.plain[name]:
        fields["unit"] = unit
        if len(sizes := profile.with_unit):
            whole = is_whole(sizes)
            fields["percents"] = Percents(smallest=sizes.min(), largest=sizes.max(), whole=whole)
    # A workbook keeps 250% as 2.5.
    elif unit in ("", "%") and 0 < largest <= (10 if context.format == "xlsx" else 1):
        fields["fractions"] = bool(unit) or name in survey.fractional or not is_whole(profile.bare)
    elif unit and (2 * count >= profile.numbers or unit == "%" or currency(unit)):
        fields["unit"] = unit
        sizes = profile.with_unit
        is_measure = unit != "%" and not currency(unit) and not profile.multipliers
        unlike = largest and len(sizes) and not sizes.min() / 10 <= largest <= 10 * sizes.max()
        if unlike and is_measure and name not in context.options.columns:
            cause = f"Column {shown(name)} is in {unit}, and its {largest:g} has no unit."
            kinds = {f"All numbers are in {unit}": "number", "Read it as a category": "category"}
            raise ambiguous(
                "bad_number", cause, {d: {"columns": {name: k}} for d, k in kinds.items()}
            )
    return fields


def _date_format(name: str, profile: Profile, context: Context) -> Fields:
    """The order that some cell proves, and the commonest time zone."""
    cells, last_year = sorted(profile.values), context.options.last_year
    dates = parse_dates(pa.array(cells, pa.string()), last_year)
    if not last_year:
        _check_century(name, cells, dates)
    offsets, counts = np.unique(dates.offsets[~np.isnan(dates.offsets)], return_counts=True)
    is_local = len(offsets) and not context.options.utc
    fields: Fields = {"utc_offset": int(offsets[counts.argmax()]) if is_local else 0}
    fields["last_year"] = last_year
    if context.options.date_order:
        return fields
    no_dmy, no_mdy = np.isnan(dates.dmy) & dates.valid, np.isnan(dates.mdy) & dates.valid
    if _seems_year_first(dates):
        if (no_dmy & no_mdy).any():
            return fields | {"date_order": "ymd"}
        cell = cells[(dates.valid & (dates.ymd != dates.values(None))).argmax()]
        cause = (
            f"The order of the dates in column {shown(name)}, such as {shown(cell)}, is unclear."
        )
        raise ambiguous("bad_date", cause, date_readings(cell))
    proofs = {"dmy": no_mdy & ~no_dmy, "mdy": no_dmy & ~no_mdy}
    return fields | {"date_order": _only(order for order, proof in proofs.items() if proof.any())}


def _check_century(name: str, cells: list[str], dates: Dates) -> None:
    """The year 61 may be that of a birth, or that in which a loan ends."""
    earlier = parse_dates(pa.array(cells, pa.string()), _LAST_NEAR_YEAR)
    if (unclear := earlier.values(None) < dates.values(None)).any():
        cause = f"The century of {shown(cells[unclear.argmax()])} in {shown(name)} is unclear."
        years = {"No date is in the future": date.today().year, "Dates reach 2068": LAST_YEAR}
        raise ambiguous("bad_date", cause, {d: {"last_year": year} for d, year in years.items()})


def _seems_year_first(dates: Dates) -> bool:
    """Days that are taken for years spread over decades, and so do few real dates."""
    year_first, usual = dates.ymd[dates.valid], dates.values(None)[dates.valid]
    if np.isnan(year_first).any() or (year_first == usual).all():
        return False
    span, usual_span = np.ptp(year_first), np.ptp(usual)
    return bool(not span >= usual_span or (span < 10 * _YEAR and usual_span > _YEAR / 4))


def _category_format(
    name: str, profile: Profile, declared: bool, survey: Survey, context: Context
) -> Fields:
    # Keys and declared values are what they are: of these, only unseen spellings are looked up.
    as_written = declared or has_id_name(name)
    known = sorted(profile.values) if as_written else usual_spellings(profile.values)
    if name in survey.has_na and na_is_a_code(known) and "NA" not in context.options.missing:
        known.append("NA")
    numbered = bool(survey.plain[name] or profile.numbers)
    fields = {"categories": known, "codes": numbered and not same_numbers(known)}
    decimal = None if context.options.decimal else _only(survey.marks(name))
    return fields | {"multipliers": profile.multipliers, "decimal": decimal}


def na_is_a_code(words: Collection[str]) -> bool:
    """Beside codes like it or regions, NA is Namibia or North America, and no missing value."""
    codes = {word for word in words if re.fullmatch("[A-Z][A-Z0-9]{1,3}", word)}
    alike = any(len(code) == 2 for code in codes) and 2 * len(codes) > len(words)
    answers = codes <= {"YES", "NO", "OK", "NG"}
    return (alike and not answers) or not _REGIONS.isdisjoint(map(str.lower, words))


def _only(choices: Iterable[T]) -> T | None:
    different = set(choices)
    return different.pop() if len(different) == 1 else None
