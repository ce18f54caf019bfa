"""How a table holds its labels, decided from the survey: as flags, as tags or as classes."""

import re
from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import LABEL_WORDS, flag_values, is_fraction
from labelfront.readers.labels.survey import BLANKS, LabelSurvey, TagCounts
from labelfront.readers.labels.vocabulary import SCALE_NAME, tag_labels, vector_length
from labelfront.readers.request import LabelFile
from labelfront.readers.tables.column_names import has_label_name
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.names import check_names, fold, stem, written_name
from labelfront_runtime.schema import Format, Schema

_QUESTION_NAME = re.compile(r"^(?i:is|has|was|had|can|should)([\W_]|[A-Z])|(?i:flag)|\?$")
_PLURAL_NAME = re.compile(r"(?i)(?<![a-z])tag|(labels|topics|genres|categories|keywords)$")
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_UNLABELLED_SHARE = 0.25
_ECHO_SHARE = 0.05


def label_schema(
    survey: LabelSurvey, format: Format, file: LabelFile | None, context: Context
) -> Schema:
    """A schema with its labels, and no other columns yet. It uses the survey up."""
    lone = len(survey.columns) == 1
    listed_classes = file is not None and len(file.names) > 1
    if lone and (listed_classes or not is_flag(survey.counts(survey.columns[0]), context)):
        values, tagged = np.zeros((0, 1)), survey.columns
    else:
        values = _count_values(survey, context)
        tagged = [] if lone else _tag_columns(survey, values)
    flagged = ~np.isin(survey.columns, tagged)
    flags = list(compress(survey.columns, flagged))
    fields: dict[str, Any] = {"labels": flags}
    if flags:
        check_names(list(map(written_name, flags)), "label column")
        _settle_flags(flags, values[:, flagged], survey.rows, format, context)
    if tagged:
        fields = _tag_fields(survey, tagged, None if flags else file, context)
    if tagged and flags:
        fields |= {"labels": flags + fields["labels"], "own_columns": flags, "exclusive": False}
        check_names(fields["labels"], "label")
    elif flags and file and _renames(file, flags):
        fields = {"labels": file.names, "label_codes": dict(zip(flags, file.names, strict=True))}
    context.check_labels(len(fields["labels"]))
    if context.options.exclusive is not None:
        fields["exclusive"] = context.options.exclusive
    return Schema(format=format, **fields).model_copy(update={"found": context.found})


def is_flag(counts: TagCounts, context: Context) -> bool:
    """Whether a lone column is one label, of yes and no, and not classes such as x and y."""
    cells = _filled(counts, context)
    if counts.options.label_separator or counts.options.exclusive or counts.tags or not cells:
        return False
    values = flag_values(pa.array(list(cells), pa.string()))
    if np.isnan(values).sum() > 1:
        return False
    words = {cell.lower() for cell in cells}
    if not np.isnan(values).any() and not words <= {*LABEL_WORDS, "0,1"}:
        return bool(values.max() > 0.5 > values.min())
    strays = sum(count for cell, count in cells.items() if cell.lower() not in LABEL_WORDS)
    if strays == 1 and cells.total() >= 10 and len(words) <= 3:
        return not any(word[0].isdecimal() for word in words - LABEL_WORDS.keys())
    letters = {word for word in words if word.isalpha() and len(word) == 1}
    paired = any(letters <= pair for pair in ({"y", "n"}, {"t", "f"}, {"x"}))
    if strays or not paired or any("," in word for word in words):
        return False
    return not {0, -1} <= set(values) or _has_unscored(counts.column, words)


def _has_unscored(column: str, words: set[str]) -> bool:
    """Whether a lone column of 1, 0 and -1 is one label, and not three classes."""
    if _QUESTION_NAME.search(column) or any(map(str.isalpha, words)):
        return True
    if SCALE_NAME.search(column) or has_label_name(column):
        return False
    raise ambiguous(
        "bad_label_value",
        f"The label column {shown(column)} has both 0 and -1.",
        {"-1 means not scored": {"missing": ["-1"]}, "-1 is a class": {"exclusive": True}},
    )


def _filled(counts: TagCounts, context: Context) -> Counter[str]:
    blanks = BLANKS.union(context.options.missing)
    return Counter({cell: count for cell, count in counts.cells.items() if cell not in blanks})


def _count_values(survey: LabelSurvey, context: Context) -> Array:
    """Each column's cells that mean 0, 1, -1 and a fraction, its other numbers, and its words."""
    totals = np.vstack([survey.numbers, np.zeros((2, len(survey.columns)), np.int64)])
    for place, column in enumerate(survey.columns):
        if (counts := survey.words.get(column)) is None:
            continue
        cells = _filled(counts, context)
        values = flag_values(pa.array(list(cells), pa.string()))
        numeric = np.array([_NUMBER.fullmatch(cell) is not None for cell in cells], bool)
        others = np.isnan(values)
        kinds = [values == 0, values == 1, values == -1, is_fraction(values)]
        kinds += [others & numeric, others & ~numeric]
        totals[:, place] += np.array(kinds) @ np.array(list(cells.values()), np.int64)
        totals[5, place] += counts.tags.total()
    return totals


