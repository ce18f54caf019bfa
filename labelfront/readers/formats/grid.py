"""What CSV files and worksheets share: titles above the header, empty rows, a totals row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import (
    Names,
    check_names,
    may_repeat,
    number_repeats,
    tidy,
    written_name,
)
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.values.words import MISSING, MISSING_NUMBER, mask, matches, trimmed

SAMPLE_ROWS = 100
_TITLE_ROWS = 30
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale|average|mean):?\s*$"
_NO_UNIT = {*MISSING, *MISSING_NUMBER}
_SYMBOL = (
    r"[kMGTcdmµμunph]?(?:m|g|s|[lL]|V|A|W|Wh|Ah|J|N|Nm|Pa|Hz|B|S|K|t|mol|M|bar|cal|Ω|bit|U|eV)"
    r"|[°º] ?[CF]?|[CFh%‰$€£¥]|mmHg|dBA?|pH|IU|NTU|EUR|USD|GBP|CHF|(?i:deg ?[CF]?|degrees?|celsius"
    r"|rad|rpm|bpm|pp[mb]|psi|mph|kph|kn|knots|hp|ft|in|mi|oz|lbs?|gal|ha|atm|min|sec|hrs?|d|yrs?"
    r"|(?:second|minute|hour|day|week|month|year|unit|count|piece|point|meter|metre|euro|dollar)s?"
    r"|pcs|percent|ratio|text|string|bool|boolean|flag|int|float|date|utc|yyyy-mm-dd|hh:mm(?::ss)?)"
)
_POWER = rf"(?:{_SYMBOL})(?:\^?-?[1-3]|[²³]|⁻[¹²³])?"
_UNIT = re.compile(
    rf"[\[(][^\d'\"][^,]{{0,20}}[\])]|(?:1/)?{_POWER}(?:[/·* ]{_POWER}){{0,3}}"
    r"|0/1|1/0|(?i:y/n|yes/no)"
)

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """`start` is the place of the first data row."""

    names: list[str]
    start: int


def unnamed(place: int) -> str:
    """What pandas calls a column with an empty header cell."""
    return f"Unnamed: {place}"


def find_header(rows: Rows, context: Context) -> Header:
    """Find the header among the first rows, none of them empty, or name the columns without one."""
    options = context.options
    context.check_columns(max(map(len, rows)))
    rows = [[cell.strip() for cell in row] for row in rows]
    place = 0 if options.skip_rows is not None else _header_place(rows, context)
    first = rows[place]
    if options.header is None:
        headed = not options.names or first == options.names
        headed = headed and not _looks_like_data(first, rows[place + 1 :], context)
    else:
        headed = options.header
    if not headed:
        place = 0
    if options.names or not headed:
        names = _given_names(len(rows[place]), context)
    else:
        names = [tidy(cell) or unnamed(index) for index, cell in enumerate(first)]
    if not headed:
        context.found.names = names
    if place:
        context.warn("title_rows", f"Rows above the table were skipped: {place}.")
    names = number_repeats(names, lambda name: context.is_label(name) or _is_tags(name, context))
    check_names(names, "column")
    start = place + headed
    if headed and _units(rows[start : start + 21], names, context):
        context.warn("units_row", "The row under the header holds units, and was skipped.")
        start += 1
    return Header(names, start)


def _units(rows: Rows, names: list[str], context: Context) -> dict[str, str]:
    """The units in the first of these rows, if it has them above numbers and holds no data."""
    if len(rows) < 2:
        return {}
    units, known = {}, 0
    for place, (name, cell) in enumerate(zip(names, rows[0], strict=False)):
        if cell in _NO_UNIT:
            continue
        below = [row[place] for row in rows[1:] if len(row) > place and row[place] not in _NO_UNIT]
        numeric = bool(below) and 2 * sum(bool(_NUMERIC.match(c)) for c in below) > len(below)
        is_unit = _UNIT.fullmatch(cell) is not None and cell not in below
        if not is_unit and (not numeric or len(cell) > 24 or _NUMERIC.match(cell)):
            return {}
        if numeric:
            units[name] = cell.strip("[]() ")
            known += is_unit and not context.is_label(name)
    return units if 3 * known >= len(units) and known else {}


def _is_tags(name: str, context: Context) -> bool:
    """Before `labels` is given, the error should suggest such columns, and not refuse them."""
    return not context.request.given and may_repeat(name)


def has_known_name(row: Sequence[str], context: Context) -> bool:
    cells = (cell.strip() for cell in row)
    return any(cell and not _NUMERIC.fullmatch(cell) and context.is_known(cell) for cell in cells)


def _header_place(rows: Rows, context: Context) -> int:
    """The first row that is as full as the table below it, or nearly so with a known name."""
    fills = [sum(map(bool, row)) for row in rows]
    below = sorted(fills[len(rows) // 2 :])
    usual = below[len(below) // 2]
    top = rows[:_TITLE_ROWS]
    for place, row in enumerate(top):
        if fills[place] >= max(usual - 1, min(usual, 2)) and has_known_name(row, context):
            fuller = fills[place] < usual <= max(fills[place + 1 : place + 2], default=0)
            if not (fuller and has_known_name(rows[place + 1], context)):
                return place
    for place, row in enumerate(top):
        if fills[place] + (not row[0]) >= usual or 1 < fills[place] == len(row) >= usual - 1:
            return place
    return 0


def _looks_like_data(first: Sequence[str], body: Rows, context: Context) -> bool:
    if has_known_name(first, context):
        return False
    if context.like and context.like.width is None:
        return context.like.found.names is not None
    numeric = [cell for cell in first if _NUMERIC.fullmatch(cell)]
    counting = all(cell.isdecimal() and len(cell) < 10 for cell in numeric) and len(numeric) > 1
    if not numeric or (counting and all(int(a) < int(b) for a, b in pairwise(numeric))):
        return False
    for place, cell in enumerate(first):
        below = [row[place] for row in body[:20] if len(row) > place and row[place]]
        if cell and not _NUMERIC.fullmatch(cell) and below and all(map(_NUMERIC.fullmatch, below)):
            return False
    context.warn(
        "no_header",
        "The first row looks like data, so the columns are called column1, column2 and so on. "
        "Name them with the option `names`, or set `header` to true.",
    )
    return True


def _given_names(width: int, context: Context) -> list[str]:
    like, given = context.like, context.options.names
    if given:
        choices = [given]
    elif like and like.width is None:
        kept = [column.name for column in like.file_columns]
        choices = [like.found.names or [], kept, like.feature_names]
    else:
        return [f"column{number}" for number in range(1, width + 1)]
    for names in choices:
        if len(names) == width:
            return list(names)
    raise InputError(
        "bad_row",
        f"The file has no header and {width} columns, where "
        f"{'`names` has' if given else 'the training data has'} {len(choices[0])}.",
    )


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
    if held and ends_file and _ends_in_totals(held):
        context.warn("totals_row", f"{held.unit} {held.lines[-1]} holds totals, and was skipped.")
        held = held.without(np.arange(held.rows) == held.rows - 1)
    if held:
        yield held


def _filler(chunk: Chunk, context: Context) -> Array:
    empty = np.full(chunk.rows, not _keeps_empty_rows(chunk, context))
    header = np.full(
        chunk.rows, not all(map(_NUMERIC.fullmatch, chunk.names)) and len(chunk.names) > 1
    )
    for place, name in enumerate(chunk.names):
        if not (empty.any() or header.any()):
            break
        cells = trimmed(chunk.strings(place))
        empty &= mask(cells.is_null())
        header &= mask(pc.equal(cells.fill_null(unnamed(place)), written_name(name)))
    return np.asarray(empty | header)


def _keeps_empty_rows(chunk: Chunk, context: Context) -> bool:
    """Predictions for rows that have nothing but features are matched to them by position."""
    if not (context.predicting and context.like):
        return False
    ids = Names(chunk.names).match(context.like.names("id"))
    return all(place is None for place in ids) and not any(map(context.is_label, chunk.names))


def _ends_in_totals(chunk: Chunk) -> bool:
    cells = (chunk.strings(place)[-1].as_py() or "" for place in range(len(chunk.names)))
    filled = ((place, cell.strip()) for place, cell in enumerate(cells) if cell.strip())
    first = next(filled, None)
    if chunk.rows < 3 or first is None:
        return False
    totals = matches(chunk.strings(first[0]), _TOTAL)
    if not totals[-1] or totals[:-1].any():
        return False
    sums = [cell for _, cell in filled]
    if not sums or not all(map(_NUMERIC.fullmatch, sums)):
        return False
    numbers = chunk.plain[0]
    summed = (numbers[-1] > 1) & np.isclose(numbers[-1], np.nansum(numbers[:-1], axis=0))
    return len(sums) + 1 < len(chunk.names) or bool(summed.any())
