"""Vectors that are written as text in one cell."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array
from labelfront_runtime.names import Names
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import MISSING, mask, trimmed

# As JSON, Python, NumPy, PyTorch, R, PostgreSQL and Spark print them.
_WRAPPING = r"(?:np\.(?:float|int)\d+|array|tensor|DenseVector|c)\(|,\s*dtype=[\w.]+|[][(){},;|]"
_SPARSE = re.compile(r"\((\d{1,5}),\s*\[([\d,\s]*)\],\s*\[([^]]*)\]\)")


def vector_items(cells: Any) -> Any:
    """Trimmed strings as lists of the words between their brackets and separators."""
    if pc.any(pc.match_substring_regex(cells, r"^\(\d+,\s*\[")).as_py():
        cells = pa.array([cell and _dense(cell) for cell in cells.to_pylist()], pa.string())
    spaced = pc.replace_substring_regex(cells, _WRAPPING, " ")
    return pc.ascii_split_whitespace(trimmed(spaced))


def _dense(cell: str) -> str:
    """Spark prints a sparse vector as its size, indices and values."""
    if not (parts := _SPARSE.fullmatch(cell)):
        return cell
    indices, values = (parts[group].replace(",", " ").split() for group in (2, 3))
    entries = dict(zip(indices, values, strict=False))
    return " ".join([entries.get(str(index), "0") for index in range(int(parts[1]))])


def with_vectors(chunk: Chunk, widths: Mapping[str, int], missing: tuple[str, ...]) -> Chunk:
    """The chunk with columns v[0], v[1], … in place of each of these text columns v."""
    found = zip(widths, Names(chunk.names).match(list(widths)), strict=True) if widths else ()
    vectors = {place: name for name, place in found if place is not None and chunk.is_text(place)}
    if not vectors or chunk.matrix is not None:
        return chunk
    columns: list[tuple[str, Any]] = []
    for place, name in enumerate(chunk.names):
        if place not in vectors:
            columns.append((name, chunk.cells[place]))
            continue
        name = vectors[place]
        numbers = _numbers(chunk, place, widths[name], missing)
        columns += [(f"{name}[{index}]", pa.array(column)) for index, column in enumerate(numbers)]
    if len(dict(columns)) < len(columns):  # other records have the vector as a list
        given = [place for place in vectors if chunk.cells[place].null_count < chunk.rows]
        if given:
            row = int(mask(chunk.cells[given[0]].is_valid()).argmax())
            raise chunk.refuse("bad_number", row, given[0], "is text, among lists of numbers.")
        columns = [(n, chunk.cells[at]) for at, n in enumerate(chunk.names) if at not in vectors]
    names, cells = zip(*columns, strict=True)
    return replace(chunk, names=list(names), cells=dict(enumerate(cells)))


def _numbers(chunk: Chunk, place: int, width: int, missing: tuple[str, ...]) -> Array:
    """A row for each of the vector's places."""
    items = vector_items(trimmed(chunk.cells[place], (*MISSING, *missing)))
    given = mask(items.is_valid())
    wrong = given & (pc.list_value_length(items).fill_null(0).to_numpy() != width)
    values = None if wrong.any() else plain_numbers(items.flatten())
    if values is None:
        rows = (r for r in range(chunk.rows) if plain_numbers(items[r : r + 1].flatten()) is None)
        cause = f"is not a list of {width:,} numbers, as the column's other values are."
        raise chunk.refuse(
            "bad_number", wrong.argmax() if wrong.any() else next(rows), place, cause
        )
    numbers = np.full((width, chunk.rows), np.nan)
    numbers[:, given] = values.reshape(-1, width).T
    return numbers
