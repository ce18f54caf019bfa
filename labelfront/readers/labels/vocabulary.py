"""The labels that a column of tags or classes names."""

import math
import re
from collections import Counter

from labelfront.readers.context import Context
from labelfront.readers.labels.separators import USUAL
from labelfront.readers.labels.survey import TagCounts
from labelfront.readers.labels.tags import IN_BRACKETS, whole_number
from labelfront.readers.request import LabelFile
from labelfront.readers.tables.column_names import has_label_name
from labelfront.readers.tables.formats import na_is_a_code
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, listed, shown
from labelfront_runtime.names import check_names
from labelfront_runtime.values.words import SPACE, Spellings, usual_spellings

SCALE_NAME = re.compile(r"(?i)sentiment|polarity|stance|direction|trend|signal|rating|cluster")


def vector_length(counts: TagCounts) -> int:
    """Above 0 where every cell has a 0 or 1 for each label."""
    return max(counts.vector_lengths) if len(counts.vector_lengths) == 1 else 0


def seldom_repeats(tags: Counter[str]) -> bool:
    return sum(count == 1 for count in tags.values()) > 0.8 * tags.total()


def tag_labels(
    counts: TagCounts, rows: int, file: LabelFile | None, context: Context
) -> tuple[list[str], dict[str, str]]:
    """The labels' names, and the codes that stand for them in the file."""
    if length := vector_length(counts):
        return file.names if file else list(map(str, range(length))), {}
    listed_names = set(file.names if file else ())
    written = set(counts.tags)
    if not context.options.exact_labels:
        _drop_points(counts, listed_names)
    if "-1" in counts.tags and "-1" not in listed_names and (file or _marks_unscored(counts)):
        counts.skipped["-1"] = counts.tags.pop("-1")
    if file:
        codes = _codes(counts, file)
        _warn(counts, set() if codes else written - listed_names, file.names, context)
        return file.names, codes or file.other_codes
    if counts.skipped["NA"] and "NA" not in context.options.missing and na_is_a_code(counts.tags):
        counts.tags["NA"] += counts.skipped.pop("NA")
    if not counts.tags:
        raise InputError("no_labels", f"The column {shown(counts.column)} is empty.")
    is_constant = rows >= 10 and min(counts.tags.values()) >= rows - counts.skipped.total()
    if counts.objects and is_constant and not context.options.label_key:
        raise InputError(
            "bad_label_value",
            f"The objects in {shown(counts.column)} give each row {listed([*counts.tags])}. "
            "Name the key that holds a row's tags with the option `label_key`.",
        )
    vouched = context.options.label_separator or has_label_name(counts.column)
    if rows >= 10 and seldom_repeats(counts.tags) and not vouched:
        raise InputError(
            "no_labels",
            f"Hardly a value of {shown(counts.column)} repeats, so it holds no labels. If it "
            "does, name what separates them with the option `label_separator`.",
        )
    spellings = counts.tags if context.options.exact_labels else usual_spellings(counts.tags)
    # Numbers come first, by their size.
    names = sorted(spellings, key=lambda name: (len(name) if name.isdecimal() else math.inf, name))
    check_names(names, "label")
    _warn(counts, written.difference(names), names, context)
    return names, {}


def _drop_points(counts: TagCounts, kept: set[str]) -> None:
    """A gap turns the classes 1 and 2 into 1.0 and 2.0. Codes such as 250.00 keep their zeros."""
    typed = counts.lists or not counts.joined or kept
    if typed and all(re.fullmatch(r"-?(0|[1-9]\d*)(\.0?)?", tag) for tag in counts.tags):
        tags, counts.tags = counts.tags, Counter()
        for tag, count in tags.items():
            counts.tags[tag if tag in kept else whole_number(tag)] += count


def _marks_unscored(counts: TagCounts) -> bool:
    """-1 is a class on a scale around 0. Beside names or higher numbers, it stands for none."""
    others = counts.tags.keys() - {"-1", "0", "1"}
    below = any(re.fullmatch(r"-[\d.]+", tag) for tag in others)
    return bool(others) and not below and not SCALE_NAME.search(counts.column)


def _codes(counts: TagCounts, file: LabelFile) -> dict[str, str]:
    known, codes, column = Spellings(file.names), file.codes, shown(counts.column)
    find = known.exact.get if counts.options.exact_labels else known.find
    strangers = [tag for tag in counts.tags if find(tag) is None]
    if not strangers:
        return {}
    if not file.numbered or not all(tag.isdecimal() for tag in strangers):
        message = f"The label file lacks these tags of {column}: {listed(strangers)}."
        if any(", " in name for name in file.names):
            message += " If it is a table, give it a header such as `label,parent`."
        raise InputError("unknown_label", message)
    if past := [tag for tag in counts.tags if tag.isdecimal() and tag not in codes]:
        raise InputError("unknown_label", f"The column {column} {file.out_of_range(past[0])}")
    return codes


def _warn(counts: TagCounts, respelled: set[str], names: list[str], context: Context) -> None:
    """Show what changed a label, and each reading of a separator that is not the plain one."""
    known, changes = Spellings(names), []
    for tag in sorted(respelled | counts.tidied):
        bare = tag.strip(f"{SPACE}[]{{}}()")
        indices = (known.find(each) for each in (tag, bare, whole_number(bare)))
        if (index := next((at for at in indices if at is not None), None)) is not None:
            changes.append(f"{shown(tag)} as {shown(names[index])}")
    if changes:
        context.warn(
            "label_spellings",
            f"{counted(len(changes), 'tag')} got another spelling: {', '.join(changes[:8])}. "
            "To keep every spelling, set the option `exact_labels` to true.",
        )
    if context.options.label_separator or counts.lists or not counts.splitter:
        return
    note = "The option `label_separator` overrules this."
    if unusual := [mark for mark in counts.splitter.separators if mark not in USUAL]:
        context.warn("label_separator", f"Cells were split at {listed(unusual)}. {note}")
    elif kept := [name for name in names if set(IN_BRACKETS.sub("", name)) & set(USUAL)]:
        context.warn("label_separator", f"Each of {listed(kept)} was read as one label. {note}")
