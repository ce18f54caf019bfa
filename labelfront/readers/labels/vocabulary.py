"""The labels that a column of tags or classes names."""

import re
from collections import Counter

from labelfront.readers.context import Context
from labelfront.readers.labels.survey import TagCounts
from labelfront.readers.labels.tags import label_order, whole_number
from labelfront.readers.request import LabelFile
from labelfront.readers.tables.column_names import has_label_name
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.names import check_names
from labelfront_runtime.values.words import Spellings, usual_spellings

_REGIONS = {"emea", "apac", "latam", "apj", "anz", "mena", "row", "europe", "asia"}
SCALE_NAME = re.compile(r"(?i)sentiment|polarity|stance|direction|trend|signal|rating|cluster")


def vector_length(counts: TagCounts) -> int:
    """Above 0 where every cell has a 0 or 1 for each label."""
    return max(counts.vector_lengths) if len(counts.vector_lengths) == 1 else 0


def seldom_repeats(counts: TagCounts) -> bool:
    once = sum(count == 1 for count in counts.tags.values())
    return once > 0.8 * counts.tags.total()


def tag_labels(
    counts: TagCounts, rows: int, file: LabelFile | None, context: Context
) -> tuple[list[str], dict[str, str]]:
    """The labels' names, and the codes that stand for them in the file."""
    if length := vector_length(counts):
        return file.names if file else list(map(str, range(length))), {}
    listed_names = set(file.names if file else ())
    _drop_points(counts, listed_names)
    if "-1" in counts.tags and "-1" not in listed_names and (file or _marks_unscored(counts)):
        counts.skipped["-1"] = counts.tags.pop("-1")
    if file:
        return file.names, _codes(counts, file) or file.other_codes
    if counts.skipped["NA"] and "NA" not in context.options.missing and _is_code("NA", counts):
        counts.tags["NA"] += counts.skipped.pop("NA")
    if not counts.tags:
        raise InputError("no_labels", f"The column {shown(counts.column)} is empty.")
    vouched = context.options.label_separator or has_label_name(counts.column)
    if rows >= 10 and seldom_repeats(counts) and not vouched:
        raise InputError(
            "no_labels",
            f"Hardly a value of {shown(counts.column)} repeats, so it holds no labels. If it "
            "does, name what separates them with the option `label_separator`.",
        )
    names = sorted(usual_spellings(counts.tags), key=label_order)
    check_names(names, "label")
    _warn(counts, names, context)
    return names, {}


def _drop_points(counts: TagCounts, kept: set[str]) -> None:
    """Among codes such as 599.0 and 780.6, the zero is part of the name."""
    if all(whole_number(tag).lstrip("-").isdecimal() for tag in counts.tags):
        tags, counts.tags = counts.tags, Counter()
        for tag, count in tags.items():
            counts.tags[tag if tag in kept else whole_number(tag)] += count


def _marks_unscored(counts: TagCounts) -> bool:
    """-1 is a class on a scale around 0. Beside names or higher numbers, it stands for none."""
    others = counts.tags.keys() - {"-1", "0", "1"}
    below = any(re.fullmatch(r"-[\d.]+", tag) for tag in others)
    return bool(others) and not below and not SCALE_NAME.search(counts.column)


def _is_code(word: str, counts: TagCounts) -> bool:
    """Whether the other classes are codes like this one, or regions as North America is."""
    codes = [tag for tag in counts.tags if re.fullmatch("[A-Z][A-Z0-9]{1,3}", tag)]
    alike = any(len(code) == len(word) for code in codes) and 2 * len(codes) > len(counts.tags)
    answers = {"YES", "NO", "OK", "NG"} >= set(codes)
    return (alike and not answers) or not _REGIONS.isdisjoint(map(str.lower, counts.tags))


def _codes(counts: TagCounts, file: LabelFile) -> dict[str, str]:
    known, codes, column = Spellings(file.names), file.codes, shown(counts.column)
    strangers = [tag for tag in counts.tags if known.place(tag) is None]
    if not strangers:
        return {}
    if not file.numbered or not all(tag.isdecimal() for tag in strangers):
        message = f"The label file lacks these tags of {column}: {listed(strangers)}."
        raise InputError("unknown_label", message)
    if past := [tag for tag in counts.tags if tag.isdecimal() and tag not in codes]:
        raise InputError("unknown_label", f"The column {column} {file.out_of_range(past[0])}")
    return codes


def _warn(counts: TagCounts, names: list[str], context: Context) -> None:
    usual = set(names)
    if others := [tag for tag in counts.tags if tag not in usual]:
        context.warn(
            "label_spellings",
            f"These tags were read as the labels that they differ from only in letter case, "
            f"width or a final period: {listed(others)}. A label file keeps them apart.",
        )
    if counts.joined or counts.lists or context.options.label_separator:
        return
    for separator in " /+&":
        parts = {name: set(map(str.strip, name.split(separator))) for name in names}
        if joined := [name for name, each in parts.items() if len(each) > 1 and each <= usual]:
            context.warn(
                "label_separator",
                f"Each of {listed(joined)} was read as one label. If {separator!r} separates "
                "labels, set the option `label_separator`.",
            )
