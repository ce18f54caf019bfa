"""What is shown of each of a job's labels, in columns. Runs of labels are stored as Parquet.

A label's metrics and views are JSON, which rare labels mostly share. The figures that labels are
sorted by have columns of their own.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelfront_runtime.arrays import Array

RUN_LABELS = 2**15  # Stored runs depend on it.
COUNTS = ("positives", "negatives", "constant")
FLAGS = ("banned",)  # Each has a column only in a job where some label has it.
DOCUMENTS = ("validation", "test", "views")
_SCORES = ("precision", "recall", "f1")
_SORTED_BY = {"validation": _SCORES, "test": ("positives", *_SCORES)}


class Shared(NamedTuple):
    """A value for each label, of which equal ones are held once."""

    values: Sequence[Any]
    indices: Array

    def run(self, labels: slice) -> "Shared":
        used, indices = np.unique(self.indices[labels], return_inverse=True)
        return Shared([self.values[each] for each in used.tolist()], indices)


def runs(labels: int) -> Iterator[slice]:
    return (slice(first, first + RUN_LABELS) for first in range(0, labels, RUN_LABELS))


def table_of(counts: Sequence[Any], documents: Mapping[str, Shared]) -> Any:
    """`counts` has a column for each of `COUNTS`, and `documents` has some of `DOCUMENTS`."""
    columns = dict(zip(COUNTS, counts, strict=True))
    for name, shared in documents.items():
        columns[name] = pa.array(map(json.dumps, shared.values), pa.string()).take(shared.indices)
        for figure in _SORTED_BY.get(name, ()):
            # Up to release 0.2.0, a label with no positive among the rows has 0 in place of null.
            known = [
                each[figure] if each and (each["positives"] or figure == "positives") else None
                for each in shared.values
            ]
            columns[f"{name}_{figure}"] = pa.array(known, pa.float64()).take(shared.indices)
    return pa.table(columns)


def to_bytes(table: Any) -> bytes:
    out = pa.BufferOutputStream()
    shared = [name for name in table.column_names if name not in ("name", "title", "synonyms")]
    pq.write_table(table, out, compression="zstd", use_dictionary=shared, write_statistics=False)
    return bytes(out.getvalue())


def from_bytes(content: bytes, columns: Sequence[str] | None = None) -> Any:
    """A table of those of the columns that the run has."""
    file = pq.ParquetFile(pa.BufferReader(content))
    if shared := [name for name in file.schema_arrow.names if name in DOCUMENTS]:
        file = pq.ParquetFile(
            pa.BufferReader(content), metadata=file.metadata, read_dictionary=shared
        )
    return file.read(columns, use_threads=False)


def rows_of(table: Any) -> list[dict[str, Any]]:
    """Each label's summary."""
    documents = [name for name in DOCUMENTS if name in table.column_names]
    flags = [name for name in FLAGS if name in table.column_names]
    rows = table.select([*COUNTS, *flags, *documents]).to_pylist()
    return [row | {name: json.loads(row[name]) for name in documents} for row in rows]


def folded(*columns: Any) -> Any:
    """Each label's texts on lines of their own, as `str.casefold` gives them."""
    given = [each.cast(pa.large_string()) for each in columns]
    given = [each for each in given if each.null_count < len(each)]
    if not given:
        return pa.array([""] * len(columns[0]), pa.large_string())
    newline = pa.scalar("\n", pa.large_string())
    texts = pc.binary_join_element_wise(*given, newline, null_handling="skip")
    others = pc.invert(pc.string_is_ascii(texts))
    slowly = pa.array(map(str.casefold, texts.filter(others).to_pylist()), pa.large_string())
    return pc.replace_with_mask(pc.ascii_lower(texts), others, slowly)


def containing(search: str, *columns: Any) -> Array:
    """Which labels have `search` in any of these columns, in upper or lower case."""
    if not search:
        return np.ones(len(columns[0]), bool)
    return np.asarray(pc.match_substring(folded(*columns), search.casefold()))
