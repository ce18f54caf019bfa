"""How a table holds its labels, decided from the survey: as flags, as tags or as classes."""

import re
from itertools import compress, islice
from typing import Any

import numpy as np

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import BLANKS, LABEL_WORDS, flag_values, is_fraction
from labelfront.readers.labels.survey import LabelSurvey, TagCounts
from labelfront.readers.labels.vocabulary import SCALE_NAME, tag_labels, vector_length
from labelfront.readers.labels.yes_no import find_words
from labelfront.readers.request import LabelFile
from labelfront.readers.tables.column_names import has_label_name
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import ambiguous
from labelfront_runtime.messages import counted, listed, shown
from labelfront_runtime.names import check_names, fold, stem, written_name
from labelfront_runtime.schema import Format, Schema
from labelfront_runtime.values.words import FLAGS

_QUESTION_NAME = re.compile(r"^(?i:is|has|was|had|can|should)([\W_]|[A-Z])|(?i:flag)|\?$")
_PLURAL_NAME = re.compile(r"(?i)(?<![a-z])tag|(labels|topics|genres|categories|keywords)$")
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_NOTHING = ("-", "--", "–", "—", ".", "None", "none", "NONE")
_FEW_ROWS = 0.05  # Less than this share of the rows may be slips of the hand.


def label_schema(
    survey: LabelSurvey, format: Format, file: LabelFile | None, context: Context
) -> Schema:
    """A schema with its labels, and no other columns yet. It uses the survey up."""
    lone = len(survey.columns) == 1
    listed_classes = file is not None and len(file.names) > 1
    context.found.label_words = find_words(survey, context)
    if lone and not context.found.label_words and (listed_classes or not _is_flag(survey)):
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


def _is_flag(survey: LabelSurvey) -> bool:
    """Whether a lone column is one label, of yes and no, and not classes such as x and y."""
    counts = survey.counts(survey.columns[0])
    if counts.options.label_separator or counts.options.exclusive or counts.tags:
        return False
    # The first cells mostly settle it, which spares a pass over many tags.
    if np.isnan(flag_values(set(islice(counts.cells, 100)) - BLANKS, {})).sum() > 50:
        return False
    if not (cells := counts.filled()):
        return False
    values = flag_values(cells, {})
    if not np.isnan(values).any() and not cells.keys() <= {*LABEL_WORDS, "0,1"}:
        return bool(values.max() > 0.5 > values.min())
    strays = [word for word in cells if word not in LABEL_WORDS]
    if sum(cells[word] for word in strays) == 1 and cells.total() >= 10 and len(cells) <= 3:
        return not strays[0][0].isdecimal()  # A mistyped yes is refused later, with its line.
    letters = {word for word in cells if word.isascii() and word.isalpha() and len(word) == 1}
    paired = any(letters <= pair for pair in ({"y", "n"}, {"t", "f"}, {"x"}))
    foreign = any(word.isalpha() and word not in {*FLAGS, "x"} for word in cells)
    # Words of other languages stay classes, as `da` and `no` may be Danish and Norwegian.
    if strays or foreign or not paired or any("," in word for word in cells):
        return False
    if not {0, -1} <= set(values) or any(map(str.isalpha, cells)):
        return True
    is_question, is_scale = (name.search(counts.column) for name in (_QUESTION_NAME, SCALE_NAME))
    if is_question or is_scale:
        return bool(is_question)
    raise ambiguous(
        "bad_label_value",
        f"The label column {shown(counts.column)} has both 0 and -1.",
        {"-1 means not scored": {"missing": ["-1"]}, "-1 is a class": {"exclusive": True}},
    )


def _count_values(survey: LabelSurvey, context: Context) -> Array:
    """Each column's cells that mean 0, 1, -1 and a fraction, its other numbers, and its words."""
    totals = np.vstack([survey.numbers, np.zeros((2, len(survey.columns)), np.int64)])
    for index, column in enumerate(survey.columns):
        if (counts := survey.words.get(column)) is None:
            continue
        cells = counts.filled()
        values = flag_values(cells, context.found.label_words)
        numeric = np.array([_NUMBER.fullmatch(cell) is not None for cell in cells], bool)
        others = np.isnan(values)
        kinds = [values == 0, values == 1, values == -1, is_fraction(values)]
        kinds += [others & numeric, others & ~numeric]
        totals[:, index] += np.array(kinds) @ np.array(list(cells.values()), np.int64)
        totals[5, index] += counts.tags.total()
    return totals


