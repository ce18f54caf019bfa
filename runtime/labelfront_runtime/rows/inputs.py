"""Whatever a Python user holds, as blocks of raw rows."""

import os
from collections.abc import Iterable, Iterator, Sequence, Set, ValuesView
from functools import partial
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
from labelfront_runtime.rows.records import spelled
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.preprocessor import Preprocessor


def blocks_of(rows: Any, schema: Schema, preprocessor: Preprocessor) -> Iterable[RawBlock]:
    if isinstance(rows, str | os.PathLike):
        raise InputError(
            "bad_rows",
            "A string or path stands for a file, and reading files takes `labelfront.load_model`. "
            "Give a list of texts or of dicts, a DataFrame, an Arrow table or an array.",
        )
    if isinstance(rows, Sequence | Set | ValuesView | Iterator):
        return rows_from_json(schema, [_plain(row) for row in rows])
    if hasattr(rows, "columns") and schema.width is None:
        return rows_from_table(schema, table_of(rows))
    if preprocessor.terms and not sparse.issparse(rows):  # a Series or an array of strings
        return rows_from_json(schema, np.atleast_1d(rows).tolist())
    return _matrix_blocks(rows, preprocessor)


def _plain(row: Any) -> Any:
    return row.tolist() if isinstance(row, np.ndarray) else row


def table_of(frame: Any, labels: Sequence[str] = ()) -> Any:
    """A table of any library as Arrow's. Columns that `labels` names may repeat."""
    try:
        return _from_pandas(frame, labels) if hasattr(frame, "iloc") else pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        causes = "; ".join(map(str, error.args))
        raise InputError("bad_table", f"The table cannot be read: {causes}") from None


def _from_pandas(frame: Any, labels: Sequence[str]) -> Any:
    headers = number_repeats(list(map(str, frame.columns)), partial(may_repeat, labels=labels))
    frame = frame.set_axis(headers, axis=1)
    for place in np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(object)).tolist():
        # From a workbook, the codes 17 and A17 come as a number and a string.
        kinds = set(map(type, (cells := frame.iloc[:, place]).dropna()))
        if str in kinds and len(kinds) > 1:
            frame.isetitem(place, cells.map(spelled, na_action="ignore"))
    # An index is data only if it has a name. What is left after a shuffle has none.
    return pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))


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
