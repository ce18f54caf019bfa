"""Parquet."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import pyarrow as pa

from labelfront.dataset.store import Store
from labelfront.readers import segments
from labelfront.readers.context import Context
from labelfront.readers.formats.batches import Batches
from labelfront.readers.formats.class_names import class_names, with_names
from labelfront.readers.source import Section, Source, refusing_damage
from labelfront.readers.table import Declared
from labelfront_runtime.names import tidy
from labelfront_runtime.rows.arrow import batch_chunks
from labelfront_runtime.rows.chunk import Chunk

# A share of a row group decodes the rows before it too.
_SHARES = 4
# Each section parses the footer anew, and that of a wide file with many row groups is large.
_BYTES_PER_FOOTER_BYTE = 16


def recognises(source: Source) -> bool:
    return (
        source.head.startswith(b"PAR1")
        and re.search(rb"[\0-\x08\x0e-\x1a]", source.head) is not None
    )


class Parquet:
    def __init__(self, source: Source) -> None:
        self._source = source
        with _open(source) as batches:
            schema, coded = batches.parquet.schema_arrow, _coded(batches.parquet)
        self.declared = Declared(dict.fromkeys(_pandas_index(schema), "id"), coded=coded)
        self.declared.classes = class_names(schema, source.context)

    def chunks(self) -> Iterator[Chunk]:
        source = self._source
        with _open(source) as file:
            _check_size(metadata := file.parquet.metadata, source.context)
            rows = source.section or Section(0, metadata.num_rows, 1, last=True)
            batches = file.between(rows.start, rows.stop, source.context.limits)
            if source.schema is not None:
                batches = (_with_schema(batch, source.schema) for batch in batches)
            named = (with_names(batch, self.declared.classes) for batch in batches)
            yield from batch_chunks(named, source.context, rows.line)


def _with_schema(batch: Any, schema: Any) -> Any:
    """A Delta table's files lack the columns that were added later, and may have hidden ones."""
    given = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [given[f.name] if f.name in given else pa.nulls(len(batch), f.type) for f in schema]
    return pa.record_batch(columns, schema.names)


def sections(source: Source, scratch: Store, name: str) -> list[Section]:
    """Runs of row groups, or shares of a large one."""
    if source.is_packed:
        return []
    with _open(source) as file:
        metadata = file.parquet.metadata
    _check_size(metadata, source.context)
    edges, row, size = [0], 0, 0
    least = max(2 * segments.SEGMENT_BYTES, _BYTES_PER_FOOTER_BYTE * metadata.serialized_size)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size += _size(group)
        if shares := min(size // least, _SHARES):
            edges += [row + group.num_rows * share // shares for share in range(1, shares + 1)]
            size = 0
        row += group.num_rows
    spans = list(pairwise(sorted({*edges, row})))
    return [Section(a, b, a + 1, last=b == row) for a, b in spans] if len(spans) > 1 else []


@contextmanager
def _open(source: Source) -> Iterator[Batches]:
    with (
        source.seekable() as file,
        refusing_damage("Parquet file", pa.ArrowException, UnicodeError),
    ):
        yield Batches(file)


def _size(group: Any) -> int:
    return int(max(group.total_byte_size, group.num_rows * group.num_columns * 8))


def _check_size(metadata: Any, context: Context) -> None:
    context.check_columns(metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    context.limits.check_unpacked(sum(map(_size, groups)))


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
