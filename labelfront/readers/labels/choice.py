"""Which columns are labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import BLANKS, flag_values
from labelfront.readers.labels.lists import NAME_KEYS
from labelfront.readers.options import ReadOptions
from labelfront.readers.request import LabelFile, LabelRequest
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, nearest
from labelfront_runtime.names import Names, fold, written_name
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import trimmed


@dataclass(frozen=True)
class Choice:
    """`left_out` columns are about the labels too, and so never features.

    `file` and `options` are the user's, or else what the format itself says.
    """

    columns: list[str]
    left_out: set[str]
    file: LabelFile | None
    options: ReadOptions


def choose_labels(
    names: Sequence[str], first: Chunk, declared: Declared, context: Context
) -> Choice:
    """`labels` decides, or else the label file, or else the file's own header."""
    request, options = context.request, context.options
    columns, left_out = _named(names, declared.labels, request), set[str]()
    if request.patterns:
        columns, left_out = _whole_fields(columns, names, first, context)
    listed_labels = (
        set(request.file.names if request.file else declared.labels) | request.vocabulary
    )
    left_out |= listed_labels if listed_labels.issuperset(columns) else set()
    file = request.file
    if file is None and len(columns) == 1 and columns[0] in declared.classes:
        file = LabelFile(declared.classes[columns[0]], numbered=False, has_codes=True)
    if declared.separator:
        options = options.model_copy(update={"label_separator": declared.separator})
    return Choice(columns, left_out.difference(columns), file, options)


def _named(names: Sequence[str], declared: Sequence[str], request: LabelRequest) -> list[str]:
    index = Names(names)
    if request.patterns:
        return request.select(index)
    file = request.file
    if file:
        indices = index.match(file.names)
        if None not in indices:
            return [names[at] for at in sorted(at for at in indices if at is not None)]
        if not (file.numbered and len(declared) in (1, len(file.names))):
            absent = [name for name, at in zip(file.names, indices, strict=True) if at is None]
            raise InputError(
                "unknown_label",
                f"The label file names {listed(absent)}, and the data has no such column."
                + nearest(absent[0], names),
            )
    if columns := list(declared) or [name for name in names if name in request.vocabulary]:
        return columns
    raise InputError("no_labels", "Nothing says which columns are labels: set `labels`.")


def _whole_fields(
    columns: list[str], names: Sequence[str], first: Chunk, context: Context
) -> tuple[list[str], set[str]]:
    """With the columns that repeat a chosen header; and of an object, with its name alone."""
    chosen, left_out = set(columns), set()
    chosen.update(name for name in names if written_name(name) in chosen)
    given = context.options.label_key
    wanted = [fold(given)] if given else [*NAME_KEYS, "id"]
    patterns = set(map(fold, context.request.patterns))
    fields: dict[str, dict[str, str]] = {}
    for name in names:
        for field in (name[: dot.start()] for dot in re.finditer(r"\.", name)):
            if fold(field) in patterns:
                fields.setdefault(field, {})[name] = name.rpartition(".")[2]
    for field, keys in fields.items():
        has_words = _has_words(first, field)
        if has_words and context.format != "jsonl":  # pandas reads a repeated header as a, a.1.
            chosen.update(name for name, key in keys.items() if key.isdecimal())
        elif has_words or not _cells(first, field):  # A record may have a name, or an object.
            named = [name for best in wanted for name, key in keys.items() if fold(key) == best]
            named = [name for name in named if given or _has_words(first, name)]
            left_out |= set(keys) if has_words else {field, *keys}
            if has_words:
                named += [name for name in keys if re.search(r"[^\W\d]", str(_cells(first, name)))]
            chosen = (chosen - left_out) | set(named[:1] or keys)
    return [name for name in names if name in chosen], left_out


def _cells(chunk: Chunk, name: str) -> list[str]:
    """A column's different values."""
    if name not in chunk.names:
        return []
    cells = trimmed(chunk.strings(chunk.names.index(name)), sorted(BLANKS))
    return list(cells.drop_null().unique().to_pylist())


def _has_words(chunk: Chunk, name: str) -> bool:
    return bool(np.isnan(flag_values(_cells(chunk, name), {})).any())
