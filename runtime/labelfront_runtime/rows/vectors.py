"""Vectors that are written as text in one cell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.names import Names
from labelfront_runtime.rows.arrow import SparseColumns, take_matrix, vector_rows
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.numbers import digits, plain_numbers
from labelfront_runtime.values.words import MISSING, mask, trimmed

# As JSON, Python, NumPy, PyTorch, R, PostgreSQL and Spark print them.
_WRAPPING = r"(?:np\.(?:float|int)\d+|array|tensor|DenseVector|c)\(|,\s*dtype=[\w.]+|[][(){},;|]"
SPARSE_VECTOR = r"^\((?P<size>\d{1,9}),\s*\[(?P<indices>[\d,\s]*)\],\s*\[(?P<values>[^]]*)\]\)$"
_WIDEST_DENSE = 2000


def vector_items(cells: Any) -> Any:
    """Trimmed strings as lists of the words between their brackets and separators."""
    return pc.ascii_split_whitespace(trimmed(pc.replace_substring_regex(cells, _WRAPPING, " ")))


def with_vectors(chunk: Chunk, widths: Mapping[str, int], missing: tuple[str, ...]) -> Chunk:
    """The chunk with columns v[0], v[1], … in place of each of these text columns v."""
    found = zip(widths, Names(chunk.names).match(list(widths)), strict=True) if widths else ()
    vectors = {
        position: name
        for name, position in found
        if position is not None and chunk.is_text(position)
    }
    if not vectors or chunk.matrix is not None:
        return chunk
    names: list[str] = []
    cells: dict[int, Any] = {}
    for position, name in enumerate(chunk.names):
        if position not in vectors:
            cells[len(names)] = chunk.cells[position]
            names.append(name)
            continue
        name, given = vectors[position], mask(chunk.cells[position].is_valid())
        if f"{name}[0]" in chunk.names:  # Other records have the vector as a list.
            if given.any():
                cause = "is text, among lists of numbers."
                raise chunk.refuse("bad_number", int(given.argmax()), position, cause)
            continue
        numbers = _numbers(chunk, position, widths[name], missing)
        if widths[name] > _WIDEST_DENSE and sparse.issparse(numbers):
            cells[len(names)] = SparseColumns(numbers)
        else:
            dense = numbers.toarray() if sparse.issparse(numbers) else numbers
            cells |= dict(enumerate(map(pa.array, dense.T), len(names)))
        names += [f"{name}[{index}]" for index in range(widths[name])]
    return replace(chunk, names=names, matrix=take_matrix(cells, chunk.rows), cells=cells)


def _numbers(chunk: Chunk, index: int, width: int, missing: tuple[str, ...]) -> Any:
    cells = trimmed(chunk.cells[index], (*MISSING, *missing))
    if (numbers := _parse(cells, width)) is None:
        row = next(row for row in range(chunk.rows) if _parse(cells[row : row + 1], width) is None)
        cause = f"is not a vector of {width:,} numbers, which is what the column holds."
        raise chunk.refuse("bad_number", row, index, cause)
    return numbers


def _parse(cells: Any, width: int) -> Any:
    """A row for each cell, or None. Spark prints sparse vectors as size, indices and values."""
    parts = pc.extract_regex(cells, SPARSE_VECTOR)
    is_sparse, absent = mask(parts.is_valid()), mask(cells.is_null())
    items = vector_items(pc.if_else(is_sparse, parts.field("values"), cells))
    lengths, values = (
        pc.list_value_length(items).fill_null(0).to_numpy(),
        plain_numbers(items.flatten()),
    )
    if values is None or (lengths != width)[~is_sparse & ~absent].any():
        return None
    if not is_sparse.any():
        numbers = np.full((len(cells), width), np.nan, order="F")
        numbers[~absent] = values.reshape(-1, width)
        return numbers
    listed = vector_items(parts.field("indices").filter(is_sparse))
    indices = listed.flatten().cast(pa.float64()).to_numpy()
    sizes, counts = (
        digits(parts, "size")[is_sparse],
        pc.list_value_length(listed).fill_null(0).to_numpy(),
    )
    if (sizes != width).any() or (counts != lengths[is_sparse]).any() or (indices >= width).any():
        return None
    return vector_rows(values, indices, lengths, is_sparse, absent, width)
