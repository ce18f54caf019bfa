"""Small files, read the way the service reads them."""

import io
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.readers.options import ReadOptions
from labelfront.readers.reading import read_rows
from labelfront.stages.read import ingest
from labelfront_runtime.block import unknown_in
from labelfront_runtime.errors import InputError


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@dataclass
class Rows:
    """Blocks, joined."""

    blocks: list

    @property
    def X(self):
        return np.vstack([dense(block.numbers) for block in self.blocks])

    @property
    def Y(self):
        return np.vstack([dense(truth_of(block)) for block in self.blocks]).tolist()

    def strings(self, name):
        return [cell for b in self.blocks for cell in (b.strings | b.ids)[name].to_pylist()]


@dataclass
class Read(Rows):
    dataset: StoredDataset

    @property
    def info(self):
        return self.dataset.info

    @property
    def kinds(self):
        return {column.name: column.kind for column in self.info.columns}

    @property
    def warnings(self):
        return {notice.code: notice.message for notice in self.info.warnings}

    @property
    def tags(self):
        return [{n for n, y in zip(self.info.labels, row) if y == 1} for row in self.Y]  # noqa: B905

    @property
    def stored(self):
        """The blocks' bytes."""
        return {n: blob for n, blob in self.dataset.folder.files.items() if n.endswith(".arrow")}

    @property
    def Y(self):
        return self.dataset.label_matrix().toarray().tolist()

    def column(self, name):
        return [None if value != value else value for value in self.dataset.key(name).tolist()]

    def predict(self, content):
        with tempfile.TemporaryDirectory() as folder:
            return Rows(list(read_rows(self.info.reading, save(folder, "rows", content))))


def save(folder, name, content):
    if isinstance(content, Path) or content is None:
        return content
    path = Path(folder) / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(content, labels=None, *, label_file=None, like=None, limits=None, **options):
    """`content` is text, bytes or a path, or a list of these for the parts of one dataset."""
    out = MemoryStore()
    with tempfile.TemporaryDirectory() as folder:
        parts = content if isinstance(content, list) else [content]
        ingest(
            [save(folder, f"part-{number}", part) for number, part in enumerate(parts)],
            out,
            labels=labels,
            label_file=save(folder, "labels", label_file),
            options=ReadOptions(**options),
            like=like and like.info.reading,
            limits=limits,
        )
    dataset = StoredDataset(out)
    return Read(list(dataset.blocks), dataset)


def refusal(*arguments, **keywords):
    with pytest.raises(InputError) as caught:
        read(*arguments, **keywords)
    return caught.value


def one_column(cells, name="v", **options):
    """A table of these cells, beside a plain feature and a label."""
    rows = "".join(f"{cell}\t{0.5 + i % 3}\t{i % 2}\n" for i, cell in enumerate(cells))
    return read(f"{name}\tother\ty\n{rows}", "y", **options)


def parquet(columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def truth_of(block):
    return block.labels if block.unknown is None else unknown_in(block.labels, block.unknown)


def xlsx(rows=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in (sheets or {"Sheet": rows}).items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    sink = io.BytesIO()
    book.save(sink)
    return sink.getvalue()


def npz(**arrays):
    sink = io.BytesIO()
    np.savez_compressed(sink, **arrays)
    return sink.getvalue()


def sparse_parts(name, matrix):
    matrix = sparse.csr_array(matrix)
    return {
        f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")
    }


def zipped(**files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()
