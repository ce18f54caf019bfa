"""Which columns are labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import flag_values
from labelfront.readers.labels.lists import NAME_KEYS
from labelfront.readers.labels.survey import BLANKS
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
    listed_labels = set(request.file.names if request.file else declared.labels)
    left_out |= listed_labels if listed_labels.issuperset(columns) else set()
    if not request.file:
        left_out |= set(request.parents).union(*request.parents.values())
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
        places = index.match(file.names)
        if None not in places:
            return [names[place] for place in sorted(p for p in places if p is not None)]
        if not (file.numbered and len(declared) in (1, len(file.names))):
            absent = [name for name, at in zip(file.names, places, strict=True) if at is None]
            raise InputError(
                "unknown_label",
                f"The label file names {listed(absent)}, and the data has no such column."
                + nearest(absent[0], names),
            )
    in_hierarchy = set(request.parents).union(*request.parents.values())
    if columns := list(declared) or [name for name in names if name in in_hierarchy]:
        return columns
    raise InputError("no_labels", "Nothing says which columns are labels: set `labels`.")


def _whole_fields(
    columns: list[str], names: Sequence[str], first: Chunk, context: Context
) -> tuple[list[str], set[str]]:
    """With the columns that repeat a chosen header; and of an object, with its name alone."""
    chosen, left_out = set(columns), set()
    chosen.update(name for name in names if written_name(name) in chosen)
    patterns = set(map(fold, context.request.patterns))
    fields: dict[str, dict[str, str]] = {}
    for name in names:
        field, _, key = name.rpartition(".")
        if field and fold(field) in patterns:
            fields.setdefault(field, {})[name] = key
    given = context.options.label_key
    for field, keys in fields.items():
        if _has_words(first, field):  # pandas reads a repeated header as a, a.1, a.2
            chosen.update(name for name, key in keys.items() if key.isdecimal())
        elif field not in first.names or not _cells(first, field):
            by_key = {fold(key): name for name, key in keys.items()}
            named = [
                by_key[key] for key in ([fold(given)] if given else NAME_KEYS) if key in by_key
            ]
            named = [name for name in named if given or _has_words(first, name)]
            left_out |= {field, *keys}
            chosen = (chosen - left_out) | set(named[:1] or keys)
    return [name for name in names if name in chosen], left_out


def _cells(chunk: Chunk, name: str) -> list[str]:
    """A column's different values."""
    if name not in chunk.names:
        return []
    cells = trimmed(chunk.strings(chunk.names.index(name)), sorted(BLANKS))
    return list(cells.drop_null().unique().to_pylist())


def _has_words(chunk: Chunk, name: str) -> bool:
    cells = _cells(chunk, name)
    return bool(cells) and bool(np.isnan(flag_values(pa.array(cells))).any())


def settled_request(first: Chunk, request: LabelRequest) -> LabelRequest:
    """Lines such as `cat, animal` are names, unless the data has `cat` and no such line."""
    file = request.file
    if not (file and file.as_parents):
        return request
    columns = [name for name in first.names if request.patterns and request.may_name(name)]
    cells = [*first.names, *(cell for name in columns for cell in _cells(first, name)[:1000])]
    tags = {tag.strip() for cell in cells for tag in re.split(r"""[,;|\n'"\[\]]""", cell)}
    lines, text = set(file.names), "\0".join(cells)
    if tags.isdisjoint(file.as_parents) or sum(line in text for line in lines) > len(lines) / 2:
        return request
    return replace(request, file=None, parents=file.as_parents)
