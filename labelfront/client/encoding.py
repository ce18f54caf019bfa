"""Writing tables and matrices, with their labels, in formats that the service reads."""

import math
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from labelfront.client.uploads import WEIGHTS, Names
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.inputs import table_of
from labelfront_runtime.rows.records import spelled


def write_rows(file: IO[bytes], data: Any, y: Any, labels: Names, weights: Any = None) -> Names:
    """Returns what is left to say of the label columns."""
    names = labels.split(",") if isinstance(labels, str) else labels
    try:
        table = _table(data)
        given: dict[str, Any] = {} if weights is None else {WEIGHTS: np.asarray(weights, float)}
        if table is None:
            arrays = _parts("X", data) | _label_arrays(y, names)
            np.savez(file, allow_pickle=False, **arrays, **given)
            return None
        if given and (WEIGHTS in table.column_names or given[WEIGHTS].shape != (len(table),)):
            message = f"{WEIGHTS} must have a number for each row, and be no column of the data."
            raise InputError("bad_weight", message)
        table = table.append_column(WEIGHTS, pa.array(given[WEIGHTS])) if given else table
        if y is not None:
            columns = _label_columns(y, names)
            for name, column in columns.items():
                table = _with_column(table, name, column)
            labels = list(columns)
        pq.write_table(table, file)
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        causes = "; ".join(map(str, error.args))
        raise InputError("bad_data", f"The data cannot be sent as it is: {causes}") from error
    return labels


def as_json(value: Any) -> Any:
    """Rows in the values that JSON has. Every spelling of a missing one becomes null."""
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind not in "Mm":
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return None if str(value) in ("None", "nan", "NaT", "<NA>") else spelled(value)


def _table(data: Any) -> Any:
    """The data as a table, or None if it is a matrix."""
    if hasattr(data, "to_frame"):  # a Series, of texts perhaps
        data = data.to_frame()
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return pa.Table.from_struct_array(pa.array(data, from_pandas=True))
    is_table = hasattr(data, "__arrow_c_stream__") or isinstance(data, Mapping)
    return table_of(data) if is_table else None


def _with_column(table: Any, name: str, column: Any) -> Any:
    if len(column) != table.num_rows:
        raise InputError(
            "bad_shape", f"y has {len(column):,} rows, and the data {table.num_rows:,}."
        )
    if name in table.column_names:
        message = f"{name!r} is a column of both the data and y. Leave y out and give `labels`."
        raise InputError("duplicate_name", message)
    return table.append_column(name, pa.array(column, from_pandas=True))


def _label_columns(y: Any, names: Sequence[str] | None) -> dict[str, Any]:
    y_names, y = _plain(y)
    if y.ndim == 1:
        return {(names or y_names or ["label"])[0]: y}
    names = names or y_names or [f"label{index}" for index in range(y.shape[1])]
    if len(names) != y.shape[1]:
        raise InputError("bad_shape", f"y has {y.shape[1]} columns, for {len(names)} label names.")
    if sparse.issparse(y):
        y = y.tocsc()
        return {name: y[:, [index]].toarray().ravel() for index, name in enumerate(names)}
    return dict(zip(names, y.T, strict=True))


def _label_arrays(y: Any, names: Sequence[str] | None) -> dict[str, Array]:
    if y is None:
        return {}
    y_names, y = _plain(y)
    if y.ndim == 1 and y.dtype == object and (names or _are_tag_lists(y)):
        y_names, y = _indicators(y, names)
    elif y.dtype == object:
        y_names, y = None if y.ndim == 1 else y_names, _spelled(y)
    elif y.ndim == 1 and (y.dtype.kind in "US" or (y > 1).any() or (y < 0).any()):
        y_names = None  # the classes are the labels, not the Series
    names = names or y_names
    return _parts("Y", y) | ({"label_names": np.array(names, dtype=str)} if names else {})


def _plain(y: Any) -> tuple[list[str] | None, Any]:
    """The names that `y` carries, and `y` as an array or a sparse matrix."""
    if sparse.issparse(y):
        return None, y
    if hasattr(y, "columns"):
        table = _table(y.reset_index(drop=True) if hasattr(y, "iloc") else y)
        return table.column_names, np.column_stack([c.to_numpy() for c in table.columns])
    y_names = [str(y.name)] if getattr(y, "name", None) is not None else None
    if not (isinstance(y, np.ndarray) and y.dtype != object) and any(map(_is_tags, y)):
        return y_names, np.fromiter((list(row) if _is_list(row) else None for row in y), object)
    return y_names, np.asarray(y)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def _is_tags(cell: Any) -> bool:
    return _is_list(cell) and (not len(cell) or isinstance(next(iter(cell)), str | Mapping))


def _are_tag_lists(y: Array) -> bool:
    lists = list(filter(_is_list, y))
    return bool(lists) and not any(isinstance(tag, Mapping) for tags in lists for tag in tags)


def _spelled(y: Array) -> Array:
    """The values as the cells of a CSV file.

    Every spelling of a missing value becomes an empty one.
    """
    columns = (pa.array(each, from_pandas=True).to_pylist() for each in y.reshape(len(y), -1).T)
    cells = [["" if cell is None else spelled(cell) for cell in column] for column in columns]
    return np.array(cells, str).T.reshape(y.shape)


def _indicators(y: Array, names: Sequence[str] | None) -> tuple[list[str], Any]:
    from sklearn.preprocessing import MultiLabelBinarizer

    cells = pa.array(y, from_pandas=True).to_pylist()  # every spelling of missing becomes None
    tags = [[] if c is None else list(map(str, c if _is_list(c) else [c])) for c in cells]
    binarizer = MultiLabelBinarizer(classes=names, sparse_output=True)
    indicators = binarizer.fit_transform(tags)
    return binarizer.classes_.tolist(), indicators


def _parts(name: str, matrix: Any) -> dict[str, Array]:
    if not sparse.issparse(matrix):
        dense = np.asarray(matrix)
        return {name: dense.astype(np.float64) if dense.dtype == object else dense}
    rows = matrix.tocsr()
    return {
        f"{name}_{part}": np.asarray(getattr(rows, part))
        for part in ("data", "indices", "indptr", "shape")
    }
