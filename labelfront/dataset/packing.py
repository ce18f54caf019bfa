"""A block's arrays as the bytes of one Arrow stream, which has one row of lists."""

from typing import Any

import pyarrow as pa
from scipy import sparse

_CSR = ("data", "indices", "indptr")

Parts = dict[str, Any]


def pack(parts: Parts) -> Any:
    """The stream, as a buffer."""
    lists = [pa.ListArray.from_arrays([0, len(part)], part) for part in parts.values()]
    batch = pa.record_batch(lists, names=list(parts))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpack(content: bytes) -> Parts:
    batch = pa.ipc.open_stream(content).read_next_batch()
    return dict(zip(batch.schema.names, (column.values for column in batch.columns), strict=True))


def matrix_parts(matrix: Any) -> Parts:
    if sparse.issparse(matrix):
        return {name: getattr(matrix, name) for name in _CSR}
    return {"dense": matrix.ravel() + 0.0}  # -0.0 becomes 0.0, as it does in a sparse file


def matrix_of(parts: Parts, shape: tuple[int, int]) -> Any:
    def array(name: str) -> Any:
        return parts[name].to_numpy(zero_copy_only=False, writable=True)

    if "dense" in parts:
        return array("dense").reshape(shape)
    return sparse.csr_array(tuple(map(array, _CSR)), shape=shape)


def is_sound(content: bytes, shape: tuple[int, int]) -> bool:
    """Whether a stream with no checksum holds together, so that nothing reads out of bounds."""
    try:
        pa.ipc.open_stream(content).read_next_batch().validate(full=True)
        parts = unpack(content)
        matrix = matrix_of(parts, shape)
        if sparse.issparse(matrix):
            matrix.check_format()
    except (pa.ArrowException, OSError, ValueError, KeyError, AttributeError, StopIteration):
        return False
    columns = (part for name, part in parts.items() if name not in ("dense", *_CSR))
    return all(len(part) == shape[0] for part in columns)
