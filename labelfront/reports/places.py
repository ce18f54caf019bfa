"""What lets users find a dataset's row in their own files: its file, its line and its text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from labelfront.dataset.stored import StoredDataset

TEXT_CHARACTERS = 200
_EXAMINED_CHARACTERS = 5 * TEXT_CHARACTERS  # Runs of spaces and line ends shrink to one space.


class Place(NamedTuple):
    """Either is None where it is not known."""

    file: str | None = None
    line: int | None = None


def places(
    dataset: StoredDataset, uploads: Sequence[str | None], rows: Sequence[int]
) -> list[Place]:
    """Of these rows, counted from 0. `uploads` names the dataset's upload, or a union's."""
    if not dataset.info.has_lines:
        return [Place(None if uploads[1:] else uploads[0])] * len(rows)
    found = []
    for (upload, part), line in dataset.lines().find(rows):
        # The parts of two archives often have the same names.
        file = f"{uploads[upload]}/{part}" if part and uploads[1:] else part or uploads[upload]
        found.append(Place(file, line))
    return found


def texts(dataset: StoredDataset, rows: Sequence[int]) -> list[str | None]:
    """The starts of these rows' texts. Only their blocks are read."""
    found: dict[int, str | None] = {}
    if names := dataset.info.reading.names("text"):
        wanted, starts = np.unique(np.array(rows, int)), np.cumsum([0, *dataset.info.block_rows])
        edges = np.searchsorted(wanted, starts)
        for index in np.flatnonzero(np.diff(edges)).tolist():
            here = wanted[edges[index] : edges[index + 1]]
            strings = dataset.block(index, labels=False).strings
            columns = (strings[name].take(here - starts[index]) for name in names)
            found |= zip(here.tolist(), text_starts(columns), strict=True)
    return list(map(found.get, rows))


def text_starts(columns: Iterable[Any]) -> list[str | None]:
    """Each row's cells of these Arrow columns on one line, cut short."""
    heads = (pc.utf8_slice_codeunits(each, 0, _EXAMINED_CHARACTERS + 1) for each in columns)
    return list(map(_start, zip(*(each.to_pylist() for each in heads), strict=True)))


def _start(cells: Sequence[str | None]) -> str | None:
    written = " ".join(filter(None, cells))
    text = " ".join(written[:_EXAMINED_CHARACTERS].split())
    is_cut = len(text) > TEXT_CHARACTERS or len(written) > _EXAMINED_CHARACTERS
    return text[:TEXT_CHARACTERS] + "…" * is_cut or None
