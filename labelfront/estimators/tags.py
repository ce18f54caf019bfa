"""A target that has a collection of tags for each row."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from itertools import chain
from numbers import Integral, Number
from typing import Any

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array

_COLLECTIONS = (list, tuple, AbstractSet, np.ndarray)


def nested_rows(y: Any) -> list[Any] | None:
    """The cells of a list or a column that holds collections. None for any other `y`."""
    if not isinstance(y, list | tuple):
        if hasattr(y, "to_pylist") and not hasattr(y, "columns"):
            y = y.to_pylist()
        elif not _is_column(y) or (y := np.asarray(y).ravel()).dtype != object:
            return None
    return list(y) if any(isinstance(row, _COLLECTIONS) for row in y) else None


def _is_column(y: Any) -> bool:
    shape = getattr(y, "shape", ())
    return bool(shape) and shape[1:] in ((), (1,)) and not sparse.issparse(y)


def is_matrix(rows: Sequence[Any]) -> bool:
    """Equally long rows of numbers are a 0/1 matrix, or a column of classes."""
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    cells = chain.from_iterable(rows)
    is_even = len(set(map(len, rows))) == 1 and len(rows[0]) > 0
    return is_even and all(isinstance(cell, Number | np.bool_) for cell in cells)


def tag_sets(rows: Sequence[Any]) -> list[set[Any]]:
    for index, row in enumerate(rows):
        if not isinstance(row, _COLLECTIONS):
            raise ValueError(
                f"y has lists of tags, and {row!r:.50} at position {index}. "
                "Put a single tag in a list too, and give [] for none."
            )
        for tag in row:
            if not (isinstance(tag, Integral) or (isinstance(tag, str) and tag)):
                raise ValueError(
                    f"A tag is a name or a whole number, and y has {tag!r:.50} at position {index}."
                )
    return list(map(set, rows))


def binarised(rows: Sequence[Any]) -> tuple[Array, Any]:
    """The sorted tags, and a sparse 0/1 matrix with a column for each."""
    sets = tag_sets(rows)
    found = set().union(*sets)
    if not found:
        raise ValueError("y has no tag to learn.")
    kinds = {str if isinstance(tag, str) else int for tag in found}
    if len(kinds) > 1:
        raise ValueError("The tags in y mix names and numbers.")
    tags = sorted(map(str, found)) if str in kinds else sorted(map(int, found))
    column_of = {tag: column for column, tag in enumerate(tags)}
    columns = [column for row in sets for column in sorted(map(column_of.__getitem__, row))]
    cells = np.ones(len(columns), np.int8), columns, np.cumsum([0, *map(len, sets)])
    return np.array(tags, object if str in kinds else None), sparse.csr_array(
        cells, (len(sets), len(tags))
    )
