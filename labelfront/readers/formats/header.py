"""The header of a CSV file or worksheet: titles above it, its names, and further rows under it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from labelfront.readers.context import Context
from labelfront.readers.tables.column_names import has_id_name
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import counted, listed
from labelfront_runtime.names import check_names, fold, number_repeats, tidy, written_name
from labelfront_runtime.values.words import FLAGS, MISSING, MISSING_NUMBER

SAMPLE_ROWS = 100
NUMERIC = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_TITLE_ROWS = 30
_MOST_HEADER_ROWS = 4
_SYMBOL_LENGTH = 4
_VALUE = re.compile(rf"\W?{NUMERIC.pattern} ?\W?|.*(\d[-/.]\d+[-/.]\d|\d:\d\d|\W\d{{4}}\b).*")
_HEADING = re.compile(r"\[.*\]|\(.*\)|\{.*\}|.{8,}\?.*")
_BLANKS = {*MISSING, *MISSING_NUMBER}
_ROW_NAMES = {"Rows start with row names": {"row_names": True}}
_ROW_NAMES |= {"The last column has no name": {"row_names": False}}

Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """`start` is the index of the first data row."""

    names: list[str]
    start: int


def unnamed(index: int) -> str:
    """What pandas calls a column with an empty header cell."""
    return f"Unnamed: {index}"


def find_header(rows: Grid, context: Context) -> Header:
    """Find the header among the first rows, none of them empty, or name the columns without one."""
    options = context.options
    context.check_columns(max(map(len, rows)))
    rows = [[cell.strip() for cell in row] for row in rows]
    index = 0 if options.skip_rows is not None else _header_index(rows, context)
    first, body = rows[index], rows[index + 1 :]
    if options.header is None:
        headed = not options.names or first == options.names
        headed = headed and not _looks_like_data(first, body, context)
    else:
        headed = options.header
    if not headed:
        context.found.names = _given_names(len(rows[0]), context)
        return Header(_checked(context.found.names, context), 0)
    if index and len(above := rows[index - 1]) == len(first) and sum(map(bool, above)) > 1:
        # A name that is merged over two rows of a header stands in the upper one.
        first = [cell or upper for cell, upper in zip(first, above, strict=True)]
    if index:
        message = f"Rows above the table were skipped: {index}."
        context.warn("title_rows", f"{message} The option `skip_rows` sets how many.")
    first = _with_row_names(first, body, context)
    stacked = _stacked(first, body) if options.header_rows != 1 else None
    more = max(bool(stacked), _count_further_rows(first, body, context))
    more = min(options.header_rows - 1, len(body)) if options.header_rows else more
    if more:
        context.found.under_header = body[:more]
        message = f"The header has {more + 1} rows, as units or questions stand under its names."
        context.warn("units_row", f"{message} The option `header_rows` sets how many.")
    names = _given_names(len(first), context) if options.names else stacked or first
    return Header(_checked(names, context), index + 1 + more)


def has_known_name(row: Sequence[str], context: Context) -> bool:
    """Numbers mark the header only where they are all the labels that the user has named."""
    cells = [cell.strip() for cell in row]
    if any(cell and not NUMERIC.fullmatch(cell) and context.is_known(cell) for cell in cells):
        return True
    return bool(named := context.request.patterns) and set(cells).issuperset(named)


def _checked(cells: Sequence[str], context: Context) -> list[str]:
    names = number_repeats([tidy(cell) or unnamed(index) for index, cell in enumerate(cells)])
    check_names(names, "column")
    if repeats := [
        n for n in names if written_name(n) != n and not context.is_label(written_name(n))
    ]:
        context.warn("repeated_columns", f"Repeated headers were numbered: {listed(repeats)}.")
    return names


def _header_index(rows: Grid, context: Context) -> int:
    """The first row that is as full as the table below it, or nearly so with a known name."""
    fills = [sum(map(bool, row)) for row in rows]
    below = sorted(fills[len(rows) // 2 :])
    usual = below[len(below) // 2]
    top = rows[:_TITLE_ROWS]
    for index, row in enumerate(top):
        known_next = any(has_known_name(each, context) for each in rows[index + 1 : index + 2])
        stacked = [] if known_next else _stacked(row, rows[index + 1 :]) or []
        if has_known_name([*row, *stacked], context):
            fuller = fills[index] < usual <= max(fills[index + 1 : index + 2], default=0)
            full = fills[index] >= max(usual - 1, min(usual, 2)) and not (fuller and known_next)
            if stacked or full:
                return index
    for index, row in enumerate(top):
        if fills[index] + (not row[0]) >= usual or 1 < fills[index] == len(row) >= usual - 1:
            return index
    return 0


def _columns(row: Sequence[str], body: Grid) -> Iterator[tuple[str, list[str]]]:
    """Each cell of a row, with the filled cells below it."""
    for index, cell in enumerate(row):
        yield (
            cell,
            [each[index] for each in body if len(each) > index and each[index] not in _BLANKS],
        )


def _is_value(cell: str) -> bool:
    """Whether it is a number, a date or a truth value. A single letter may be a unit."""
    return bool(len(cell) < 64 and _VALUE.fullmatch(cell)) or (
        len(cell) > 1 and cell.lower() in FLAGS
    )


def _are_values(cells: Sequence[str]) -> bool:
    """Whether all are, but for those that may still belong to the header."""
    others = len(cells) - sum(map(_is_value, cells))
    return others < min(_MOST_HEADER_ROWS - 1, len(cells) / 2)


def _looks_like_data(first: Sequence[str], body: Grid, context: Context) -> bool:
    if has_known_name(first, context):
        return False
    if context.like and context.like.width is None:
        return context.like.found.names is not None
    numeric = [cell for cell in first if NUMERIC.fullmatch(cell)]
    counting = all(cell.isdecimal() and len(cell) < 10 for cell in numeric) and len(numeric) > 1
    if not numeric or (counting and all(int(a) < int(b) for a, b in pairwise(numeric))):
        return False
    for cell, below in _columns(first, body):
        if NUMERIC.fullmatch(cell):  # a code such as 401.9, above a column of 0 and 1
            flags = len(below) > 8 and all(each.lower() in FLAGS for each in below)
            unlike = flags and len(cell) > 2 and cell not in FLAGS and cell[0] not in "-0"
        else:
            unlike = cell not in _BLANKS and bool(below) and all(map(NUMERIC.fullmatch, below))
        if unlike:
            return False
    context.warn(
        "no_header",
        "The first row looks like data, so the columns are called column1, column2 and so on. "
        "Name them with the option `names`, or set `header` to true.",
    )
    return True


def _with_row_names(names: list[str], body: Grid, context: Context) -> list[str]:
    """R's `write.table` starts each row with a name, for which the header has no cell."""
    if {len(row) for row in body} != {len(names) + 1} or not any(row[-1] for row in body):
        return names
    given = context.options.row_names
    if (given := context.trained.row_names if given is None else given) is None:
        starts = {row[0] for row in body}
        if len(starts) < len(body) or not all(map(str.isdecimal, starts)) or has_id_name(names[0]):
            cause = f"The header has {counted(len(names), 'cell')}, and each row has one more."
            raise ambiguous("bad_row", cause, _ROW_NAMES)
        message = "The header has no cell for the first column, which was taken for row names."
        context.warn("row_names", f"{message} The option `row_names` changes that.")
    return [*names, ""] if given is False else ["", *names]


