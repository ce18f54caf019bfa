"""The columns that look like labels, for an error to suggest."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import BLANKS, flag_values
from labelfront.readers.labels.vocabulary import seldom_repeats
from labelfront.readers.tables.column_names import has_label_name
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import written_name
from labelfront_runtime.rows.chunk import Chunk, count_cells

_EXAMINED = 200


def with_likely_columns(error: InputError, chunk: Chunk, context: Context) -> InputError:
    """The error, and the columns that the user may have meant."""
    flags, tags = _likely(chunk)
    likely = [*tags, *_as_pattern([*filter(has_label_name, flags)] or flags, chunk.names)]
    likely.sort(key=lambda name: (not has_label_name(name), name in tags))
    hint = (
        f"Likely label columns: {listed(likely)}."
        if likely
        else f"The columns are {listed(chunk.names)}."
    )
    if context.found.names:
        hint = f"The first row was read as data; set the option `header` if it is not. {hint}"
    return error if error.readings else error.reworded(f"{error.message} {hint}")


def _as_pattern(flags: list[str], names: list[str]) -> list[str]:
    """Many columns that share their first word are given as one pattern."""
    prefix = re.match(r"[^\W\d_]+[\W_]?", flags[-1]) if len(flags) > 4 else None
    starting = {name for name in names if prefix and name.startswith(prefix[0])}
    if not prefix or len(starting) < 2 or not starting <= set(flags):
        return flags
    return [prefix[0] + "*", *(name for name in flags if name not in starting)]


def _likely(chunk: Chunk) -> tuple[list[str], list[str]]:
    """The columns of yes and no, and those of tags or classes."""
    matrix, plain = chunk.plain
    others = count_cells(matrix, lambda values: (np.abs(values) > 0) & (np.abs(values) != 1))
    flagged = plain & (others == 0) & (count_cells(matrix, np.isnan) < chunk.rows)
    named = [index for index, name in enumerate(chunk.names) if has_label_name(name)]
    whole = count_cells(matrix, lambda values: np.floor(values) < values) == 0
    found = []
    examined = [*named, *np.flatnonzero(~plain)[::-1].tolist(), len(chunk.names) - 1]
    for index in list(dict.fromkeys(examined))[:_EXAMINED]:
        if flagged[index] or not whole[index] or pa.types.is_temporal(chunk.column(index).type):
            continue
        cells = [c for c in chunk.strings(index)[:1000].drop_null().to_pylist() if c not in BLANKS]
        flagged[index] = len(cells) and not np.isnan(flag_values(cells, {})).any()
        tags = Counter(re.findall(r"""[^,;|'"\[\]\s][^,;|'"\[\]]*""", "|".join(cells)))
        repeat = sum(tag.count(" ") for tag in tags) < 2 * len(tags) and not seldom_repeats(tags)
        if cells and not flagged[index] and (repeat or index in named):
            found.append(re.sub(r"\[\d+\]$", "", written_name(chunk.names[index])))
    return [chunk.names[index] for index in np.flatnonzero(flagged)], list(dict.fromkeys(found))
