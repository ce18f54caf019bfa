"""The rows' weights: a table's column of the kind `weight`, or those that a format keeps apart."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names, fold, tidy
from labelfront_runtime.rows.chunk import Chunk, Indices
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.schema import Column, Schema

_HEAVIEST = 1e30  # Sums of many weights must fit in float32 too.


class WeightReader:
    """The cells are read as those of any number column. An empty one has the weight 1."""

    def __init__(self, schema: Schema, context: Context) -> None:
        self._name, self._context = schema.weight_column, context
        columns = [Column(name=self._name, kind="number")] if self._name else []
        self._cells = FeatureReader(schema.model_copy(update={"columns": columns}), context.dialect)

    def read(self, chunk: Chunk, indices: Indices) -> Array | None:
        if self._name in indices:
            numbers = self._cells.read(chunk, indices).numbers
            weights = (numbers.toarray() if sparse.issparse(numbers) else numbers)[:, 0]
        elif (weights := chunk.weights) is None:
            return None
        index = indices.get(self._name or "")

        def where(row: int) -> str:
            return f"{chunk.unit} {chunk.lines[row]}" if index is None else chunk.where(row, index)

        return checked_weights(weights, where, self._context)


def checked_weights(weights: Array, where: Callable[[int], str], context: Context) -> Array:
    """As float32, with 1 for a missing one. `where` names a row for an error."""
    if (wrong := (weights < 0) | (weights > _HEAVIEST)).any():
        row = int(wrong.argmax())
        cause = f"{weights[row]:g} is no weight, which is a number from 0 to {_HEAVIEST:g}."
        raise InputError("bad_weight", f"{where(row)}: {cause}")
    context.counts.totals["blank_weights"] += int(np.isnan(weights).sum())
    context.counts.totals["zero_weights"] += int((weights.astype(np.float32) == 0).sum())
    return np.nan_to_num(np.abs(weights), nan=1).astype(np.float32)


def with_own_weights(like: Schema, names: list[str], context: Context) -> Schema:
    """Rows that are read like other data may name their weights, unless these are its feature."""
    asked = (tidy(name) for name, kind in context.options.columns.items() if kind == "weight")
    kept = Names([*like.feature_names, *like.names("id", "weight"), *like.label_sources])
    own = [name for each in asked for name in Names(names).select(each) if kept.find(name) is None]
    if not own or like.width is not None:
        return like
    check_one_weight(own)
    others = [c for c in like.columns if c.kind != "weight" and fold(c.name) != fold(own[0])]
    return like.model_copy(update={"columns": [*others, Column(name=own[0], kind="weight")]})


def check_one_weight(names: list[str]) -> None:
    if len(set(names)) > 1:
        message = f"A row has one weight, and the option `columns` names {listed(names)}."
        raise InputError("bad_weight", message)
