"""Settling how the training data writes its decimals, dates and units, for all later rows."""

from collections.abc import Iterable
from typing import TypeVar

from labelfront.readers.context import Context
from labelfront.readers.tables.profile import Profile
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.schema import Percents, Schema
from labelfront_runtime.values.numbers import currency

T = TypeVar("T")

_NOTHING = Profile()
# A table with more columns of small numbers than this has measurements, and no percentages.
_FRACTION_COLUMNS = 500


def settle_spelling(survey: Survey, schema: Schema, context: Context) -> None:
    """An option decides, or else a column's own cells, or else the file's other columns."""
    found, options = context.found, context.options
    profiles = {name: survey.profiles.get(name, _NOTHING) for name in schema.number_names}
    marks = {name: survey.marks(name) for name in profiles}
    found.decimal = options.decimal or _only(_union(marks.values()))
    found.date_order = options.date_order or _only(_union(p.orders for p in profiles.values()))
    for name, profile in profiles.items():
        mark = _only(marks[name]) if marks[name] else found.decimal
        grouped = profile.commas if mark == "." else profile.points or name in survey.fractional
        if not options.decimal and (mark != found.decimal or (mark and grouped)):
            found.decimals[name] = mark
        if not found.date_order and (order := _only(profile.orders)):
            found.date_orders[name] = order
    for name in schema.names("number"):
        _settle_unit(name, profiles[name], survey, context)
    if len(found.fractions) > _FRACTION_COLUMNS:
        found.fractions = [name for name in found.fractions if profiles[name].units]


def _settle_unit(name: str, profile: Profile, survey: Survey, context: Context) -> None:
    found = context.found
    unit, count = (profile.units.most_common(1) or [("", 0)])[0]
    usual = 2 * count >= profile.numbers > 0
    largest = max(profile.bare.largest, survey.largest.get(name, 0))
    if unit == "%" and 2 * count >= profile.numbers + survey.plain[name]:
        sizes = profile.percents
        if sizes.largest:
            found.percents[name] = Percents(**vars(sizes))
        found.units[name] = unit
    # A workbook keeps 250% as 2.5.
    elif unit in ("", "%") and 0 < largest <= (10 if context.format == "xlsx" else 1):
        if unit or name in survey.fractional or not profile.bare.whole:
            found.fractions.append(name)
    elif unit and (usual or unit == "%" or currency(unit)):
        found.units[name] = unit


def _union(sets: Iterable[set[T]]) -> set[T]:
    return {each for group in sets for each in group}


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
