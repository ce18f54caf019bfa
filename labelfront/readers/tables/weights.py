"""The rows' weights: a table's column of the kind `weight`, or those that ARFF has in braces."""

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk, Indices
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.schema import Column, Schema

_HEAVIEST = 1e30  # Sums of many weights must fit in float32 too.


class WeightReader:
    """The cells are read as those of any number column. An empty one has the weight 1."""

    def __init__(self, schema: Schema, context: Context) -> None:
        self._name, self._totals = schema.weight_column, context.counts.totals
        columns = [Column(name=self._name, kind="number")] if self._name else []
        self._cells = FeatureReader(schema.model_copy(update={"columns": columns}), context.dialect)

    def read(self, chunk: Chunk, indices: Indices) -> Array | None:
        if self._name in indices:
            numbers = self._cells.read(chunk, indices).numbers
            weights = (numbers.toarray() if sparse.issparse(numbers) else numbers)[:, 0]
        elif (weights := chunk.weights) is None:
            return None
        if (wrong := (weights < 0) | (weights > _HEAVIEST)).any():
            row, index = int(wrong.argmax()), indices.get(self._name or "")
            where = f"{chunk.unit} {chunk.lines[row]}" if index is None else chunk.where(row, index)
            cause = f"{weights[row]:g} is no weight, which is a number from 0 to {_HEAVIEST:g}."
            raise InputError("bad_weight", f"{where}: {cause}")
        self._totals["blank_weights"] += int(np.isnan(weights).sum())
        self._totals["zero_weights"] += int((weights.astype(np.float32) == 0).sum())
        return np.nan_to_num(np.abs(weights), nan=1).astype(np.float32)
