"""A table's columns, their second readings and their warnings, from the survey of its cells."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from labelfront.readers.context import Context
from labelfront.readers.table import Declared
from labelfront.readers.tables.column_names import has_entity_name, has_key_name, has_weight_name
from labelfront.readers.tables.formats import settle_formats
from labelfront.readers.tables.profile import Profile
from labelfront.readers.tables.survey import Survey
from labelfront.readers.tables.verdicts import as_code, judge
from labelfront.readers.tables.weights import check_one_weight
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, nearest, shown
from labelfront_runtime.names import Names, tidy
from labelfront_runtime.schema import NO_FEATURES, Column, ColumnFormat, Kind

_GROUPS = 20
_UNNAMED = re.compile(r"Unnamed: \d+")


def decide_columns(
    survey: Survey, names: Sequence[str], declared: Declared, context: Context
) -> list[Column]:
    """The columns that are not labels. Their formats go to the context."""
    options = context.options
    chosen = _selected(options.columns, "columns", names)
    check_one_weight([name for name, kind in chosen.items() if kind == "weight"])
    columns = []
    for name in names:
        if name in chosen:
            kind, reason = chosen[name], "set by the option `columns`"
        else:
            kind, reason = judge(name, survey, declared.kinds.get(name), name in declared.coded)
        if kind != "ignore" or not _UNNAMED.fullmatch(name):
            columns.append(Column(name=name, kind=kind, reason=reason))
    group = context.found.group_column = _group_column(columns, chosen, survey)
    has_features = any(c.name != group and c.kind not in NO_FEATURES for c in columns)
    if group and group not in chosen and has_features:
        # As a feature, a key would be in the model by name, and its folds could not learn from it.
        key = Column(name=group, kind="id", reason="a key that repeats")
        columns = [key if column.name == group else column for column in columns]
    exact = _selected(dict.fromkeys(options.exact, "category"), "exact", names)
    settle_formats(columns, survey, declared, exact, context)
    told = {*chosen, *declared.kinds, *declared.coded}
    judged = (c.name for c in columns if c.kind == "category" and c.name not in told)
    codes = {name for name in judged if as_code(name, survey)}
    _warn([column for column in columns if column.name not in chosen], declared, survey, context)
    return _with_second_readings(columns, codes, survey, context)


def _selected(kinds: Mapping[str, Kind], option: str, names: Sequence[str]) -> dict[str, Kind]:
    """A column that is named outright goes before a pattern."""
    index = Names(names)
    selected: dict[str, Kind] = {}
    given = [(tidy(pattern), kind) for pattern, kind in kinds.items()]
    for pattern, kind in sorted(given, key=lambda each: index.find(each[0]) is not None):
        if not (found := index.select(pattern)):
            raise InputError(
                "unknown_column",
                f"The option `{option}` names {shown(pattern)}, and the file has no such column "
                f"besides its labels.{nearest(pattern, names)}",
            )
        selected |= dict.fromkeys(found, kind)
    return selected


def _with_second_readings(
    columns: list[Column], codes: set[str], survey: Survey, context: Context
) -> list[Column]:
    """Codes are also numbers, and spellings that were merged are also kept apart."""
    formats, merged, result = context.found.formats, [], []
    for column in columns:
        name, second = column.name, None
        known = formats[name].categories if name in formats else []
        if name in codes:
            second = Column(name=f"{name} (as a number)", kind="number", source=name)
            reason = "the model gets them as numbers too"
        elif known and (others := sorted(survey.profiles[name].values.keys() - set(known))):
            second = Column(name=f"{name} (as written)", kind="category", source=name)
            reason = "the model gets their exact spellings too"
            formats.setdefault(second.name, ColumnFormat(categories=known + others))
            merged.append(name)
        if second and second.name not in survey.names:
            result += [column.model_copy(update={"reason": f"{column.reason}; {reason}"}), second]
        else:
            result.append(column)
    if merged:
        context.warn(
            "merged_spellings",
            f"Values that differ only in letter case, spacing or a final period count as one in "
            f"{listed(merged)}. The option `exact` turns that off.",
        )
    return result


def _group_column(columns: list[Column], chosen: Collection[str], survey: Survey) -> str | None:
    """The key whose rows belong together. A code, such as a town's, is there to be learned."""
    has_features = sum(column.kind not in NO_FEATURES for column in columns) > 1
    keys = []
    for column in columns:
        name, profile = column.name, survey.profiles.get(column.name)
        if profile is None or len(profile.values) < _GROUPS or not profile.repeats:
            continue
        if column.kind == "number":
            span = survey.spans.get(name)
            # Words such as "user" have counts too, which are mostly 0.
            numbered = span and span.whole and span.low >= 0 and 2 * span.zeros < survey.rows
            is_key = has_entity_name(name) and numbered and has_features and name not in chosen
        elif column.kind == "category":
            in_words = 2 * (profile.codes + profile.numbers) < profile.cells
            is_topic = name.lower() == "subject" and in_words
            is_key = has_entity_name(name) and not is_topic
        else:
            is_key = column.kind == "id" and _repeats(column, profile)
        if is_key:
            keys.append(name)
    return max(keys, key=has_entity_name, default=None)


def _warn(columns: list[Column], declared: Declared, survey: Survey, context: Context) -> None:
    if ids := [column.name for column in columns if column.kind == "id"]:
        context.warn(
            "identifier",
            f"Identifiers are not features, and come back with every prediction: {listed(ids)}.",
        )
    if empty := [column.name for column in columns if column.kind == "ignore"]:
        context.warn("empty_columns", f"Columns with no values were left out: {listed(empty)}.")
    if weights := [c for c in columns if c.kind not in NO_FEATURES and has_weight_name(c.name)]:
        name, kind = json.dumps(weights[0].name, ensure_ascii=False), weights[0].kind
        context.warn(
            "weight_as_feature",
            f"Read as a feature, and not as the rows' weights: {listed([c.name for c in weights])}."
            f" If it says how much each row counts, set the option `columns` to "
            f'{{{name}: "weight"}}. If it is a feature, {{{name}: "{kind}"}} ends this warning.',
        )
    profiled = [(c, survey.profiles[c.name]) for c in columns if c.name in survey.profiles]
    keys = [
        c.name for c, profile in profiled if _repeats(c, profile) and not as_code(c.name, survey)
    ]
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
    if mixed := [
        column.name
        for column, profile in profiled
        if column.kind in ("category", "text", "id")
        and column.name not in declared.kinds
        and not has_key_name(column.name)
        and 5 * (profile.numbers + survey.plain[column.name]) >= profile.cells > 0
    ]:
        context.warn(
            "mixed_column",
            "Columns that mix numbers with words or units are not number columns: "
            f"{listed(mixed)}. The option `columns` changes that.",
        )


def _repeats(column: Column, profile: Profile) -> bool:
    distinct, counted = len(profile.values), profile.values.total()
    if column.kind not in ("id", "category") or distinct == 1 or not profile.repeats:
        return False
    named = has_key_name(column.name) or has_entity_name(column.name)
    return named or (distinct >= max(_GROUPS, min(100, counted / 20)))
