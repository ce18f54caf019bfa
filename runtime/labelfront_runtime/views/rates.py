"""The rates view: a 0/1 feature for each common value of some codes, and of each pair of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.block import RawBlock
from labelfront_runtime.keys import key_hashes
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.base import FeatureMap, Graph, ViewInput, dense, require
from labelfront_runtime.views.counts import indices_in
from labelfront_runtime.views.numbers import select

_BASE = 2**24  # No column has so many values.
_ML = "ai.onnx.ml"


def cells_of(block: RawBlock, schema: Schema, column: str) -> Array:
    """A column as float64: its numbers, with infinity for a blank, or a category's hashes."""
    if (index := schema.number_index(column)) is None:
        return (key_hashes(block.strings[column]) >> 11).astype(np.float64)  # 53 bits are exact
    numbers = dense(select(block.numbers, np.array([index])))[:, 0].astype(np.float64)
    return np.where(np.isnan(numbers), np.inf, numbers)


def pair_key(pair: Array | int, first: Array, second: Array) -> Array:
    """One number for a pair of columns and the indices of their values. With an index of -1, it is
    the key of no known values."""
    return np.asarray((pair * _BASE + first) * _BASE + second)


@dataclass(frozen=True)
class RateMap(FeatureMap):
    """Feature j is `factor` in the rows whose `pair_key` is `keys[j]`.

    Pairs of columns are numbered as by `triu_indices`. A column's pair with itself stands for its
    value alone.
    """

    view = "rates"
    sparse = True

    columns: list[str]
    values: Array  # the common `cells_of` each column in turn, ascending
    stops: Array  # where each column's values end
    keys: Array  # int64, ascending
    factor: float

    @property
    def features(self) -> int:
        return len(self.keys)

    @property
    def groups(self) -> Array:
        """Each feature's pair of columns."""
        return self.keys // _BASE**2

    @cached_property
    def values_by_column(self) -> dict[str, Array]:
        return dict(zip(self.columns, np.split(self.values, self.stops[:-1]), strict=True))

    def transform(self, rows: ViewInput) -> Matrix:
        features = self._features(rows)
        known = features >= 0
        cells = np.full(known.sum(), self.factor, np.float32)
        indptr = np.append(0, known.sum(axis=1).cumsum()).astype(np.int32)
        return csr(cells, features[known].astype(np.int32), indptr, self.features)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """Each column of a pair gets half."""
        columns = np.array([sources.column(name) for name in self.columns])
        pairs = self.keys[addends.features] // _BASE**2
        return addends.shared(sources, *(columns[each[pairs]] for each in self._pairs))

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(
            self.values.ndim == self.keys.ndim == 1
            and self.keys.dtype == self.stops.dtype == np.int64
            and self.stops.shape == (len(set(self.columns)),)
            and all((each[:-1] < each[1:]).all() for each in self.values_by_column.values())
            and (self.keys[:-1] < self.keys[1:]).all(),
            "the codes are not in order",
        )

    def features_to_onnx(self, graph: Graph, numbers: str, schema: Schema) -> str:
        """Rows × pairs of columns: the row's feature, or -1. All columns must be numbers."""
        indices = []
        for column, values in self.values_by_column.items():
            cells = graph.op("Gather", numbers, [schema.number_index(column)], axis=1)
            cells = graph.op("Where", graph.op("IsNaN", cells), np.float32(np.inf), cells)
            indices.append(_look_up(graph, cells, len(values), keys_floats=values.tolist()))
        joined = graph.op("Concat", *indices, axis=1)
        first, second = (graph.op("Gather", joined, each, axis=1) for each in self._pairs)
        keys = graph.op("Add", np.arange(len(self._pairs[0])) * _BASE, first)
        keys = graph.op("Add", graph.op("Mul", keys, _BASE), second)
        return _look_up(graph, keys, self.features, keys_int64s=self.keys.tolist())

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.columns))

    def _features(self, rows: ViewInput) -> Array:
        """Rows × pairs of columns: the row's feature, or -1."""
        indices = np.column_stack(
            [
                indices_in(values, cells_of(rows.block, rows.schema, column))
                for column, values in self.values_by_column.items()
            ]
        )
        first, second = self._pairs
        keys = pair_key(np.arange(len(first)), indices[:, first], indices[:, second])
        return indices_in(self.keys, keys.ravel()).reshape(keys.shape)


def _look_up(graph: Graph, cells: str, count: int, **keys: list[float]) -> str:
    """`indices_in` for a graph."""
    indices = list(range(count))
    return graph.op(
        "LabelEncoder", cells, domain=_ML, values_int64s=indices, default_int64=-1, **keys
    )
