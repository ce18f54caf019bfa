"""Whatever a Python user holds, as blocks of raw rows."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import may_repeat, number_repeats
from labelfront_runtime.rows.matrices import number_blocks
from labelfront_runtime.rows.objects import rows_from_json, rows_from_table
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.preprocessor import Preprocessor


def blocks_of(rows: Any, schema: Schema, preprocessor: Preprocessor) -> Iterable[RawBlock]:
    if isinstance(rows, str | os.PathLike):
        raise InputError(
            "bad_rows",
            "A string or path stands for a file, and reading files takes `labelfront.load_model`. "
            "Give a list of texts or of dicts, a DataFrame, an Arrow table or an array.",
        )
    if isinstance(rows, list | tuple):
        return rows_from_json(schema, [_plain(row) for row in rows])
    if hasattr(rows, "columns") and schema.width is None:
        return rows_from_table(schema, table_of(rows))
    if preprocessor.terms and not sparse.issparse(rows):  # a Series or an array of strings
        return rows_from_json(schema, np.atleast_1d(rows).tolist())
    return _matrix_blocks(rows, preprocessor)


def _plain(row: Any) -> Any:
    return row.tolist() if isinstance(row, np.ndarray) else row


def table_of(frame: Any) -> Any:
    try:
        if hasattr(frame, "iloc"):  # an index is data only if it has a name
            named = any(frame.index.names)
            headers = number_repeats(list(map(str, frame.columns)), may_repeat)
            return pa.Table.from_pandas(frame.set_axis(headers, axis=1), preserve_index=named)
        return pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError("bad_table", f"The table cannot be read: {error}") from None


def _matrix_blocks(rows: Any, preprocessor: Preprocessor) -> Iterator[RawBlock]:
    if columns := [part.column for part in preprocessor.terms]:
        raise InputError(
            "bad_shape",
            f"This model reads {listed(columns)} by name: give it a DataFrame, a list of dicts "
            "or the path of a file.",
        )
    matrix = rows.tocsr() if sparse.issparse(rows) else np.asarray(rows)
    width = preprocessor.input_schema.number_count
    if matrix.ndim != 2 or matrix.shape[1] not in (width, preprocessor.schema.number_count):
        raise InputError(
            "bad_shape", f"The model takes rows × {width} numbers, and was given {matrix.shape}."
        )
    return number_blocks(matrix)
