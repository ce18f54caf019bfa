"""Labels that have a column each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.rows.chunk import Chunk, count_cells, gather
from labelfront_runtime.schema import Found
from labelfront_runtime.values.words import (
    FLAGS,
    MISSING,
    MISSING_NUMBER,
    look_up,
    mask,
    matches,
    trimmed,
)

LABEL_WORDS = FLAGS | {"-1": -1, "-1.0": -1, "-1,0": -1, "x": 1, "✓": 1, "✔": 1}
_FRACTION = r"^(0?[.,]\d+|1[.,]0+|\d([.,]\d+)?[eE]-\d{1,3}|(100([.,]0+)?|\d\d?([.,]\d+)?) ?%)$"
_NOT_A_FLAG = (
    "is not a label's value. Label columns hold 0 and 1, true and false, or yes and no. "
    "For a column of tags or classes, let `labels` name that column alone."
)


def flag_values(cells: Any) -> Array:
    """Trimmed strings as 1, 0, -1 or a fraction, and NaN for any other."""
    values = look_up(cells, LABEL_WORDS)
    if np.isnan(values).any() and (fractions := np.isnan(values) & matches(cells, _FRACTION)).any():
        written = pc.replace_substring(cells.filter(fractions), ",", ".")
        numbers = pc.utf8_rtrim(written, " %").cast(pa.float64()).to_numpy()
        values[fractions] = np.where(mask(pc.ends_with(written, "%")), numbers / 100, numbers)
    return values


def is_fraction(values: Array) -> Array:
    return np.asarray((values > 0) & (values < 1))


def is_no_flag(values: Array) -> Array:
    return np.asarray((values > 1) | ((values < 0) & (values != -1)))


def as_truth(values: Array, *, minus_one_is_no: bool) -> Array:
    """1, 0, or -1 for unknown. The majority decides a fraction, and a tie is unknown."""
    unknown = np.isnan(values) | (values == 0.5) | ((values == -1) & (not minus_one_is_no))
    return np.asarray((values > 0.5).astype(np.int8) - unknown)


def are_numbers(chunk: Chunk, places: Array, missing: Sequence[str]) -> Array:
    """Which of these columns the chunk's matrix holds as they are meant."""
    if missing and not np.isnan(flag_values(pa.array(missing, pa.string()))).all():
        return np.zeros(len(places), bool)
    matrix, plain = chunk.plain
    return np.asarray((places >= 0) & (plain & (count_cells(matrix, is_no_flag) == 0))[places])


def read_flags(chunk: Chunk, places: Array, found: Found, context: Context) -> Any:
    """The truth in these columns. A place of -1 is an empty column."""
    direct = are_numbers(chunk, places, context.options.missing)
    others = {
        index: _spelled(chunk, int(places[index]), context)
        for index in np.flatnonzero(~direct).tolist()
    }
    flags = sparse.csr_array(gather(chunk.plain[0], np.where(direct, places, -1), others))
    if not (found.soft_labels or context.like) and (strays := is_fraction(flags.data)).any():
        row, index = (axis[strays.argmax()] for axis in flags.tocoo().coords)
        raise chunk.refuse("bad_label_value", row, places[index], _NOT_A_FLAG)
    blank = np.isnan(flags.data) & found.blank_is_negative
    if blank.any():
        blank &= ~_written(chunk, places)[flags.tocoo().coords]
    flags.data = as_truth(flags.data, minus_one_is_no=_minus_one_is_no(flags, found)) * ~blank
    flags.eliminate_zeros()
    return flags


def _minus_one_is_no(flags: Any, found: Found) -> bool:
    """Where the training data had no -1, these rows must show what it means."""
    if found.minus_one is not None:
        return found.minus_one == "no"
    zeros = np.bincount(flags.indices, minlength=flags.shape[1]) < flags.shape[0]
    both = zeros & (count_cells(flags, lambda values: values == -1) > 0)
    return bool((flags.data == 1).any() and not both.any())


def _spelled(chunk: Chunk, place: int, context: Context) -> Array:
    if place < 0:
        return np.full(chunk.rows, np.nan)
    cells = trimmed(chunk.strings(place), [*MISSING, *MISSING_NUMBER, *context.options.missing])
    flags = flag_values(cells)
    if (wrong := np.isnan(flags) & mask(cells.is_valid())).any():
        raise chunk.refuse("bad_label_value", int(wrong.argmax()), place, _NOT_A_FLAG)
    return flags


def _written(chunk: Chunk, places: Array) -> Array:
    """The cells that hold something, be it only a question mark."""
    written = np.zeros((chunk.rows, len(places)), bool)
    for index in np.flatnonzero(places >= 0).tolist():
        written[:, index] = mask(trimmed(chunk.strings(places[index])).is_valid())
    return written
