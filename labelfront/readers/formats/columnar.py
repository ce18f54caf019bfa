"""Parquet."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelfront.readers.formats.class_names import class_names, with_names
from labelfront.readers.source import Source, damaged
from labelfront.readers.table import Declared
from labelfront_runtime.block import BLOCK_CELLS
from labelfront_runtime.messages import past_limit
from labelfront_runtime.names import tidy
from labelfront_runtime.rows.arrow import batch_chunks
from labelfront_runtime.rows.chunk import Chunk

_ROWS = 16_384


class Parquet:
    def __init__(self, source: Source) -> None:
        self._source = source
        with self._open() as parquet:
            schema, coded = parquet.schema_arrow, _coded(parquet)
        self.declared = Declared(dict.fromkeys(_pandas_index(schema), "id"), coded=coded)
        self.declared.classes = class_names(schema, source.context)

    def chunks(self) -> Iterator[Chunk]:
        with self._open() as parquet:
            batches = parquet.iter_batches(self._batch_rows(parquet.metadata), use_threads=False)
            named = (with_names(batch, self.declared.classes) for batch in batches)
            yield from batch_chunks(named, self._source.context)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._source.seekable() as file:
            try:
                # Spark's times reach the year 9999, which nanoseconds do not.
                yield pq.ParquetFile(
                    file, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
                )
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


def _coded(parquet: Any) -> list[str]:
    """The categorical columns. Arrow reads those of numbers as plain ones, but notes them."""
    names = []
    with suppress(TypeError, KeyError, ValueError, pa.ArrowException):
        written = base64.b64decode(parquet.metadata.metadata[b"ARROW:schema"])
        fields = pa.ipc.read_schema(pa.py_buffer(written))
        names += [field.name for field in fields if pa.types.is_dictionary(field.type)]
    with suppress(TypeError, KeyError, ValueError):
        columns = parquet.schema_arrow.pandas_metadata["columns"]
        names += [each["field_name"] for each in columns if each["pandas_type"] == "categorical"]
    return [tidy(name) for name in names]
