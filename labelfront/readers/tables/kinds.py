"""A table's columns, their spellings and their warnings, from the survey of its cells."""

import re
from collections.abc import Sequence

from labelfront.readers.context import Context
from labelfront.readers.table import Declared
from labelfront.readers.tables.column_names import (
    has_code_name,
    has_entity_name,
    has_id_name,
    has_key_name,
)
from labelfront.readers.tables.profile import Profile
from labelfront.readers.tables.survey import Survey
from labelfront.readers.tables.verdicts import judge
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, nearest, shown
from labelfront_runtime.names import Names, tidy
from labelfront_runtime.schema import Column, Kind
from labelfront_runtime.values.words import FLAGS, usual_spellings

_CHOSEN = "set by the option `columns`"
_GROUPS = 20
_SHORT_CODE = re.compile(r"[A-Z]{2,5}")
_UNNAMED = re.compile(r"Unnamed: \d+")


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
            kind, reason = judge(name, survey, declared.kinds.get(name), name in declared.coded)
        if kind != "ignore" or not _UNNAMED.fullmatch(name):
            columns.append(Column(name=name, kind=kind, reason=reason))
    context.found.flags = [column.name for column in columns if column.name in declared.flags]
    for column in columns:
        if profile := survey.profiles.get(column.name):
            _note_spelling(column, profile, column.name in declared.kinds, survey, context)
    context.found.group_column = _group_column(columns, survey)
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


def _note_spelling(
    column: Column, profile: Profile, declared: bool, survey: Survey, context: Context
) -> None:
    name, found = column.name, context.found
    worded = profile.truths or column.reason == _CHOSEN
    if column.kind == "number" and worded and set(map(str.lower, profile.values)) <= FLAGS.keys():
        found.flags.append(name)
    if column.kind != "category":
        return
    # Keys and declared values are what they are: of these, only unseen spellings are looked up.
    exact = declared or has_id_name(name)
    known = found.categories[name] = (
        sorted(profile.values) if exact else usual_spellings(profile.values)
    )
    if survey.plain[name] or profile.numbers:
        found.codes.append(name)
    short = sum(bool(_SHORT_CODE.fullmatch(word)) and word.lower() not in FLAGS for word in known)
    if profile.na and short >= max(2, 0.8 * len(known)) and "NA" not in context.options.missing:
        known.append("NA")  # Namibia, or North America


def _group_column(columns: list[Column], survey: Survey) -> str | None:
    """The key whose rows belong together. A code, such as a town's, is there to be learned."""
    keys = [
        column.name
        for column in columns
        if column.name in survey.profiles
        and len(survey.profiles[column.name].values) >= _GROUPS
        and _repeats(column, survey.profiles[column.name])
        and (column.kind == "id" or has_entity_name(column.name))
    ]
    return max(keys, key=has_entity_name, default=None)


def _warn(columns: list[Column], survey: Survey, context: Context) -> None:
    if ids := [column.name for column in columns if column.kind == "id"]:
        context.warn(
            "identifier",
            f"Identifiers are not features, and come back with every prediction: {listed(ids)}.",
        )
    if empty := [column.name for column in columns if column.kind == "ignore"]:
        context.warn("empty_columns", f"Columns with no values were left out: {listed(empty)}.")
    profiled = [(c, survey.profiles[c.name]) for c in columns if c.name in survey.profiles]
    keys = [c.name for c, profile in profiled if _repeats(c, profile) and "code" not in c.reason]
    if group := context.found.group_column:
        context.warn(
            "repeating_key",
            f"Rows share values of {shown(group)}. Unless a job says otherwise, it keeps them "
            f'together, as if you had set its `split` to {{"group": "{group}"}}.',
        )
    elif keys:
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
    named = has_id_name(column.name) or has_code_name(column.name)
    return not named and not re.search("declared|leading zeros", column.reason)


def _repeats(column: Column, profile: Profile) -> bool:
    distinct, counted = len(profile.values), profile.values.total()
    if column.kind not in ("id", "category") or distinct == 1 or not profile.repeats:
        return False
    named = has_key_name(column.name) or has_entity_name(column.name)
    return named or (distinct >= max(_GROUPS, min(100, counted / 20)))
