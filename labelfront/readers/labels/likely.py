"""The columns that look like labels, for an error to suggest."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.labels.layout import is_flag
from labelfront.readers.labels.survey import LabelSurvey
from labelfront.readers.labels.vocabulary import seldom_repeats
from labelfront.readers.options import ReadOptions
from labelfront.readers.tables.column_names import has_label_name
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import written_name
from labelfront_runtime.rows.chunk import Chunk, count_cells

_EXAMINED = 200


def with_likely_columns(error: InputError, chunk: Chunk, context: Context) -> InputError:
    """The error, and the columns that the user may have meant."""
    flags, tags = _likely(chunk, Context(ReadOptions(), context.limits))
    likely = [*tags, *_as_pattern(flags, chunk.names)]
    likely.sort(key=lambda name: (not has_label_name(name), name in tags))
    hints = [error.message]
    if context.found.names:
        hints.append("The first row was read as data; set the option `header` if it is not.")
    if likely:
        hints.append(f"Likely label columns: {listed(likely)}.")
    else:
        hints.append(f"The columns are {listed(chunk.names)}.")
    return error.reworded(" ".join(hints))


def _as_pattern(flags: list[str], names: list[str]) -> list[str]:
    """Many columns that share their first word are given as one pattern."""
    prefix = re.match(r"[^\W\d_]+[\W_]?", flags[-1]) if len(flags) > 4 else None
    starting = {name for name in names if prefix and name.startswith(prefix[0])}
    if not prefix or len(starting) < 2 or not starting <= set(flags):
        return flags
    return [prefix[0] + "*", *(name for name in flags if name not in starting)]


def _likely(chunk: Chunk, context: Context) -> tuple[list[str], list[str]]:
    matrix, plain = chunk.plain
    others = count_cells(matrix, lambda values: (np.abs(values) > 0) & (np.abs(values) != 1))
    flagged = plain & (others == 0) & (count_cells(matrix, np.isnan) < chunk.rows)
    named = [place for place, name in enumerate(chunk.names) if has_label_name(name)]
    whole = count_cells(matrix, lambda values: np.floor(values) < values) == 0
    tags = []
    examined = [*named, *np.flatnonzero(~plain)[::-1].tolist(), len(chunk.names) - 1]
    for place in list(dict.fromkeys(examined))[:_EXAMINED]:
        if flagged[place] or not whole[place] or pa.types.is_temporal(chunk.column(place).type):
            continue
        name = chunk.names[place]
        survey = LabelSurvey([name], context.options, None, context.limits)
        counts = survey.counts(name)
        with suppress(InputError):
            survey.add(Chunk([name], chunk.lines[:1000], {0: chunk.column(place)[:1000]}))
            flagged[place] = is_flag(counts, context)
            counts.split()
        prose = sum(tag.count(" ") for tag in counts.tags) > 2 * len(counts.tags)
        repeats = counts.tags and not seldom_repeats(counts) and not prose
        if not flagged[place] and (repeats or place in named):
            tags.append(re.sub(r"\[\d+\]$", "", written_name(name)))
    flags = [chunk.names[place] for place in np.flatnonzero(flagged)]
    flags = [name for name in flags if has_label_name(name)] or flags
    return flags, list(dict.fromkeys(tags))