def _tag_columns(survey: LabelSurvey, values: Array) -> list[str]:
    """The columns of tags or classes. In the others, a stray word is an error."""
    columns = survey.columns
    flags, numbers, words = values[[0, 1, 3]].sum(axis=0), values[4], values[5]
    # Without a yes, 0 may fill the gaps between tags.
    tagged = (words > flags) | ((words > 1) & (values[1] == 0))
    if survey.echoes > _FEW_ROWS * survey.rows:  # Questions may be answered yes, no or maybe.
        tagged |= words > max(1, _FEW_ROWS * survey.rows)
    if numbers.sum() > flags.sum() / 2:
        tagged |= numbers > flags / 2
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
        soft = list(compress(columns, fractions))
        message = "hold fractions. Above 0.5 is a yes, below it a no, and 0.5 unknown."
        context.warn("soft_labels", f"{listed(soft)} {message}")
    both = (zeros + fractions > 0) & (minus_ones > 0)
    if both.any() and not (ones + fractions).any():
        raise ambiguous(
            "bad_label_value",
            f"The label column {shown(columns[both.argmax()])} has 0 and -1, and none has a 1.",
            {"-1 means yes": {"label_yes": ["-1"]}, "-1 means not scored": {"missing": ["-1"]}},
        )
    if minus_ones.any():
        found.minus_one = "unknown" if both.any() else "no"
    negatives = (zeros + minus_ones + fractions).any()
    found.blank_is_negative = bool(format != "arff" and not negatives and (ones < rows).any())
    if found.blank_is_negative:
        found.label_words |= {cell: 0 for cell in _NOTHING if cell not in context.options.missing}
        message = "The label columns mark positives only, so nothing, a dash or None is a no."
        context.warn("blank_labels", message)


def _tag_fields(
    survey: LabelSurvey, columns: list[str], file: LabelFile | None, context: Context
) -> dict[str, Any]:
    fields: dict[str, Any] = {"tag_column": columns[0], "more_tag_columns": columns[1:]}
    found, each = context.found, [survey.counts(column) for column in columns]
    for counts, numbers in zip(
        each, survey.numbers.T[np.isin(survey.columns, columns)], strict=True
    ):
        counts.add({cell: int(n) for cell, n in zip(("0", "1", "-1"), numbers, strict=False) if n})
    if _are_questions(survey, each):
        for counts in each:
            found.tag_separators = [*dict.fromkeys((found.tag_separators or []) + counts.split())]
            found.classes[counts.column] = tag_labels(counts, survey.rows, None, context)[0]
        names = [f"{column}={name}" for column in columns for name in found.classes[column]]
        return fields | {"labels": names}
    counts = each[0]
    for other in each[1:]:
        counts.merge(other)
    numbered = any(cell.isdecimal() and cell != "0" for cell in counts.cells)
    fillers = BLANKS if numbered else BLANKS | {"0"}
    found.tag_separators = counts.split(fillers if columns[1:] else ())
    labels, codes = tag_labels(counts, survey.rows, file, context)
    found.tag_vector = vector_length(counts) > 0
    if found.tag_vector and "-1" in counts.tags:
        found.minus_one = "unknown" if {"0", "0.0"} & counts.tags.keys() else "no"
    exclusive = len(survey.columns) == 1 and _holds_classes(counts, survey.rows)
    return fields | {"labels": labels, "label_codes": codes, "exclusive": exclusive}


def _are_questions(survey: LabelSurvey, columns: list[TagCounts]) -> bool:
    """Whether each column has its classes, as `food` and `service` may both be `good`."""
    stems = {stem(counts.column) for counts in columns}
    cells = {cell for counts in columns for cell in counts.cells} - BLANKS
    numbered = all(map(_NUMBER.fullmatch, cells))
    if len(columns) == 1:  # Beside other labels, yes, no and maybe need their column's name.
        return len(survey.columns) > 1 and {"yes", "no"} <= set(map(str.lower, cells))
    if len(stems) == 1 and has_label_name(*stems) and stems - {"target", "y"} and not numbered:
        return False
    # Numbers say nothing of what they stand for, so one row with a number twice is enough.
    slips = 0 if numbered and len(stems) > 1 else _FEW_ROWS * survey.rows
    return survey.echoes > slips and not any(re.search(r"^\[|[|;,]\S", cell) for cell in cells)


def _holds_classes(counts: TagCounts, rows: int) -> bool:
    """Whether each row has one label, and a row with an empty cell is not labelled yet."""
    options = counts.options
    if counts.joined or counts.lists or len(counts.tags) < 2 or options.exclusive is not None:
        return False
    empty = rows - counts.tags.total() - counts.skipped.total() + counts.skipped[""]
    if not empty or options.unlabeled_rows == "ignore":
        return True
    if _PLURAL_NAME.search(counts.column) or 2 * empty >= rows:
        return False
    if empty < _FEW_ROWS * rows:
        return True
    raise ambiguous(
        "ambiguous_empty_labels",
        f"The class column {shown(counts.column)} is empty in {counted(empty, 'row')} of {rows:,}.",
        {
            "These rows have none of the classes": {"exclusive": False},
            "These rows are not labelled yet": {"unlabeled_rows": "ignore"},
        },
    )


def _renames(file: LabelFile, columns: list[str]) -> bool:
    """A list that does not have the label columns' names gives them new ones."""
    others = set(map(fold, file.names)).isdisjoint(map(fold, columns))
    return file.numbered and len(file.names) == len(columns) and others
