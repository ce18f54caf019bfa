"""Whatever a Python user holds, as blocks of raw rows."""

import os
from collections.abc import Iterable, Iterator, Sequence, Set, ValuesView
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import number_repeats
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


def table_of(frame: Any) -> Any:
    """A table of any library as Arrow's."""
    try:
        return _from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        causes = "; ".join(map(str, error.args))
        raise InputError("bad_table", f"The table cannot be read: {causes}") from None


def _from_pandas(frame: Any) -> Any:
    frame = frame.set_axis(number_repeats(list(map(str, frame.columns))), axis=1)
    for index, kind in enumerate(frame.dtypes):
        if kind.kind == "O" or hasattr(kind, "fill_value"):
            frame.isetitem(index, _for_arrow(frame.iloc[:, index]))
    # An index is data only if it has a name. What is left after a shuffle has none.
    return pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))


def _for_arrow(cells: Any) -> Any:
    """A Series without what Arrow lacks: sparse values, bands of `cut`, mixed types, huge ints."""
    kind = cells.dtype
    if hasattr(kind, "fill_value"):
        return cells.sparse.to_dense()
    if hasattr(kind, "closed") or hasattr(getattr(kind, "categories", None), "closed"):
        return cells.astype("category").cat.rename_categories(str)
    # From a workbook, the codes 17 and A17 come as a number and a string.
    types = set(map(type, cells.dropna())) if kind == np.dtype(object) else set()
    is_mixed = str in types and len(types) > 1
    is_long = int in types and any(type(cell) is int and abs(cell) >= 2**63 for cell in cells)
    return cells.map(spelled, na_action="ignore") if is_mixed or is_long else cells


def _matrix_blocks(rows: Any, preprocessor: Preprocessor) -> Iterator[RawBlock]:
    if columns := [part.column for part in preprocessor.terms]:
        raise InputError(
            "bad_shape",
            f"This model reads {listed(columns)} by name: give it a DataFrame or a list of dicts.",
        )
    matrix = rows.tocsr() if sparse.issparse(rows) else np.asarray(rows)
    if matrix.dtype == object:  # pandas' nullable numbers, or numbers in strings
        with suppress(TypeError, ValueError):
            is_frame = hasattr(rows, "iloc")
            matrix = rows.to_numpy(float, na_value=np.nan) if is_frame else matrix.astype(float)
    width = preprocessor.input_schema.number_count
    if matrix.ndim != 2 or matrix.shape[1] not in (width, preprocessor.schema.number_count):
        raise InputError(
            "bad_shape", f"The model takes rows × {width} numbers, and was given {matrix.shape}."
        )
    return number_blocks(matrix)
