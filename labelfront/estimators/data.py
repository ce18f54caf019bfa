"""What `fit` is given, as a dataset in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.utils import check_array

from labelfront.dataset.matrices import label_matrix
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset, write_blocks, write_info
from labelfront.readers.options import ReadOptions
from labelfront.readers.tables.column_names import has_key_name
from labelfront.splits.spec import SplitSpec
from labelfront.splits.split import GROUPS
from labelfront.stages.read import ingest
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, cut_blocks
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.names import tidy
from labelfront_runtime.rows.inputs import table_of
from labelfront_runtime.rows.matrices import number_blocks
from labelfront_runtime.schema import Column, Schema

_LABEL = "labelfront target"
_KEY_VALUES = 20


def as_table(X: Any) -> Any:
    """`X` as an Arrow table if it holds texts, categories, dates or a key. Otherwise None."""
    if _is_texts(X):
        return pa.table({str(getattr(X, "name", None) or "text"): pa.array(X, from_pandas=True)})
    if not hasattr(X, "columns"):
        return None
    is_frame, has_key = hasattr(X, "iloc"), _has_key(X)
    if is_frame and not has_key and all(dtype.kind in "biuf" for dtype in X.dtypes):
        return None
    table = table_of(X.reset_index(drop=True) if is_frame else X)
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    if not has_key and all(any(test(kind) for test in numeric) for kind in table.schema.types):
        return None
    return table


def _has_key(X: Any) -> bool:
    """Whether a column such as `customer_id` repeats. Counts of the word "id" are too few."""
    names = [name for name in getattr(X, "column_names", X.columns) if has_key_name(str(name))]
    columns = (np.asarray(X[name]).astype(str) for name in names)
    return any(_KEY_VALUES <= len(np.unique(cells)) < len(cells) for cells in columns)


def _is_texts(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return flat and any(isinstance(cell, str) for cell in X)


def dataset_of(
    X: Any,
    columns: Sequence[str] | None,
    Y: Any,
    groups: Any,
    weights: Array | None = None,
    *,
    exclusive: bool,
) -> tuple[StoredDataset, SplitSpec | None, list[Notice]]:
    """`X` is a table, or a matrix with or without named `columns`. The labels are numbered."""
    labels, notices = label_matrix(Y), []
    if isinstance(X, pa.Table):
        read = _read(X)
        schema, blocks, notices = read.info.reading, iter(read.blocks), read.info.warnings
        if groups is not None or schema.group_column:  # the split says what it kept together
            notices = [notice for notice in notices if notice.code != "repeating_key"]
    else:
        schema, blocks = _numeric_schema(X.shape[1], columns), cut_blocks(number_blocks(X))
    keys = None if groups is None else pa.array(groups, from_pandas=True).cast(pa.string())
    added = [] if keys is None else [Column(name=GROUPS, kind="id")]
    schema = schema.model_copy(
        update={
            "columns": [*schema.columns, *added],
            "labels": list(map(str, range(labels.shape[1]))),
            "exclusive": exclusive,
        }
    )
    folder = MemoryStore()
    write_info(write_blocks(_labelled(blocks, labels, keys, weights), schema, folder), folder)
    return StoredDataset(folder), None if keys is None else SplitSpec(group=GROUPS), notices


def _read(table: Any) -> StoredDataset:
    """As an upload is read, with a stand-in label so that no column is taken for one."""
    categories = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    options = ReadOptions(columns=dict.fromkeys(categories, "category"))
    table = table.append_column(_LABEL, pa.array(np.arange(table.num_rows) % 2))
    with TemporaryDirectory() as scratch:
        pq.write_table(table, path := Path(scratch, "X.parquet"))
        ingest([path], folder := MemoryStore(), labels=_LABEL, options=options)
    dataset = StoredDataset(folder)
    if not dataset.info.features:
        raise InputError("no_features", "X has no column to learn from.")
    return dataset


def _numeric_schema(width: int, names: Sequence[str] | None) -> Schema:
    if names is None or len(set(map(tidy, names))) < width:
        return Schema(format="npz", width=width)
    return Schema(format="parquet", columns=[Column(name=tidy(n), kind="number") for n in names])


def per_row(name: str, given: Any, rows: int) -> Array:
    values = np.asarray(given)
    if values.shape != (rows,):
        raise InputError("bad_shape", f"{name} has shape {values.shape}, for {rows:,} rows.")
    return values


def group_notices(groups: Array | None) -> list[Notice]:
    """Most estimators take weights as the third argument, where ours take the groups."""
    if groups is None or groups.dtype.kind != "f" or not (groups % 1 > 0).any():
        return []
    message = (
        "The third argument of fit is `groups`, and it has fractions. If they are weights, give "
        "them as `sample_weight=`."
    )
    return [Notice(code="groups_like_weights", message=message)]


def checked_weights(given: Any, rows: int) -> Array:
    """A single number is every row's weight, as elsewhere in scikit-learn."""
    given = (
        np.full(rows, given) if isinstance(given, Real) else per_row("sample_weight", given, rows)
    )
    weights: Array = check_array(
        given,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if np.count_nonzero(weights) < 2:
        raise InputError("bad_weight", "sample_weight must be above zero in at least two rows.")
    return weights


def _labelled(
    blocks: Iterable[RawBlock], labels: Any, keys: Any, weights: Array | None
) -> Iterator[RawBlock]:
    start = 0
    for block in blocks:
        rows = slice(start, start := start + block.rows)
        ids = block.ids | ({} if keys is None else {GROUPS: keys[rows]})
        yield replace(
            block, ids=ids, labels=labels[rows], weights=None if weights is None else weights[rows]
        )
