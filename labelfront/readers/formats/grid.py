"""The rows of a CSV file or worksheet that are no data."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront.readers.formats.header import NUMERIC, unnamed
from labelfront_runtime.arrays import Array
from labelfront_runtime.names import Names, written_name
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import mask, matches, trimmed

_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale|average|mean):?\s*$"


def data_rows(
    chunks: Iterable[Chunk], context: Context, *, ends_file: bool = True
) -> Iterator[Chunk]:
    """The chunks without empty rows, repeats of the header, and a final row of totals."""
    held = None
    for given in chunks:
        chunk = given.without(_filler(given, context))
        if chunk.rows:
            if held:
                yield held
            held = chunk
    if held and ends_file and context.options.skip_totals and _ends_in_totals(held):
        message = f"{held.unit} {held.lines[-1]} holds totals, and was skipped."
        context.warn("totals_row", f"{message} The option `skip_totals` turns that off.")
        held = held.without(np.arange(held.rows) == held.rows - 1)
    if held:
        yield held


def _filler(chunk: Chunk, context: Context) -> Array:
    empty = np.full(chunk.rows, not _keeps_empty_rows(chunk, context))
    header = np.full(
        chunk.rows, not all(map(NUMERIC.fullmatch, chunk.names)) and len(chunk.names) > 1
    )
    for index, name in enumerate(chunk.names):
        if not (empty.any() or header.any()):
            break
        cells = trimmed(chunk.strings(index))
        empty &= mask(cells.is_null())
        header &= mask(pc.equal(cells.fill_null(unnamed(index)), written_name(name)))
    return np.asarray(empty | header)


def _keeps_empty_rows(chunk: Chunk, context: Context) -> bool:
    """Predictions for rows that have nothing but features are matched to them by position."""
    if not (context.predicting and context.like):
        return False
    ids = Names(chunk.names).match(context.like.names("id"))
    return all(index is None for index in ids) and not any(map(context.is_label, chunk.names))


def _ends_in_totals(chunk: Chunk) -> bool:
    cells = (chunk.strings(index)[-1].as_py() or "" for index in range(len(chunk.names)))
    filled = ((index, cell.strip()) for index, cell in enumerate(cells) if cell.strip())
    first = next(filled, None)
    if chunk.rows < 3 or first is None:
        return False
    totals = matches(chunk.strings(first[0]), _TOTAL)
    if not totals[-1] or totals[:-1].any():
        return False
    sums = [cell for _, cell in filled]
    if not sums or not all(map(NUMERIC.fullmatch, sums)):
        return False
    numbers = chunk.plain[0]
    summed = (numbers[-1] > 1) & np.isclose(numbers[-1], np.nansum(numbers[:-1], axis=0))
    return len(sums) + 1 < len(chunk.names) or bool(summed.any())
