"""Showing what the reading makes of each column's cells, by examples."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.schema import Column, Schema

_EXAMPLES = 3
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_NO_DIGITS = str.maketrans("", "", "0123456789")


def with_changes(schema: Schema, survey: Survey, context: Context) -> Schema:
    """Each column's reason goes on with some cells that are not read as they are written."""
    cells = {
        column.name: _examples(column, schema, survey)
        for column in schema.file_columns
        if column.kind in ("number", "date", "category") and column.name in survey.profiles
    }
    changed = [column for column in schema.columns if cells.get(column.name)]
    part = schema.model_copy(update={"columns": changed})
    positions = {column.name: index for index, column in enumerate(changed)}
    padded = {
        index: pa.array((cells[name] + [""] * _EXAMPLES)[:_EXAMPLES])
        for name, index in positions.items()
    }
    try:
        chunk = Chunk(list(positions), np.arange(_EXAMPLES), padded)
        block = FeatureReader(part, context.dialect).read(chunk, positions)
    except InputError:
        return schema  # The cell is refused again when its line is known.
    values = dict(zip(part.number_names, block.numbers.T.tolist(), strict=True))
    values |= {name: list(map(shown, each.to_pylist())) for name, each in block.strings.items()}

    def explained(column: Column) -> Column:
        if column.name not in positions:
            return column
        pairs = zip(cells[column.name], values[column.name], strict=False)
        changes = (f"{shown(cell)} is read as {_text(value, column)}" for cell, value in pairs)
        return column.model_copy(update={"reason": "; ".join([column.reason, *changes])})

    return schema.model_copy(update={"columns": list(map(explained, schema.columns))})


def _examples(column: Column, schema: Schema, survey: Survey) -> list[str]:
    values, format = survey.profiles[column.name].values, schema.format_of(column.name)
    if column.kind == "category":
        return sorted(values.keys() - set(format.categories or values))[:_EXAMPLES]
    forms = {value.translate(_NO_DIGITS): value for value in sorted(values)}
    for plain in ("", "-") + (() if format.decimal == "," else (".", "-.")):
        forms.pop(plain, None)
    if column.kind == "date":
        return [value for value in forms.values() if not _ISO_DATE.fullmatch(value)][:1]
    return list(forms.values())[:_EXAMPLES]


def _text(value: float | str, column: Column) -> str:
    if isinstance(value, str):
        return value
    with suppress(ValueError, OverflowError):
        if column.kind == "date":
            return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00")
    return f"{value:.12g}".replace("nan", "missing")