def _tag_columns(survey: LabelSurvey, values: Array) -> list[str]:
    """The columns of tags or classes. In the others, a stray word is an error."""
    columns = survey.columns
    flags, numbers, words = values[[0, 1, 3]].sum(axis=0), values[4], values[5]
    tagged = words > flags
    if numbers.sum() > flags.sum() / 2 and survey.echoes <= _ECHO_SHARE * survey.rows:
        tagged |= numbers > flags / 2  # the labels' numbers, since no row has one twice
    stems = {stem(name) for name, chosen in zip(columns, tagged, strict=True) if chosen}
    empty = (values.sum(axis=0) == 0) & bool(stems)
    # `tag3` may hold little but what fills its gaps. Beside words, 0 and 1 alone are still a label.
    alike = np.array([stem(name) in stems for name in columns])
    alike &= (words + numbers > 0) | (values[1] == 0) | (not words.any())
    return list(compress(columns, tagged | empty | alike))


def _settle_flags(
    columns: list[str], values: Array, rows: int, format: Format, context: Context
) -> None:
    zeros, ones, minus_ones, fractions = values[:4]
    found = context.found
    # A lone fraction is a slip of the hand, and is refused with its line.
    found.soft_labels = bool(fractions.sum() > 1)
    if found.soft_labels:
        soft = [name for name, count in zip(columns, fractions, strict=True) if count]
        context.warn(
            "soft_labels",
            f"{listed(soft)} hold fractions. Above 0.5 is a yes, below it a no, and 0.5 unknown.",
        )
    both = (zeros + fractions > 0) & (minus_ones > 0)
    if both.any() and not (ones + fractions).any():
        raise InputError(
            "bad_label_value",
            f"The label column {shown(columns[both.argmax()])} has 0 and -1, and none has a 1. If "
            "-1 means yes, as it does in Access, write 1 in its place.",
        )
    if minus_ones.any():
        found.minus_one = "unknown" if both.any() else "no"
    negatives = (zeros + minus_ones + fractions).any()
    found.blank_is_negative = bool(format != "arff" and not negatives and (ones < rows).any())
    if found.blank_is_negative:
        message = "The label columns mark positives only, so an empty cell is a negative."
        context.warn("blank_labels", message)


def _tag_fields(
    survey: LabelSurvey, columns: list[str], file: LabelFile | None, context: Context
) -> dict[str, Any]:
    fields: dict[str, Any] = {"tag_column": columns[0], "more_tag_columns": columns[1:]}
    found, each = context.found, [survey.counts(column) for column in columns]
    for counts, numbers in zip(
        each, survey.numbers.T[np.isin(survey.columns, columns)], strict=True
    ):
        counts.add(
            {cell: n for cell, n in zip(("0", "1", "-1"), numbers.tolist(), strict=False) if n}
        )
    if _are_questions(survey, each):
        for counts in each:
            counts.split()
            found.classes[counts.column] = tag_labels(counts, survey.rows, None, context)[0]
        names = [f"{column}={name}" for column in columns for name in found.classes[column]]
        return fields | {"labels": names}
    counts = each[0]
    for other in each[1:]:
        counts.merge(other)
    numbered = any(cell.isdecimal() and cell != "0" for cell in counts.cells)
    counts.split(() if len(columns) == 1 else BLANKS if numbered else BLANKS | {"0"})
    labels, codes = tag_labels(counts, survey.rows, file, context)
    found.tag_separators = counts.splitter.separators if counts.splitter else None
    found.tag_vector = vector_length(counts) > 0
    if found.tag_vector and "-1" in counts.tags:
        found.minus_one = "unknown" if {"0", "0.0"} & counts.tags.keys() else "no"
    exclusive = len(columns) == 1 and _holds_classes(counts, survey.rows, context)
    return fields | {"labels": labels, "label_codes": codes, "exclusive": exclusive}


def _are_questions(survey: LabelSurvey, columns: list[TagCounts]) -> bool:
    """Whether each column has classes of its own, as `food` and `service` may both be `good`."""
    apart = len({stem(counts.column) for counts in columns}) > 1
    # Numbers say nothing of what they stand for, so one row with a number twice is enough.
    numbered = all(
        _NUMBER.fullmatch(cell) for each in columns for cell in each.cells.keys() - BLANKS
    )
    if not apart or survey.echoes <= (0 if numbered else _ECHO_SHARE * survey.rows):
        return False
    return not any(re.search(r"^\[|[|;,]\S", cell) for each in columns for cell in each.cells)


def _holds_classes(counts: TagCounts, rows: int, context: Context) -> bool:
    """No cell has two tags. Empty ones are few enough to be rows that nobody labelled."""
    if counts.joined or counts.lists or len(counts.tags) < 2:
        return False
    empty = rows - counts.tags.total() - counts.skipped.total() + counts.skipped[""]
    if not empty or context.options.unlabeled_rows == "ignore":
        return True
    return empty <= _UNLABELLED_SHARE * rows and not _PLURAL_NAME.search(counts.column)


def _renames(file: LabelFile, columns: list[str]) -> bool:
    """A list that is not of the label columns' own names gives them new ones."""
    others = set(map(fold, file.names)).isdisjoint(map(fold, columns))
    return file.numbered and len(file.names) == len(columns) and others
