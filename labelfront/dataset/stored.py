"""A dataset in storage.

`dataset.json` is the `DatasetInfo`, and is written last. Each block is two Arrow streams of one row
of lists: `block-N.arrow` has the features and ids, and `labels-N.arrow` the labels and row hashes,
so that these can be read without the features. Since format 2, each carries a checksum, and a row
whose labels are all unknown takes one bit. Since format 3, rows that were read like other data
count their true labels that it lacks, and weights other than 1 are kept with the labels.
`lines.bin` says where the rows stand in the user's files. It is apart from the blocks, which are
the same however a file is laid out.

Segments of an upload are stored side by side, so a file also ends where its segment does. That
depends on the upload's format, and must not reach a model. So since format 3, blocks are cut by the
rows' values alone, and a block may be put together from neighbouring files.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged, has_checksum, read_verified, verified, with_checksum
from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.info import FORMAT_VERSION, DatasetInfo
from labelfront.dataset.lines import Lines
from labelfront.dataset.packing import Parts, is_sound, matrix_of, matrix_parts, pack, unpack
from labelfront.dataset.store import Store
from labelfront.task_cache import cached
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, block_sizes, joined_blocks, unknown_in
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema

_INFO, _LINES = "dataset.json", "lines.bin"


@dataclass
class Written:
    """The blocks that were stored, and each label's positive and missing values in them."""

    counts: Any  # sparse, since a segment has few of very many labels
    cells: list[Array] = field(default_factory=list)  # of each row, by file
    block_numbers: list[int] = field(default_factory=list)
    stored_bytes: int = 0
    unseen_positives: int = 0
    unknown_rows: int = 0  # They are missing for every label, beside `counts`.
    weighted: bool = False

    def merge(self, later: "Written") -> None:
        self.counts = self.counts + later.counts
        self.cells += later.cells
        self.block_numbers += later.block_numbers
        self.stored_bytes += later.stored_bytes
        self.unseen_positives += later.unseen_positives
        self.unknown_rows += later.unknown_rows
        self.weighted |= later.weighted

    def describe(self, schema: Schema) -> DatasetInfo:
        in_order = self.block_numbers == list(range(len(self.block_numbers)))
        file_rows = list(map(len, self.cells))
        block_rows = block_sizes(np.concatenate(self.cells)) if self.cells else []
        positives, missing = self.counts.toarray()
        return DatasetInfo(
            rows=sum(block_rows),
            features=schema.feature_count,
            labels=schema.labels,
            label_counts=positives.tolist(),
            label_missing=(missing + self.unknown_rows).tolist(),
            unseen_positives=self.unseen_positives,
            weighted=self.weighted,
            columns=schema.file_columns,
            block_rows=block_rows,
            file_rows=None if file_rows == block_rows else file_rows,
            block_numbers=None if in_order else self.block_numbers,
            stored_bytes=self.stored_bytes,
            reading=schema,
        )


def write_blocks(
    blocks: Iterable[RawBlock], schema: Schema, out: Store, first: int = 0
) -> DatasetInfo:
    """Store the blocks. They are a dataset once `write_info` has been called too."""
    return store_blocks(blocks, len(schema.labels), out, first).describe(schema)


def store_blocks(blocks: Iterable[RawBlock], labels: int, out: Store, first: int) -> Written:
    """Store the blocks under the numbers from `first` on."""
    written = Written(sparse.csr_array((2, labels), dtype=np.int64))
    for number, block in enumerate(blocks, first):
        checkpoint()
        truth, unknown = _compact(block, labels)
        stated = truth.data != 0
        cells = (truth.data[stated] < 0).astype(np.int32), truth.indices[stated]
        written.counts += sparse.csr_array((np.ones(len(cells[0]), np.int64), cells), (2, labels))
        written.unknown_rows += int(unknown.sum())
        features = matrix_parts(block.numbers)
        features |= {f"string:{name}": cells for name, cells in block.strings.items()}
        features |= {f"id:{name}": cells for name, cells in block.ids.items()}
        summary = matrix_parts(truth) | {"hashes": hash_rows(block), "unknown": unknown}
        if block.unseen is not None and block.unseen.any():
            summary["unseen"] = block.unseen.astype(np.int32)
            written.unseen_positives += int(block.unseen.sum())
        if block.weights is not None and (block.weights != 1).any():
            summary["weights"], written.weighted = block.weights.astype(np.float32), True
        for kind, parts in (("block", features), ("labels", summary)):
            content = with_checksum(pack(parts))
            out.write(_name(kind, number), content)
            written.stored_bytes += len(content)
        written.cells.append(block.cells().astype(np.uint32))
        written.block_numbers.append(number)
    return written


