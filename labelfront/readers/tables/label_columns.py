"""Labels that have a column each."""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk, Places, count_cells, gather
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import FLAGS, MISSING, MISSING_NUMBER, look_up, mask, trimmed

LABEL_WORDS = FLAGS | {"-1": -1, "-1.0": -1, "x": 1, "✓": 1, "✔": 1}
_NOT_A_FLAG = (
    "is not a label's value. Label columns hold 0 and 1, true and false, or yes and no. "
    "For a column of tags or classes, let `labels` name that column alone."
)


def flag_matrix(chunk: Chunk, places: Array, context: Context) -> Any:
    """These columns as 1, 0, -1 as written, and NaN. A place of -1 is all NaN."""
    matrix, plain = chunk.plain
    direct = (places >= 0) & plain[places]
    others = {
        index: _flags(chunk, int(places[index]), context)
        for index in np.flatnonzero(~direct).tolist()
    }
    flags = sparse.csr_array(gather(matrix, np.where(direct, places, -1), others))
    wrong = np.flatnonzero((np.abs(flags.data) != 1) & ~np.isnan(flags.data))
    if len(wrong):
        for index in np.unique(flags.indices[wrong]).tolist():
            others[index] = _flags(chunk, int(places[index]), context)
            direct[index] = False
        flags = sparse.csr_array(gather(matrix, np.where(direct, places, -1), others))
    return flags


def _flags(chunk: Chunk, place: int, context: Context) -> Array:
    if place < 0:
        return np.full(chunk.rows, np.nan)
    cells = trimmed(chunk.strings(place), [*MISSING, *MISSING_NUMBER, *context.options.missing])
    flags = look_up(cells, LABEL_WORDS)
    if (wrong := np.isnan(flags) & mask(cells.is_valid())).any():
        raise chunk.refuse("bad_label_value", int(wrong.argmax()), place, _NOT_A_FLAG)
    return flags


def has_negative(flags: Any) -> bool:
    return bool(flags.nnz < flags.shape[0] * flags.shape[1] or (flags.data == -1).any())


class ColumnReader:
    def __init__(self, schema: Schema, context: Context) -> None:
        self._columns, self._context = schema.label_columns, context
        self._blank_is_negative = schema.found.blank_is_negative
        self._zeros = np.zeros(len(self._columns), bool)
        self._minus_ones = np.zeros(len(self._columns), bool)

    def read(self, chunk: Chunk, places: Places) -> Any:
        at = np.array([places.get(name, -1) for name in self._columns], int)
        flags = flag_matrix(chunk, at, self._context)
        self._zeros |= np.bincount(flags.indices, minlength=len(at)) < chunk.rows
        self._minus_ones |= count_cells(flags, lambda values: values == -1) > 0
        if (both := self._zeros & self._minus_ones).any():
            raise InputError(
                "bad_label_value",
                f"The label column {self._columns[both.argmax()]!r} has both 0 and -1, so -1 is "
                'ambiguous. If it means unknown, write "?" or leave the cell empty.',
            )
        unknown = np.isnan(flags.data)
        if self._blank_is_negative:
            unknown &= _written(chunk, at)[flags.tocoo().coords]
        flags.data = (flags.data == 1).astype(np.int8) - unknown
        flags.eliminate_zeros()
        return flags


def _written(chunk: Chunk, places: Array) -> Array:
    """The cells that hold something, be it only a question mark."""
    written = np.zeros((chunk.rows, len(places)), bool)
    for index in np.flatnonzero(places >= 0).tolist():
        written[:, index] = mask(trimmed(chunk.strings(places[index])).is_valid())
    return written
