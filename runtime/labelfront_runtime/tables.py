"""Predictions as CSV or Parquet, written a chunk of rows at a time."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array

_TEXT = pa.large_string()
# A spreadsheet would run such a cell. Counting leading apostrophes in keeps the escape reversible.
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"


@dataclass(frozen=True)
class Predictions:
    """Consecutive rows."""

    ids: Mapping[str, Any]  # Arrow strings, by column
    chosen: Any  # Arrow lists of label names
    scores: Array  # float32, rows × labels
    probabilities: Array | None = None

    def numbers(self, labels: Sequence[str]) -> tuple[list[str], Array]:
        """The names and the values of the columns after `labels`."""
        names = [f"score:{label}" for label in labels]
        if self.probabilities is None:
            return names, self.scores
        names += [f"probability:{label}" for label in labels]
        return names, np.hstack([self.scores, self.probabilities])


def above_zero(scores: Array, names: Any) -> Any:
    """Each row's predicted labels as an Arrow list. `names` is an Arrow array of all labels."""
    yes = scores > 0
    starts = np.concatenate([[0], np.cumsum(np.count_nonzero(yes, axis=1))])
    return pa.LargeListArray.from_arrays(starts, names.take(np.flatnonzero(yes) % len(names)))


def id_names(ids: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The id columns keep their names, except where one of our own columns has it."""
    own, used, names = list(ids), set(taken), []
    for name in own:
        while name in used:
            name = f"id:{name}"
        used.add(name)
        names.append(name)
    return names


def write_csv(out: IO[bytes], labels: Sequence[str], chunks: Iterable[Predictions]) -> None:
    """UTF-8, with the header of the first chunk. `labels` cells are `a,b`, or a JSON list."""
    joinable = not any(re.search(r"^[\s\[]|,|\s$|^$", label) for label in labels)
    for index, chunk in enumerate(chunks):
        names, values = chunk.numbers(labels)
        if index == 0:
            header = [*id_names(chunk.ids, ["labels", *names]), "labels", *names]
            out.write(",".join(csv_cells(header).to_pylist()).encode() + b"\n")
        if joinable:
            chosen = pc.binary_join(chunk.chosen, _text(","))
        else:
            chosen = [json.dumps(row, ensure_ascii=False) for row in chunk.chosen.to_pylist()]
        starts = np.arange(len(values) + 1) * len(names)
        digits = pa.LargeListArray.from_arrays(starts, pa.array(values.ravel()).cast(_TEXT))
        cells = [*map(csv_cells, [*chunk.ids.values(), chosen]), pc.binary_join(digits, _text(","))]
        lines = _glue(pc.binary_join_element_wise(*cells, _text(",")), _text("\n"))
        out.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])


def write_parquet(out: IO[bytes], labels: Sequence[str], chunks: Iterable[Predictions]) -> None:
    import pyarrow.parquet as pq

    def table(chunk: Predictions) -> Any:
        names, values = chunk.numbers(labels)
        header = [*id_names(chunk.ids, ["labels", *names]), "labels", *names]
        ids = [cells.cast(pa.string()) for cells in chunk.ids.values()]
        chosen = chunk.chosen.cast(pa.list_(pa.string()))
        return pa.table([*ids, chosen, *np.ascontiguousarray(values.T)], names=header)

    tables = map(table, chunks)
    first = next(tables)
    with pq.ParquetWriter(out, first.schema, use_dictionary=False, write_statistics=False) as file:
        held: list[Any] = []
        for piece in chain([first], tables):
            # The writer remembers every row group until it closes, so make few of them.
            if sum(each.nbytes for each in held) > 2**25:
                file.write_table(pa.concat_tables(held))
                held = []
            held.append(piece)
        file.write_table(pa.concat_tables(held))


def csv_cells(texts: Any) -> Any:
    """Users' text as CSV cells: quoted where needed, and never a spreadsheet formula."""
    cells = (pa.array(texts, _TEXT) if isinstance(texts, list) else texts.cast(_TEXT)).fill_null("")
    risky = pc.and_not(*(pc.match_substring_regex(cells, form) for form in (_FORMULA, _NUMBER)))
    cells = pc.if_else(risky, _glue(_text("'"), cells), cells)
    quoted = _glue(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'))
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), quoted, cells)


def _glue(*pieces: Any) -> Any:
    return pc.binary_join_element_wise(*pieces, _text(""))


def _text(value: str) -> Any:
    return pa.scalar(value, _TEXT)
