"""A Parquet file's rows in batches of bounded size.

Its metadata gives the size of the encoded values, and a dictionary's few may stand in every row.
"""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelfront.cancel import checkpoint
from labelfront.readers.options import Limits
from labelfront_runtime.messages import past_limit, shown

_ROWS = 16_384
_BYTES = 16 * 2**20
_SHARED_PREFIX = 2**18


class Batches:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # Spark's times reach the year 9999, which nanoseconds do not.
        self.parquet = pq.ParquetFile(
            file, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )

    def between(self, start: int, stop: int, limits: Limits) -> Iterator[Any]:
        """These rows. Batches that turn out small are joined."""
        held, rows, size, total = [], 0, 0, 0
        for batch in self._batches(start, stop, limits):
            held.append(batch)
            rows, size = rows + batch.num_rows, size + _decoded_size(batch)
            if 2 * rows > _ROWS or 2 * size > _BYTES:
                limits.check_unpacked(total := total + size)
                yield pa.concat_batches(held) if len(held) > 1 else held[0]
                held, rows, size = [], 0, 0
        if held:
            yield pa.concat_batches(held)

    def _batches(self, start: int, stop: int, limits: Limits) -> Iterator[Any]:
        metadata, end = self.parquet.metadata, 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            row, end = end, end + group.num_rows
            if end <= start or row >= stop or row == end:
                continue
            size = self._most_bytes(index, limits)
            step = int(np.clip(_BYTES * group.num_rows // max(1, size), 1, _ROWS))
            for batch in self.parquet.iter_batches(step, [index], use_threads=False):
                checkpoint()
                if len(wanted := batch[max(0, start - row) : stop - row]):
                    yield wanted
                if (row := row + len(batch)) >= stop:
                    break

    def _most_bytes(self, index: int, limits: Limits) -> int:
        """What a row group would take, decoded, if each value were its dictionary's longest."""
        group, total = self.parquet.metadata.row_group(index), 0
        for position, column in enumerate(map(group.column, range(group.num_columns))):
            encoded = column.total_uncompressed_size
            size = encoded + column.num_values * self._longest(index, position, column)
            # A batch is at least a row, and one row may have all values of a column of lists.
            if column.num_values > group.num_rows and size > max(2**30, 1000 * encoded):
                what = f"A row of column {shown(column.path_in_schema)} may have {size:,} bytes"
                raise past_limit(what, "line_bytes", limits.line_bytes)
            total += size
        return total

    def _longest(self, index: int, position: int, column: Any) -> int:
        if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
            return int(self.parquet.schema.column(position).length)
        if column.physical_type != "BYTE_ARRAY":
            return 8
        if "DELTA_BYTE_ARRAY" in column.encodings:
            return min(int(column.total_uncompressed_size), _SHARED_PREFIX)
        if not any("DICTIONARY" in encoding for encoding in column.encodings):
            return 4
        path = column.path_in_schema
        coded = pq.ParquetFile(
            self._file, metadata=self.parquet.metadata, read_dictionary=[path], buffer_size=2**16
        )
        # The dictionary comes with the first value that is not null.
        for batch in coded.iter_batches(_ROWS, [index], [path], use_threads=False):
            if longest := _longest_word(batch.columns):
                return 4 + longest
        return 4


def _longest_word(arrays: list[Any]) -> int:
    """In the dictionaries of these arrays."""
    longest = 0
    for cells in arrays:
        if isinstance(cells, pa.ExtensionArray):
            cells = cells.storage
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary
        if pa.types.is_nested(cells.type):
            within = cells.flatten() if pa.types.is_struct(cells.type) else [cells.values]
            longest = max(longest, _longest_word(within))
        elif not pa.types.is_primitive(cells.type) and not pa.types.is_decimal(cells.type):
            longest = max(
                longest, pc.max(pc.binary_length(cells.cast(pa.large_binary()))).as_py() or 0
            )
    return longest


def _decoded_size(batch: Any) -> int:
    """A column that Arrow keeps as a dictionary counts by its longest value."""
    coded = [cells for cells in batch.columns if "dictionary<" in str(cells.type)]
    return int(batch.nbytes + batch.num_rows * sum(_longest_word([cells]) for cells in coded))
