"""Labels in an array that holds more than 0 and 1, read as the same cells of a table would be."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from labelfront.readers.context import Context
from labelfront.readers.labels.layout import label_schema
from labelfront.readers.labels.reader import LabelReader
from labelfront.readers.labels.survey import LabelSurvey
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import unknown_in
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import InferredFormat, Schema


def read_array(Y: Array, columns: list[str], context: Context) -> tuple[Schema, Any, Array]:
    """How the labels are held, their matrix and `RawBlock.unseen`. `Y` has these `columns`."""
    Y = Y.astype(str) if Y.dtype.kind == "S" else Y
    cells = {place: pa.array(column, from_pandas=True) for place, column in enumerate(Y.T)}
    chunk = Chunk(columns, 1 + np.arange(len(Y)), cells, unit="Row")
    like = context.like
    if like and like.found.tag_separators is not None:
        tags = {"tag_column": columns[0], "more_tag_columns": columns[1:], "own_columns": None}
        schema = like.model_copy(update=tags)
    else:
        survey = LabelSurvey(columns, context.options, None, context.limits)
        survey.add(chunk)
        schema = label_schema(survey, "npz", None, replace(context, found=InferredFormat()))
    labels, unknown, unseen = LabelReader(schema, context).read(chunk)
    return schema, unknown_in(labels, unknown), unseen
