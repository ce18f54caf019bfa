"""A dataset in storage.

`dataset.json` is the `DatasetInfo`, and is written last. Each block is two Arrow streams of one row
of lists: `block-N.arrow` has the features and ids, and `labels-N.arrow` the labels and row hashes,
so that these can be read without the features.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.dataset.folder import Folder
from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.info import FORMAT_VERSION, DatasetInfo
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema

_INFO = "dataset.json"
_CSR = ("data", "indices", "indptr")


@dataclass(frozen=True)
class MemoryFolder:
    """A `Folder` for datasets that never leave the process."""

    blobs: dict[str, bytes] = field(default_factory=dict)

    def read(self, name: str) -> bytes:
        return self.blobs[name]

    def write(self, name: str, content: bytes) -> None:
        self.blobs[name] = content


def write_blocks(blocks: Iterable[RawBlock], schema: Schema, out: Folder) -> DatasetInfo:
    """Store the blocks. They are a dataset once `write_info` has been called too."""
    counts = np.zeros((2, len(schema.labels)), np.int64)
    block_rows, size = [], 0
    for index, block in enumerate(blocks):
        labels = block.labels
        if labels is None:
            labels = sparse.csr_array(np.full((block.rows, len(schema.labels)), -1, np.int8))
        for count, value in zip(counts, (1, -1), strict=True):
            count += np.bincount(labels.indices[labels.data == value], minlength=len(count))
        features = _matrix_parts(block.numbers)
        features |= {f"string:{name}": cells for name, cells in block.strings.items()}
        features |= {f"id:{name}": cells for name, cells in block.ids.items()}
        summary = _matrix_parts(labels) | {"hashes": hash_rows(block)}
        for kind, parts in (("block", features), ("labels", summary)):
            content = _pack(parts)
            out.write(_name(kind, index), content)
            size += len(content)
        block_rows.append(block.rows)
    return DatasetInfo(
        rows=sum(block_rows),
        features=schema.feature_count,
        labels=schema.labels,
        label_counts=counts[0].tolist(),
        label_missing=counts[1].tolist(),
        columns=schema.columns,
        block_rows=block_rows,
        stored_bytes=size,
        reading=schema,
    )


def write_info(info: DatasetInfo, out: Folder) -> None:
    out.write(_INFO, info.model_dump_json().encode())


class StoredDataset:
    """Reads a dataset from its folder, a block at a time."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @cached_property
    def info(self) -> DatasetInfo:
        document = json.loads(self.folder.read(_INFO))
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                "newer_format",
                f"This dataset is stored in format {document['format_version']}, and this version "
                f"of Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
            )
        return DatasetInfo.model_validate(document)

    @property
    def blocks(self) -> Sequence[RawBlock]:
        """Every access reads storage."""
        return _Blocks(self)

    def block(self, index: int) -> RawBlock:
        parts = _unpack(self.folder.read(_name("block", index)))
        return RawBlock(
            _matrix(parts, (self.info.block_rows[index], self.info.reading.number_count)),
            _prefixed(parts, "string:"),
            _prefixed(parts, "id:"),
            self._labels(index) if self.info.labels else None,
        )

    def label_matrix(self) -> Any:
        """All rows' labels as an int8 `csc_array`: 1, or -1 for a missing value."""
        blocks = [self._labels(index) for index in range(len(self.info.block_rows))]
        return sparse.vstack(blocks, format="csr").tocsc()

    def key(self, column: str) -> Array:
        """A column's value in each row: float64 with NaN, or strings (as objects) with None."""
        schema = self.info.reading
        index = schema.number_index(column)
        if index is not None:
            slices = (block.numbers[:, [index]] for block in self.blocks)
            return np.concatenate([s.toarray() if sparse.issparse(s) else s for s in slices])[:, 0]
        if column not in schema.names("category", "text", "id"):
            raise InputError("unknown_column", f"The dataset keeps no column {column!r}.")
        cells = [(block.strings | block.ids)[column] for block in self.blocks]
        values: Array = pa.chunked_array(cells).to_numpy()
        return values

    def row_hashes(self) -> Array:
        """A uint64 per row, equal for rows with equal features in datasets read the same way."""
        blocks = range(len(self.info.block_rows))
        return np.concatenate([self._summary(index)["hashes"].to_numpy() for index in blocks])

    def _summary(self, index: int) -> dict[str, Any]:
        return _unpack(self.folder.read(_name("labels", index)))

    def _labels(self, index: int) -> Any:
        return _matrix(self._summary(index), (self.info.block_rows[index], len(self.info.labels)))


class _Blocks(Sequence[RawBlock]):
    def __init__(self, dataset: StoredDataset) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset.info.block_rows)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self._dataset.block(each) for each in chosen]
        return self._dataset.block(chosen)

    def __iter__(self) -> Iterator[RawBlock]:
        return map(self._dataset.block, range(len(self)))


def _name(kind: str, index: int) -> str:
    return f"{kind}-{index:06d}.arrow"


def _matrix_parts(matrix: Any) -> dict[str, Any]:
    if sparse.issparse(matrix):
        return {name: getattr(matrix, name) for name in _CSR}
    return {"dense": matrix.ravel() + 0.0}  # -0.0 becomes 0.0, as it does in a sparse file


def _matrix(parts: dict[str, Any], shape: tuple[int, int]) -> Any:
    def array(name: str) -> Any:
        return parts[name].to_numpy(zero_copy_only=False, writable=True)

    if "dense" in parts:
        return array("dense").reshape(shape)
    return sparse.csr_array(tuple(map(array, _CSR)), shape=shape)


def _prefixed(parts: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) :]: part for name, part in parts.items() if name.startswith(prefix)}


def _pack(parts: dict[str, Any]) -> bytes:
    lists = [pa.ListArray.from_arrays([0, len(part)], part) for part in parts.values()]
    batch = pa.record_batch(lists, names=list(parts))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _unpack(content: bytes) -> dict[str, Any]:
    batch = pa.ipc.open_stream(content).read_next_batch()
    return dict(zip(batch.schema.names, (column.values for column in batch.columns), strict=True))
