"""The fitted views, which every model carries."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self, get_args

import numpy as np
import pyarrow as pa

from labelfront_runtime.arrays import Array, Matrix, freeze
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Column, Schema
from labelfront_runtime.views.attribution import Addends, Attribution, Sources, column_index
from labelfront_runtime.views.base import FeatureMap, Graph, ViewInput, require, side_by_side
from labelfront_runtime.views.counts import Counts, count_terms
from labelfront_runtime.views.levels import LevelMap, Part
from labelfront_runtime.views.numbers import NumberMap, unit_rows
from labelfront_runtime.views.rates import RateMap
from labelfront_runtime.views.registry import FEATURE_MAPS
from labelfront_runtime.views.terms import TermMap, one_hot


@dataclass(frozen=True)
class Preprocessor:
    """The linear view's features come first: the number columns in their order, their levels, and
    each category or text column's terms. Those of each of `maps` follow."""

    schema: Schema
    numbers: NumberMap
    terms: tuple[TermMap, ...]
    sparse: bool
    split_column: str | None = None
    levels: tuple[LevelMap, ...] = ()
    maps: tuple[FeatureMap, ...] = ()
    views: tuple[str, ...] = ("linear",)  # those that labels learn from
    unit_numbers: bool = False  # whether each row's number features are scaled to length 1

    @cached_property
    def input_schema(self) -> Schema:
        """How to read rows for prediction. They need not have the split column."""
        return ignoring(self.schema, self.split_column)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The features of the linear view, and of each view that has its own."""
        spans = {"linear": slice(0, int(self._starts[-1]))}
        stop = spans["linear"].stop
        for part in self.maps:
            spans[part.view] = slice(stop, stop := stop + part.features)
        return spans

    @cached_property
    def table(self) -> Array:
        """The linear features that do not come from text."""
        kinds = [True] * (1 + len(self.levels)) + [part.kind != "text" for part in self.terms]
        return np.flatnonzero(np.repeat(kinds, np.diff(self._starts)))

    @property
    def rates(self) -> RateMap | None:
        return next((part for part in self.maps if isinstance(part, RateMap)), None)

    @property
    def term_starts(self) -> Array:
        """The first feature of each of `terms`."""
        return self._starts[1 + len(self.levels) : -1]

    @cached_property
    def features(self) -> int:
        return max(int(span.stop) for span in self.spans.values())

    def transform(
        self,
        block: RawBlock,
        counts: Mapping[str, Counts] | None = None,
        vectors: Mapping[str, Array] | None = None,
    ) -> Matrix:
        """A block of either schema as a read-only matrix. No row depends on any other.

        `counts` and `vectors` spare the work of tokenising and encoding its columns again.
        """
        return self.features_of(self.rows(block, counts, vectors))

    def features_of(self, rows: ViewInput) -> Matrix:
        parts = [rows.linear, *(part.transform(rows) for part in self.maps)]
        return freeze(side_by_side(parts, self.sparse))

    def rows(
        self,
        block: RawBlock,
        counts: Mapping[str, Counts] | None = None,
        vectors: Mapping[str, Array] | None = None,
    ) -> ViewInput:
        """The block in the linear view, from which the other views start."""
        if counts is None:
            texts = (part.column for part in self.terms if part.kind == "text")
            counts = {column: count_terms("text", block.strings[column]) for column in texts}
        stressed = {p.column: counts[p.column].stressed() for p in self.terms if p.stressed}
        counts = {**counts, **stressed}
        as_trained = block.numbers.shape[1] == self.schema.number_count
        numbers, levels = (self.numbers, self.levels) if as_trained else self._for_input
        parts = [part.sparse(block.numbers) for part in levels]
        for counted, run in groupby(self.terms, lambda part: part.column in counts):
            if counted:
                parts += [part.sparse(counts[part.column]) for part in run]
            else:
                parts.append(one_hot(list(run), block.strings))
        if len(numbers.columns):
            scaled = (numbers.sparse if self.sparse else numbers.dense)(block.numbers)
            parts.insert(0, unit_rows(scaled) if self.unit_numbers else scaled)
        schema = self.schema if as_trained else self.input_schema
        return ViewInput(block, schema, counts, side_by_side(parts, self.sparse), vectors or {})

    def sources(self, rows: ViewInput) -> Sources:
        words = {column: counts.terms.words for column, counts in rows.counts.items()}
        return Sources(self.schema, self._columns, words)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> list[Attribution]:
        """Put linear scores down to columns and words, in parts that add up."""
        linear = addends.within(0, self.spans["linear"].stop) if self.maps else addends
        parts, in_table = [], np.ones(len(linear.features), bool)
        for part, start in zip(self.terms, self.term_starts.tolist(), strict=True):
            if part.kind == "text":
                stop = start + len(part.terms)
                parts.append(part.attribute(rows, linear.within(start, stop), sources))
                in_table &= (linear.features < start) | (linear.features >= stop)
        table = linear.take(np.flatnonzero(in_table)) if parts else linear
        parts.append(table.shared(sources, sources.of_feature[table.features]))
        for each in self.maps:
            span = self.spans[each.view]
            parts.append(each.attribute(rows, addends.within(span.start, span.stop), sources))
        return parts

    def feature_name(self, feature: int) -> str:
        """Of a linear feature, for display: `age`, `colour = red` or `body: thank you`."""
        part, index = self._locate(feature)
        if isinstance(part, TermMap):
            return part.name(index)
        column = self.schema.number_name(int(self._columns[feature]))
        return part.name(column, index) if isinstance(part, LevelMap) else column

    def to_onnx(self, graph: Graph, numbers: str) -> str:
        """The features as doubles, from the float32 number columns of `input_schema`.

        Those of `rates` would come last, and are left out, since they are too many for a dense row.
        """
        scaled, levels = self._for_input
        parts = [scaled.to_onnx(graph, numbers), *(part.to_onnx(graph, numbers) for part in levels)]
        if self.unit_numbers:
            parts[0] = graph.op("LpNormalization", parts[0], axis=1, p=2)
        linear = graph.op("Concat", *parts, axis=1)
        others = [part.to_onnx(graph, linear) for part in self.maps if part is not self.rates]
        return graph.op("Concat", linear, *others, axis=1)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A JSON document and named arrays, from which `from_state` makes the same again."""
        arrays = {f"numbers.{f.name}": getattr(self.numbers, f.name) for f in fields(NumberMap)}
        arrays |= {f"levels.{index}": part.levels for index, part in enumerate(self.levels)}
        for index, part in enumerate(self.terms):
            spelled = [term.encode() for term in part.terms.to_pylist()]
            arrays[f"terms.{index}.text"] = np.frombuffer(b"".join(spelled), np.uint8)
            arrays[f"terms.{index}.starts"] = np.cumsum([0, *map(len, spelled)], dtype=np.int64)
            arrays[f"terms.{index}.weights"] = part.weights
        maps = []
        for each in self.maps:
            plain, view_arrays = each.state(f"{each.view}.")
            maps.append({"view": each.view, **plain})
            arrays |= view_arrays
        document = {
            "schema": self.schema.model_dump(mode="json"),
            "sparse": self.sparse,
            "split_column": self.split_column,
            "levels": [
                {"column": p.column, "part": p.part, "factor": p.factor} for p in self.levels
            ],
            "terms": [
                {"column": p.column, "kind": p.kind, "factor": p.factor, "stressed": p.stressed}
                for p in self.terms
            ],
            "maps": maps,
            "views": list(self.views),
            "unit_numbers": self.unit_numbers,
        }
        return document, arrays

    @classmethod
    def from_state(cls, document: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Raises `ValueError`, `KeyError` or `TypeError` where the state does not hold together."""
        schema = Schema.model_validate(document["schema"])
        terms = tuple(
            _term_map(entry, arrays, f"terms.{index}.", schema)
            for index, entry in enumerate(document["terms"])
        )
        levels = tuple(
            _level_map(entry, arrays[f"levels.{index}"], schema)
            for index, entry in enumerate(document.get("levels", []))
        )
        maps = tuple(
            FEATURE_MAPS[entry["view"]].from_state(entry, arrays, f"{entry['view']}.")
            for entry in document.get("maps", [])
        )
        made = cls(
            schema,
            _number_map(arrays, schema),
            terms,
            bool(document["sparse"]),
            document["split_column"],
            levels,
            maps,
            tuple(document.get("views", ["linear"])),
            bool(document.get("unit_numbers")),
        )
        for part in maps:
            part.check(made.spans["linear"].stop, [p.column for p in terms if p.kind == "text"])
        for name in made.rates.columns if made.rates else ():
            read = made.input_schema
            is_known = name in read.names("category") or read.number_index(name) is not None
            require(is_known, "some codes belong to no column")
        return made

    @cached_property
    def _starts(self) -> Array:
        """The first feature of the numbers, of each of `levels` and `terms`, and the end."""
        widths = [len(part.levels) for part in self.levels] + [len(p.terms) for p in self.terms]
        return np.cumsum([0, len(self.numbers.columns), *widths])

    @cached_property
    def _columns(self) -> Array:
        """The `column_index` of each linear feature."""
        others = [part.column for part in self.levels]
        others += [column_index(self.schema, part.column) for part in self.terms]
        repeated = np.repeat(np.array(others, np.int32), np.diff(self._starts[1:]))
        return np.append(self.numbers.columns.astype(np.int32), repeated)

    def _locate(self, feature: int) -> tuple[NumberMap | LevelMap | TermMap, int]:
        index = int(np.searchsorted(self._starts, feature, side="right")) - 1
        parts: list[NumberMap | LevelMap | TermMap] = [self.numbers, *self.levels, *self.terms]
        return parts[index], feature - int(self._starts[index])

    @cached_property
    def _for_input(self) -> tuple[NumberMap, tuple[LevelMap, ...]]:
        """`numbers` and `levels`, for blocks that were read with `input_schema`."""
        if self.input_schema.number_count == self.schema.number_count:
            return self.numbers, self.levels
        gone = self.schema.number_names.index(str(self.split_column))
        columns = self.numbers.columns
        levels = (replace(p, column=p.column - (p.column > gone)) for p in self.levels)
        return replace(self.numbers, columns=columns - (columns > gone)), tuple(levels)


def ignoring(schema: Schema, name: str | None) -> Schema:
    """The schema in which this feature column is ignored. An id stays one."""
    if name not in schema.names("number", "date", "category", "text"):
        return schema
    ignored = Column(name=str(name), kind="ignore", reason="The job is split by it.")
    columns = [ignored if column.name == name else column for column in schema.columns]
    return Schema(**schema.model_dump() | {"columns": columns})


def _number_map(arrays: Mapping[str, Array], schema: Schema) -> NumberMap:
    columns = arrays["numbers.columns"]
    require(columns.dtype == np.int64 and columns.ndim == 1, "the number columns are no list")
    steps = np.diff(columns, prepend=-1, append=schema.number_count)
    require((steps > 0).all(), "the number columns are not those of the schema")
    names = [f"numbers.{field.name}" for field in fields(NumberMap)]
    parts = [arrays[name] for name in names if name in arrays]
    require({part.shape for part in parts} == {columns.shape}, "the scaling lacks a number column")
    return NumberMap(*parts) if len(parts) == len(names) else NumberMap.plain(*parts)


def _level_map(entry: Mapping[str, Any], levels: Array, schema: Schema) -> LevelMap:
    known = entry["column"] in range(schema.number_count) and entry["part"] in get_args(Part)
    require(known and levels.ndim == 1, "some levels belong to no number column")
    return LevelMap(entry["column"], entry["part"], levels, float(entry["factor"]))


def _term_map(
    entry: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str, schema: Schema
) -> TermMap:
    starts, text, weights = (arrays[prefix + name] for name in ("starts", "text", "weights"))
    if entry["column"] not in schema.names(entry["kind"]) or len(starts) != len(weights) + 1:
        raise ValueError(f"the terms of {entry['column']!r} do not match the schema")
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
    terms = pa.Array.from_buffers(pa.large_string(), len(weights), buffers)
    terms.validate(full=True)
    scaling = float(entry["factor"]), bool(entry.get("stressed"))
    return TermMap(entry["column"], entry["kind"], terms, weights, *scaling)
