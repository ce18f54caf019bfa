"""Each column's kind, from the survey of its cells."""

import re
from collections.abc import Sequence

from labelfront.readers.context import Context
from labelfront.readers.table import Declared
from labelfront.readers.tables.profile import Profile
from labelfront.readers.tables.survey import Survey, has_date_name, has_id_name, has_key_name
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, nearest, shown
from labelfront_runtime.names import Names, tidy
from labelfront_runtime.schema import Column, Kind
from labelfront_runtime.values.words import FLAGS, usual_spellings

_CHOSEN = "set by the option `columns`"
_FEW = 50
_RESPELLED = 200
_SERIAL_DAYS = (20_000, 60_000)
_MEASURE_NAME = re.compile(r"(?i)year|age|time|day|week|month|hour|depth|dose|size|temp|^[txyz]$")
_UNNAMED = re.compile(r"Unnamed: \d+")

Verdict = tuple[Kind, str]


def decide_columns(
    survey: Survey, names: Sequence[str], declared: Declared, context: Context
) -> list[Column]:
    """The columns that are not labels. What they show of their spelling goes to the context."""
    chosen = _chosen_kinds(names, context)
    columns = []
    for name in names:
        if name in chosen:
            kind, reason = chosen[name], _CHOSEN
        else:
            kind, reason = _judge(name, survey, declared.kinds.get(name))
        if kind != "ignore" or not _UNNAMED.fullmatch(name):
            columns.append(Column(name=name, kind=kind, reason=reason))
    context.found.flags = [column.name for column in columns if column.name in declared.flags]
    for column in columns:
        if profile := survey.profiles.get(column.name):
            _note_spelling(column, profile, column.name in declared.kinds, context)
    _warn([column for column in columns if column.name not in chosen], survey, context)
    return columns


def _chosen_kinds(names: Sequence[str], context: Context) -> dict[str, Kind]:
    """A column that is named outright goes before a pattern."""
    index = Names(names)
    kinds: dict[str, Kind] = {}
    given = [(tidy(pattern), kind) for pattern, kind in context.options.columns.items()]
    for pattern, kind in sorted(given, key=lambda each: index.find(each[0]) is not None):
        if not (found := index.select(pattern)):
            raise InputError(
                "unknown_column",
                f"The option `columns` names {shown(pattern)}, and the file has no such column "
                f"besides its labels.{nearest(pattern, names)}",
            )
        kinds |= dict.fromkeys(found, kind)
    return kinds


def _judge(name: str, survey: Survey, declared: Kind | None) -> Verdict:
    profile, plain = survey.profiles.get(name), survey.plain[name]
    if profile is None and name not in survey.spans and plain and declared != "id":
        return "number", "numbers"
    profile = profile or Profile()
    if declared == "id":
        return "id", "the index of a pandas table"
    if not plain + profile.cells:
        return ("number", "numbers") if declared == "number" else ("ignore", "it has no values")
    if key := _as_key(name, profile, survey):
        return key
    if declared != "category" and (typed := _as_typed(name, profile, survey)):
        return typed
    return _as_words(profile, declared)


def _as_key(name: str, profile: Profile, survey: Survey) -> Verdict | None:
    span = survey.spans.get(name)
    if span and span.counts_rows and span.whole and survey.plain[name] == survey.rows:
        enough = 8 if span.low in (0, 1) else 20
        if has_id_name(name) or (survey.rows >= enough and not _MEASURE_NAME.search(name)):
            return "id", "it counts the rows"
    if not has_id_name(name) or not profile.values or profile.words > 3 * profile.cells:
        return None
    # "id" and "index" are also words, whose counts are mostly 0, and names of measurements.
    counted = profile.values.total()
    if span and not profile.cells and (not span.whole or 2 * span.zeros > counted):
        return None
    if len(profile.values) == counted:
        return "id", "its name is an identifier's, and no value repeats"
    if profile.values.keys() <= {"0", "1"} or not has_key_name(name):
        return None
    if len(profile.values) <= min(_FEW, counted // 10):
        return "category", "a key with few values"
    return "id", "a key that repeats"


def _as_typed(name: str, profile: Profile, survey: Survey) -> Verdict | None:
    """Where most cells are numbers or dates, the column is, and the other cells are errors."""
    plain = survey.plain[name]
    cells = plain + profile.cells - profile.blanks
    numbers = plain + profile.numbers
    if profile.units:
        # Only one unit is a measurement's. With several, these are codes such as 4a and 4b.
        numbers -= profile.units.total() - max(profile.units.values())
    if profile.dates and 2 * profile.dates >= cells:
        return "date", "dates"
    if profile.truths and profile.truths + numbers == cells:
        return "number", "true or false, as 1 or 0"
    if not numbers or (2 * numbers < cells and not _mostly_placeholders(profile, plain)):
        return None
    span = survey.spans.get(name)
    low, high = _SERIAL_DAYS
    if span and has_date_name(name) and low <= span.low <= span.high <= high:
        return "date", "a spreadsheet's serial dates"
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


def _note_spelling(column: Column, profile: Profile, declared: bool, context: Context) -> None:
    name, found = column.name, context.found
    worded = profile.truths or column.reason == _CHOSEN
    if column.kind == "number" and worded and set(map(str.lower, profile.values)) <= FLAGS.keys():
        found.flags.append(name)
    respell = not declared and not has_id_name(name) and len(profile.values) <= _RESPELLED
    if column.kind == "category" and respell:
        found.categories[name] = usual_spellings(profile.values)


def _warn(columns: list[Column], survey: Survey, context: Context) -> None:
    if ids := [column.name for column in columns if column.kind == "id"]:
        context.warn(
            "identifier",
            f"Identifiers are not features, and come back with every prediction: {listed(ids)}.",
        )
    if empty := [column.name for column in columns if column.kind == "ignore"]:
        context.warn("empty_columns", f"Columns with no values were left out: {listed(empty)}.")
    profiled = [(c, survey.profiles[c.name]) for c in columns if c.name in survey.profiles]
    if keys := [column.name for column, profile in profiled if _repeats(column, profile)]:
        context.warn(
            "repeating_key",
            f"Rows share values of {listed(keys)}. If these rows are related, random folds give "
            f'too good a score: set the job\'s `split` to {{"group": "{keys[0]}"}}.',
        )
    words = [(c, profile) for c, profile in profiled if c.kind in ("category", "text", "id")]
    if mixed := [
        c.name
        for c, p in words
        if 5 * (p.numbers + survey.plain[c.name]) >= p.cells > 0 and _undeclared(c)
    ]:
        context.warn(
            "mixed_column",
            f"Columns that mix numbers with words or units were not read as numbers: "
            f"{listed(mixed)}. The option `columns` changes that.",
        )


def _undeclared(column: Column) -> bool:
    return "declared" not in column.reason and not has_id_name(column.name)


def _repeats(column: Column, profile: Profile) -> bool:
    distinct, counted = len(profile.values), profile.values.total()
    if column.kind not in ("id", "category") or distinct in (1, counted):
        return False
    return has_key_name(column.name) or (distinct >= 20 and distinct >= min(2 * _FEW, counted / 20))