def _compact(block: RawBlock, labels: int) -> tuple[Any, Array]:
    """The labels without the rows in which all are unknown, and a mask of those rows."""
    truth = block.labels
    if truth is None:
        return sparse.csr_array((block.rows, labels), dtype=np.int8), np.ones(block.rows, bool)
    unknown = np.zeros(block.rows, bool)
    if (truth.data < 0).any():
        unknown = np.diff(np.append(0, np.cumsum(truth.data < 0))[truth.indptr]) == labels
        truth = truth.copy()
        truth.data[np.repeat(unknown, np.diff(truth.indptr))] = 0
        truth.eliminate_zeros()
    return truth, unknown if block.unknown is None else unknown | block.unknown


def write_lines(lines: Lines, info: DatasetInfo, out: Store) -> DatasetInfo:
    """Store the lines, and give the info that says so."""
    assert lines.rows == info.rows
    out.write(_LINES, with_checksum(lines.to_bytes()))
    return info.model_copy(update={"has_lines": True})


def write_info(info: DatasetInfo, out: Store) -> None:
    out.write(_INFO, info.model_dump_json().encode())


class StoredDataset:
    """Reads a dataset from its folder, a block at a time. A faulty file raises `Damaged`."""

    def __init__(self, folder: Store) -> None:
        self.folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the folder is pickled, because the dataset's info may be large."""
        return StoredDataset, (self.folder,)

    @cached_property
    def info(self) -> DatasetInfo:
        return cached(("info", self.folder), self._read_info)

    def _read_info(self) -> DatasetInfo:
        try:
            document = from_json(self.folder.read(_INFO), cache_strings=False)
        except (FileNotFoundError, ValueError):
            raise Damaged(self.folder, _INFO) from None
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

    @cached_property
    def has_labels(self) -> bool:
        """Each block asks, and the answer takes a pass over all labels."""
        return self.info.has_labels

    def block(self, index: int, *, labels: bool = True) -> RawBlock:
        """Its labels are None if they are not wanted, or no row of the dataset has any."""
        block = self._assembled(index, self._features)
        if self.info.weighted:
            block = replace(block, weights=self._assembled(index, self._labels).weights)
        if not (labels and self.has_labels):
            return block
        truth, unknown = self.known_labels(index)
        return replace(block, labels=truth, unknown=unknown)

    def known_labels(self, index: int) -> tuple[Any, Array]:
        """A block's labels, with nothing in the rows where all are unknown, and a mask of those."""
        block = self._assembled(index, self._labels)
        return block.labels, np.asarray(block.unknown)

    def unseen_labels(self, index: int) -> Array:
        """For each row of a block, how many of its true labels the training data lacks."""
        if not self.info.unseen_positives:
            return np.zeros(self.info.block_rows[index], np.int32)
        return np.asarray(self._assembled(index, self._labels).unseen)

    def label_matrix(self) -> Any:
        """All rows' labels as an int8 `csc_array`: 1, or -1 for a missing value."""
        blocks = [
            unknown_in(*self.known_labels(index)) for index in range(len(self.info.block_rows))
        ]
        return sparse.vstack(blocks, format="csr").tocsc()

    def weights(self) -> Array | None:
        """All rows' weights as float32, or None where each is 1."""
        if not self.info.weighted:
            return None
        return np.concatenate([self._labels(file).weights for file in range(len(self._file_rows))])

    def lines(self) -> Lines:
        if not self.info.has_lines:
            return Lines.unknown(self.info.rows)
        return Lines.from_bytes(read_verified(self.folder, _LINES))

    def key(self, column: str) -> Array:
        """A column's value in each row: float64 with NaN, or strings (as objects) with None."""
        schema = self.info.reading
        index = schema.number_index(column)
        blocks = (self.block(each, labels=False) for each in range(len(self.info.block_rows)))
        if index is not None:
            slices = (block.numbers[:, [index]] for block in blocks)
            return np.concatenate([s.toarray() if sparse.issparse(s) else s for s in slices])[:, 0]
        if column not in schema.names("category", "text", "id"):
            raise InputError("unknown_column", f"The dataset keeps no column {column!r}.")
        cells = [(block.strings | block.ids)[column] for block in blocks]
        values: Array = pa.chunked_array(cells).to_numpy()
        return values

    def row_hashes(self) -> Array:
        """A uint64 per row, equal for rows with equal features in datasets read the same way."""
        return np.concatenate(list(map(self._hashes, range(len(self._file_rows)))))

    def block_hashes(self, index: int) -> Array:
        return np.concatenate([self._hashes(file)[a:b] for file, a, b in self._pieces(index)])

    @property
    def _file_rows(self) -> list[int]:
        return self.info.file_rows or self.info.block_rows

    @cached_property
    def _starts(self) -> tuple[Array, Array]:
        """The first row of each block and of each file, and the end."""
        return np.cumsum([0, *self.info.block_rows]), np.cumsum([0, *self._file_rows])

    def _pieces(self, index: int) -> Iterator[tuple[int, int, int]]:
        """Each file that has rows of this block, and where these start and stop in it."""
        blocks, files = self._starts
        start, stop = blocks[index : index + 2]
        for file in range(np.searchsorted(files, start, "right") - 1, np.searchsorted(files, stop)):
            first, last = np.clip([start, stop] - files[file], 0, self._file_rows[file]).tolist()
            yield file, first, last

    def _assembled(self, index: int, read: Callable[[int], RawBlock]) -> RawBlock:
        if self.info.file_rows is None:
            return read(index)
        return joined_blocks([read(file).slice(a, b) for file, a, b in self._pieces(index)])

    def _hashes(self, file: int) -> Array:
        return np.asarray(self._summary(file)["hashes"])

    def _features(self, file: int) -> RawBlock:
        shape = (self._file_rows[file], self.info.reading.number_count)
        parts = self._read("block", file, shape)
        strings, ids = _prefixed(parts, "string:"), _prefixed(parts, "id:")
        return RawBlock(matrix_of(parts, shape), strings, ids)

    def _labels(self, file: int) -> RawBlock:
        parts, rows = self._summary(file), self._file_rows[file]
        return RawBlock(
            np.zeros((rows, 0)),
            labels=matrix_of(parts, (rows, len(self.info.labels))),
            unknown=np.asarray(parts.get("unknown", np.zeros(rows, bool))),
            unseen=np.asarray(parts.get("unseen", np.zeros(rows, np.int32))),
            weights=np.asarray(parts.get("weights", np.ones(rows, np.float32))),
        )

    def _summary(self, file: int) -> Parts:
        return self._read("labels", file, (self._file_rows[file], len(self.info.labels)))

    def _read(self, kind: str, file: int, shape: tuple[int, int]) -> Parts:
        checkpoint()
        numbers = self.info.block_numbers
        name = _name(kind, numbers[file] if numbers else file)
        try:
            stored = self.folder.read(name)
        except FileNotFoundError:
            raise Damaged(self.folder, name) from None
        if has_checksum(stored) or self.info.format_version > 1:
            return unpack(verified(stored, self.folder, name))
        if not is_sound(stored, shape):
            raise Damaged(self.folder, name)
        return unpack(stored)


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


def file_names(info: DatasetInfo) -> list[str]:
    """All of a dataset's files but its info."""
    numbers = info.block_numbers or range(len(info.block_rows))
    blocks = [_name(kind, number) for number in numbers for kind in ("block", "labels")]
    return [*blocks, _LINES] if info.has_lines else blocks


def _name(kind: str, index: int) -> str:
    return f"{kind}-{index:06d}.arrow"


def _prefixed(parts: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) :]: part for name, part in parts.items() if name.startswith(prefix)}
