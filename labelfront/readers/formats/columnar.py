"""Parquet, and Arrow tables in memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelfront.readers.chunk import Chunk, Declared
from labelfront.readers.context import Context
from labelfront.readers.formats.records import column_of
from labelfront.readers.source import Source, damaged
from labelfront_runtime.block import BLOCK_CELLS
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit, shown
from labelfront_runtime.names import check_names, tidy

_ROWS = 16_384


class Parquet:
    def __init__(self, source: Source) -> None:
        self._source = source
        with self._open() as parquet:
            self.declared = Declared(dict.fromkeys(_pandas_index(parquet.schema_arrow), "id"))

    def chunks(self) -> Iterator[Chunk]:
        with self._open() as parquet:
            batches = parquet.iter_batches(self._batch_rows(parquet.metadata), use_threads=False)
            yield from batch_chunks(batches, self._source.context)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._source.seekable() as file:
            try:
                yield pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise damaged("Parquet file", error) from None

    def _batch_rows(self, metadata: Any) -> int:
        context = self._source.context
        context.check_columns(metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        size = max(size, metadata.num_rows * metadata.num_columns * 8)
        if size > (limit := context.limits.decompressed_bytes):
            raise past_limit(f"Unpacked, the file has {size:,} bytes", "decompressed_bytes", limit)
        return int(np.clip(8 * BLOCK_CELLS * metadata.num_rows // max(1, size), 1, _ROWS))


def _pandas_index(schema: Any) -> list[str]:
    """An index of dates or of measurements is a feature."""
    try:
        names = [name for name in schema.pandas_metadata["index_columns"] if type(name) is str]
        kinds = {name: schema.field(name).type for name in names}
    except (TypeError, KeyError, ValueError):
        return []
    return [n for n, t in kinds.items() if not (pa.types.is_temporal(t) or pa.types.is_floating(t))]


def batch_chunks(batches: Iterable[Any], context: Context) -> Iterator[Chunk]:
    start = 1
    for batch in batches:
        if not batch.num_rows:
            continue
        named = zip(batch.schema.names, batch.columns, strict=True)
        columns = [each for name, cells in named for each in _flatten(tidy(name), cells, context)]
        names = [name for name, _ in columns]
        context.check_columns(len(names))
        check_names(names, "column")
        cells = {place: cells for place, (_, cells) in enumerate(columns)}
        yield Chunk(names, start + np.arange(batch.num_rows), cells, unit="Row")
        start += batch.num_rows


def _flatten(name: str, cells: Any, context: Context) -> Iterator[tuple[str, Any]]:
    """The columns that the same values have as JSON Lines."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        yield from _flatten(name, cells.dictionary_decode(), context)
    elif types.is_struct(kind):
        for field, child in zip(kind, cells.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", child, context)
    elif _is_vector(kind) and not context.is_label(name):
        width = pc.max(pc.list_value_length(cells)).as_py() or 0
        context.check_columns(width)
        padded = pc.list_slice(cells, 0, max(1, width), return_fixed_size_list=True)
        for place in range(width):
            yield f"{name}[{place}]", pc.list_element(padded, place)
    elif types.is_nested(kind):
        yield name, column_of(cells.to_pylist())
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


def _strings(name: str, cells: Any, context: Context) -> Any:
    try:
        if isinstance(cells.type, pa.BaseExtensionType):
            return column_of(cells.to_pylist())
        strings = cells.cast(pa.string())
        strings.validate(full=True)
    except pa.ArrowException:
        if context.is_label(name):
            raise InputError("bad_column", f"The column {shown(name)} is not text.") from None
        context.warn("binary_column", f"The column {shown(name)} is binary, and was left out.")
        return pa.nulls(len(cells), pa.string())
    return strings