def _stacked(top: Sequence[str], body: Grid) -> list[str] | None:
    """Names such as `Topics.bug`, where a question spans columns that the next row names."""
    if len(body) < 2 or len(body[0]) != len(top) or not top[0]:
        return None
    spans = [not b or b == a or b == unnamed(i) for i, (a, b) in enumerate(pairwise(top), 1)]
    if not any(spans):
        return None
    names, fitting, typed, question = list(top), [], False, top[0]
    for index, (cell, below) in enumerate(_columns(body[0], body[1:])):
        if (values := _are_values(below)) and _is_value(cell):
            return None
        typed |= values
        question = question if index and spans[index - 1] else top[index]
        if cell and any(spans[max(0, index - 1) : index + 1]):
            names[index] = f"{question}.{cell}"
            fitting.append(values or len(set(below)) <= 1)
    # Under a header that repeats, a row of tags has no other sign of being data than its numbers.
    sure = typed or not all(top)
    return names if sure and sum(fitting) >= max(2, len(fitting) / 2) else None


def _count_further_rows(names: Sequence[str], body: Grid, context: Context) -> int:
    """The rows under the names that describe the columns, and are no data."""
    trained = context.like.found.under_header if context.like else []
    count = 0
    for index, row in enumerate(body[: _MOST_HEADER_ROWS - 1]):
        below = body[index + 1 :]
        known = index < len(trained) and {"", *trained[index]}.issuperset(row)
        if index == 1 and all(cell.startswith('{"ImportId"') for cell in row):
            count = 2  # Qualtrics has the questions above these, whatever they look like.
        elif index == count and (known or _describes(names, row, below, context)):
            count += 1
    return count


def _describes(names: Sequence[str], row: Sequence[str], body: Grid, context: Context) -> bool:
    """Whether no cell is like those below it, and the row is more than one slip of the pen."""
    if {"", "-"}.issuperset(row):  # A dash is the unit of a count. Rows to predict are all kept.
        return not context.predicting
    signs, others = set(), 0
    # In later rows, the training data says which columns may hold words.
    worded = set(map(fold, context.like.names("category", "text", "id") if context.like else ()))
    for name, (cell, below) in zip(names, _columns(row, body), strict=False):
        if cell in _BLANKS or cell in context.options.missing:
            continue
        values = fold(name) not in worded and _are_values(below)
        if cell in below or (values and _is_value(cell)):
            return False
        heading = below and _HEADING.fullmatch(cell) and not any(map(_HEADING.fullmatch, below))
        if values or (heading and not context.like):
            signs.add(cell)
        else:
            others += 1
    symbol = any(len(cell) <= _SYMBOL_LENGTH or cell[0] in "[(" for cell in signs)
    return len(signs) > 1 or (symbol and not others)


def _given_names(width: int, context: Context) -> list[str]:
    like, given = context.like, context.options.names
    weight = like and like.weight_column
    if given:
        choices = [given]
    elif like and like.width is None:
        kept = [column.name for column in like.file_columns]
        choices = [like.found.names or [], kept, like.feature_names]
        choices += [[name for name in names if name != weight] for names in choices]
    else:
        return [f"column{number}" for number in range(1, width + 1)]
    fitting = [names for names in choices if len(names) == width]
    # The width must also tell whether the rows have their weights.
    if len({weight in names for names in fitting}) == 1:
        return list(fitting[0])
    raise InputError(
        "bad_row",
        f"The file has no header and {width} columns, where "
        f"{'`names` has' if given else 'the training data has'} {len(choices[0])}.",
    )
