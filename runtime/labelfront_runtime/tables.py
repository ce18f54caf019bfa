"""Predictions as CSV or Parquet, written a chunk of rows at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array

_TEXT = pa.large_string()
# A spreadsheet would run such a cell. Counting leading apostrophes in keeps the escape reversible.
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"
_UNJOINABLE = r"^[\s\pZ\v\x1c-\x1f\x85\[]|,|[\s\pZ\v\x1c-\x1f\x85]$|^$"


@dataclass(frozen=True)
class Predictions:
    """Consecutive rows."""

    ids: Mapping[str, Any]  # Arrow strings, by column
    chosen: Any  # Arrow lists of label names
    scores: Array | None = None  # float32, rows × labels
    probabilities: Array | None = None
    lists: Mapping[str, Any] = field(default_factory=dict)  # more Arrow lists: names or numbers
    texts: Mapping[str, Any] = field(default_factory=dict)  # more Arrow strings

    @classmethod
    def from_table(cls, table: Any, labels: int) -> Self:
        """The predictions that `table` gave, of a model with so many labels."""
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns = {name: cells.combine_chunks() for name, cells in columns.items()}
        ids = {name: columns.pop(name) for name in takewhile("labels".__ne__, list(columns))}
        chosen, lists, texts, numbers = columns.pop("labels"), {}, {}, []
        for name, cells in columns.items():
            if pa.types.is_floating(cells.type):
                numbers.append(cells.to_numpy())
            elif pa.types.is_list(cells.type):
                lists[name] = cells
            else:
                texts[name] = cells
        scores, chances = (
            np.column_stack(part) if part else None for part in (numbers[:labels], numbers[labels:])
        )
        return cls(ids, chosen, scores, chances, lists, texts)

    def header(self, labels: Sequence[str]) -> list[str]:
        outputs = ["labels", *self.lists, *self.texts]
        for kind, values in (("score", self.scores), ("probability", self.probabilities)):
            outputs += [] if values is None else [f"{kind}:{label}" for label in labels]
        return [*id_names(self.ids, outputs), *outputs]

    def table(self, labels: Sequence[str]) -> Any:
        columns = [cells.cast(pa.string()) for cells in self.ids.values()]
        columns += map(plain_lists, (self.chosen, *self.lists.values()))
        columns += self.texts.values()
        for values in self.matrices:
            columns += list(np.ascontiguousarray(values.T))
        return pa.table(columns, names=self.header(labels))

    @property
    def matrices(self) -> list[Array]:
        return [values for values in (self.scores, self.probabilities) if values is not None]


def plain_lists(lists: Any) -> Any:
    """Arrow lists of names or numbers, in the types that every reader of Parquet knows."""
    kind = lists.type.value_type
    return lists.cast(pa.list_(pa.string() if kind == _TEXT else kind))


def above_zero(scores: Array, names: Any) -> Any:
    """Each row's predicted labels as an Arrow list. `names` is an Arrow array of all labels."""
    yes = scores > 0
    starts = np.concatenate([[0], np.cumsum(np.count_nonzero(yes, axis=1))])
    return pa.LargeListArray.from_arrays(starts, names.take(np.flatnonzero(yes) % len(names)))


def id_names(ids: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The id columns keep their names, except where one of our own columns has it."""
    given, used, names = list(ids), set(taken), []
    for name in given:
        while name in used:
            name = f"id:{name}"
        used.add(name)
        names.append(name)
    return names


def write_csv(
    out: IO[bytes], labels: Sequence[str], chunks: Iterable[Predictions], *, header: bool = True
) -> None:
    """UTF-8, with the header of the first chunk. `labels` cells are `a,b`, or a JSON list."""
    unjoinable = pc.match_substring_regex(pa.array(labels, _TEXT), _UNJOINABLE)
    joinable = not pc.any(unjoinable).as_py()

    def joined(lists: Any) -> Any:
        if joinable or pa.types.is_floating(lists.type.value_type):
            return pc.binary_join(lists.cast(pa.large_list(_TEXT)), _text(","))
        return [json.dumps(row, ensure_ascii=False) for row in lists.to_pylist()]

    for index, chunk in enumerate(chunks):
        if index == 0 and header:
            out.write(",".join(csv_cells(chunk.header(labels)).to_pylist()).encode() + b"\n")
        cells = [*map(csv_cells, [*chunk.ids.values(), joined(chunk.chosen)])]
        for lists in chunk.lists.values():
            numeric = pa.types.is_floating(lists.type.value_type)
            cells.append(_quoted(joined(lists)) if numeric else csv_cells(joined(lists)))
        cells += map(csv_cells, chunk.texts.values())
        for values in chunk.matrices:
            starts = np.arange(len(values) + 1) * len(labels)
            cells.append(joined(pa.LargeListArray.from_arrays(starts, values.ravel())))
        lines = _glue(pc.binary_join_element_wise(*cells, _text(",")), _text("\n"))
        out.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])


def write_parquet(out: IO[bytes], labels: Sequence[str], chunks: Iterable[Predictions]) -> None:
    write_tables(out, (chunk.table(labels) for chunk in chunks))


def write_tables(out: IO[bytes], tables: Iterator[Any]) -> None:
    """One or more Arrow tables as one Parquet file."""
    import pyarrow.parquet as pq

    first = next(tables)
    with pq.ParquetWriter(out, first.schema, use_dictionary=False, write_statistics=False) as file:
        held: list[Any] = []
        size = 0
        for piece in chain([first], tables):
            # The writer remembers every row group until it closes, so make few of them.
            if size > 2**25:
                file.write_table(pa.concat_tables(held))
                held, size = [], 0
            held.append(piece)
            size += piece.nbytes
        file.write_table(pa.concat_tables(held))


def csv_cells(texts: Any) -> Any:
    """Users' text as CSV cells: quoted where needed, and never a spreadsheet formula."""
    cells = (pa.array(texts, _TEXT) if isinstance(texts, list) else texts.cast(_TEXT)).fill_null("")
    risky = pc.and_not(*(pc.match_substring_regex(cells, form) for form in (_FORMULA, _NUMBER)))
    return _quoted(pc.if_else(risky, _glue(_text("'"), cells), cells))


def _quoted(cells: Any) -> Any:
    quoted = _glue(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'))
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), quoted, cells)


def _glue(*pieces: Any) -> Any:
    return pc.binary_join_element_wise(*pieces, _text(""))


def _text(value: str) -> Any:
    return pa.scalar(value, _TEXT)
