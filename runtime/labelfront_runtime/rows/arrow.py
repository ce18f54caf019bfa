"""Arrow record batches as chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import check_names, number_repeats, tidy
from labelfront_runtime.rows.chunk import Chunk, Reading
from labelfront_runtime.rows.periods import spelled_periods
from labelfront_runtime.rows.records import SPARK_VECTOR, column_of
from labelfront_runtime.values.words import mask

_EXACT = 2**53


@dataclass(frozen=True)
class SparseColumns:
    """Consecutive columns that stay sparse."""

    matrix: Any


def batch_chunks(batches: Iterable[Any], context: Reading, start: int = 1) -> Iterator[Chunk]:
    """`start` is the number of the first row."""
    for batch in batches:
        if not batch.num_rows:
            continue
        names: list[str] = []
        cells: dict[int, Any] = {}
        for field, column in zip(batch.schema, batch.columns, strict=True):
            for name, part in _flatten(tidy(field.name), spelled_periods(field, column), context):
                cells[len(names)] = part
                if isinstance(part, SparseColumns):
                    names += [f"{name}[{index}]" for index in range(part.matrix.shape[1])]
                else:
                    names.append(name)
        context.check_columns(len(names))
        names = number_repeats(names)
        check_names(names, "column")
        matrix = take_matrix(cells, batch.num_rows)
        yield Chunk(names, start + np.arange(batch.num_rows), cells, matrix, unit="Row")
        start += batch.num_rows


def take_matrix(cells: dict[int, Any], rows: int) -> Any:
    """Beside sparse columns, all numbers leave `cells` for one sparse matrix."""
    if not any(isinstance(part, SparseColumns) for part in cells.values()):
        return None
    parts = []
    for index, part in list(cells.items()):
        if isinstance(part, SparseColumns):
            parts.append(cells.pop(index).matrix)
            continue
        if _is_number(part.type) or pa.types.is_boolean(part.type):
            numbers = part.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if pa.types.is_floating(part.type) or not (np.abs(numbers) >= _EXACT).any():
                parts.append(sparse.csr_array(numbers[:, None]))
                del cells[index]
                continue
            cells[index] = part.cast(pa.string())
        parts.append(sparse.csr_array((rows, 1)))
    return sparse.hstack(parts, format="csr")


def _flatten(name: str, cells: Any, context: Reading) -> Iterator[tuple[str, Any]]:
    """The columns that the same values have as JSON Lines."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        yield from _flatten(name, cells.dictionary_decode(), context)
    elif isinstance(kind, pa.FixedShapeTensorType):
        yield from _flatten(name, cells.storage, context)
    elif types.is_struct(kind) and set(kind.names) == SPARK_VECTOR and not context.is_label(name):
        if (matrix := _spark_vectors(name, cells, context)).shape[1]:
            yield name, SparseColumns(matrix)
        else:
            yield name, pa.nulls(len(cells), pa.string())
    elif types.is_struct(kind):
        for field, child in zip(kind, cells.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", child, context)
    elif _is_vector(kind) and not context.is_label(name):
        width = pc.max(pc.list_value_length(cells)).as_py() or 0
        context.check_columns(width)
        padded = pc.list_slice(cells, 0, max(1, width), return_fixed_size_list=True)
        for index in range(width):
            yield f"{name}[{index}]", pc.list_element(padded, index)
        if not width:
            yield name, pa.nulls(len(cells), pa.string())
    elif types.is_nested(kind):
        yield name, column_of(_objects(name, cells))
    elif _is_number(kind) or types.is_boolean(kind) or types.is_timestamp(kind):
        yield name, cells.cast(pa.float32()) if types.is_float16(kind) else cells
    elif types.is_date(kind):
        yield name, cells
    elif types.is_duration(kind):
        yield name, pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    elif types.is_decimal(kind):
        yield name, cells.cast(pa.string()).cast(pa.float64()) if kind.scale else cells.cast("str")
    else:
        yield name, _strings(name, cells, context)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _is_vector(kind: Any) -> bool:
    return pa.types.is_nested(kind) and _is_number(getattr(kind, "value_type", pa.null()))


def _spark_vectors(name: str, cells: Any, context: Reading) -> Any:
    """Spark ML keeps each vector sparse, or dense with neither size nor indices."""
    fields = dict(zip(cells.type.names, cells.flatten(), strict=True))
    try:
        lengths, listed = (
            pc.list_value_length(fields[each].cast(pa.list_(pa.float64()))).fill_null(0).to_numpy()
            for each in ("values", "indices")
        )
        dense = mask(pc.equal(fields["type"], 1))
        sizes = np.where(dense, lengths, fields["size"].cast(pa.int64()).fill_null(0).to_numpy())
        context.check_columns(width := int(sizes.max()))
        if (lengths != listed)[~dense].any():
            raise ValueError("its indices and values differ in number")
        indices = fields["indices"].filter(~dense).flatten() if listed[~dense].any() else []
        values = fields["values"].flatten().cast(pa.float64()).to_numpy(zero_copy_only=False)
        return vector_rows(values, indices, lengths, ~dense, mask(cells.is_null()), width)
    except (pa.ArrowException, ValueError) as error:
        if isinstance(error, InputError):
            raise
        message = f"The column {shown(name)} has a damaged vector: {error}."
        raise InputError("bad_column", message) from None


def vector_rows(
    values: Array, indices: Any, lengths: Array, is_sparse: Array, absent: Array, width: int
) -> Any:
    """Vectors as a sparse matrix. Only those that are sparse have `indices`."""
    starts = np.append(0, np.cumsum(lengths))
    columns = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
    columns[np.repeat(is_sparse, lengths)] = indices
    matrix = sparse.csr_array((values.copy(), columns, starts), shape=(len(lengths), width))
    matrix.check_format()
    return matrix + sparse.csr_array(absent[:, None]) @ sparse.csr_array(
        np.full((1, width), np.nan)
    )


def _objects(name: str, cells: Any) -> list[Any]:
    """Python's values. It has none for a time to the nanosecond, or past the year 9999."""
    try:
        values: list[Any] = cells.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError, KeyError):
        try:
            values = cells.cast(_times_as_text(cells.type)).to_pylist()
        except (pa.ArrowException, ValueError, OverflowError) as error:
            message = f"The column {shown(name)}, of type {cells.type}, cannot be read: {error}."
            raise InputError("bad_column", message) from None
    return values


def _times_as_text(kind: Any) -> Any:
    if pa.types.is_map(kind):
        return pa.map_(_times_as_text(kind.key_type), _times_as_text(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_times_as_text(field.type)) for field in kind])
    if pa.types.is_nested(kind):
        return pa.large_list(_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def _strings(name: str, cells: Any, context: Reading) -> Any:
    try:
        if isinstance(cells.type, pa.BaseExtensionType):
            return column_of(_objects(name, cells))
        strings = cells.cast(pa.string())
        strings.validate(full=True)
    except pa.ArrowException:
        if context.is_label(name):
            raise InputError("bad_column", f"The column {shown(name)} is not text.") from None
        context.warn("binary_column", f"The column {shown(name)} is binary, and was left out.")
        return pa.nulls(len(cells), pa.string())
    return strings
