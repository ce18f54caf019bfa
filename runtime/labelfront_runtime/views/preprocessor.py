"""The fitted preprocessing, which every model carries."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, freeze
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Column, Schema
from labelfront_runtime.views.numbers import NumberMap
from labelfront_runtime.views.terms import TermMap


@dataclass(frozen=True)
class Preprocessor:
    """Features are the number columns in their order, then each category or text column's terms."""

    schema: Schema
    numbers: NumberMap
    terms: tuple[TermMap, ...]
    sparse: bool
    split_column: str | None = None

    @cached_property
    def input_schema(self) -> Schema:
        """How to read rows for prediction. They need not have the split column."""
        return ignoring(self.schema, self.split_column)

    @cached_property
    def input_numbers(self) -> NumberMap:
        """`numbers`, for blocks that were read with `input_schema`."""
        if self.input_schema.number_count == self.schema.number_count:
            return self.numbers
        gone = self.schema.number_names.index(str(self.split_column))
        return replace(self.numbers, columns=self.numbers.columns - (self.numbers.columns > gone))

    @property
    def features(self) -> int:
        return len(self.numbers.columns) + sum(len(part.terms) for part in self.terms)

    def transform(self, block: RawBlock) -> Matrix:
        """A block of either schema as a read-only matrix. No row depends on any other."""
        whole = block.numbers.shape[1] == self.schema.number_count
        numbers = self.numbers if whole else self.input_numbers
        encoded = [part.sparse(block.strings[part.column]) for part in self.terms]
        if not self.sparse:
            parts = [numbers.dense(block.numbers), *(part.toarray() for part in encoded)]
            return freeze(np.hstack(parts) if encoded else parts[0])
        parts = [numbers.sparse(block.numbers), *encoded]
        return freeze(sparse.hstack(parts, format="csr") if encoded else parts[0])

    def feature_name(self, feature: int) -> str:
        """For display: `age`, `colour = red` or `body: thank you`."""
        if feature < len(self.numbers.columns):
            return self.schema.number_name(int(self.numbers.columns[feature]))
        feature -= len(self.numbers.columns)
        for part in self.terms:
            if feature < len(part.terms):
                return part.name(feature)
            feature -= len(part.terms)
        raise IndexError("no such feature")

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A JSON document and named arrays, from which `from_state` makes the same again."""
        arrays = {f"numbers.{f.name}": getattr(self.numbers, f.name) for f in fields(NumberMap)}
        for index, part in enumerate(self.terms):
            spelled = [term.encode() for term in part.terms.to_pylist()]
            arrays[f"terms.{index}.text"] = np.frombuffer(b"".join(spelled), np.uint8)
            arrays[f"terms.{index}.starts"] = np.cumsum([0, *map(len, spelled)], dtype=np.int64)
            arrays[f"terms.{index}.weights"] = part.weights
        document = {
            "schema": self.schema.model_dump(mode="json"),
            "sparse": self.sparse,
            "split_column": self.split_column,
            "terms": [{"column": p.column, "kind": p.kind, "factor": p.factor} for p in self.terms],
        }
        return document, arrays

    @classmethod
    def from_state(cls, document: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Raises `ValueError`, `KeyError` or `TypeError` where the state does not hold together."""
        schema = Schema.model_validate(document["schema"])
        numbers = NumberMap(*(arrays[f"numbers.{f.name}"] for f in fields(NumberMap)))
        columns = numbers.columns
        if columns.dtype != np.int64 or columns.ndim != 1:
            raise ValueError("the number columns are not a list of places")
        if (np.diff(columns, prepend=-1, append=schema.number_count) <= 0).any():
            raise ValueError("the number columns are not those of the schema")
        if any(a.shape != columns.shape for a in (numbers.fill, numbers.offset, numbers.factor)):
            raise ValueError("the scaling does not match the number columns")
        terms = tuple(
            _term_map(entry, arrays, f"terms.{index}.", schema)
            for index, entry in enumerate(document["terms"])
        )
        return cls(schema, numbers, terms, bool(document["sparse"]), document["split_column"])


def ignoring(schema: Schema, name: str | None) -> Schema:
    """The schema in which this feature column is ignored. An id stays one."""
    if name not in schema.names("number", "date", "category", "text"):
        return schema
    ignored = Column(name=str(name), kind="ignore", reason="The job is split by it.")
    columns = [ignored if column.name == name else column for column in schema.columns]
    return Schema(**schema.model_dump() | {"columns": columns})


def _term_map(
    entry: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str, schema: Schema
) -> TermMap:
    starts, text, weights = (arrays[prefix + name] for name in ("starts", "text", "weights"))
    if entry["column"] not in schema.names(entry["kind"]) or len(starts) != len(weights) + 1:
        raise ValueError(f"the terms of {entry['column']!r} do not match the schema")
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
    terms = pa.Array.from_buffers(pa.large_string(), len(weights), buffers)
    terms.validate(full=True)
    return TermMap(entry["column"], entry["kind"], terms, weights, float(entry["factor"]))
