"""npz files as a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.dataset.matrices import label_matrix
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.formats.npz import Npz, open_npz
from labelfront.readers.labels.layout import label_schema
from labelfront.readers.labels.reader import LabelReader
from labelfront.readers.labels.survey import LabelSurvey
from labelfront.readers.request import LabelFile
from labelfront.readers.segments import Segment, read_each
from labelfront.readers.source import Source
from labelfront.readers.tables.weights import checked_weights
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, unknown_in
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import Names, check_names, tidy
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import InferredFormat, Schema


class _Files(list[Schema]):
    """The width and the labels of each file."""

    merge = list.extend


class NpzReader:
    def __init__(self, segments: Sequence[Segment], context: Context) -> None:
        context.refuse_named_columns()
        self.schema = like = context.like
        if like and like.names("category", "text", "date"):
            message = f"The training data is {like.format}, with columns that an array cannot hold."
            raise InputError("format_mismatch", message)

    def survey(self, segment: Segment, context: Context, scratch: Store, name: str) -> _Files:
        return _Files(each for _, each in read_each(segment, context, _described))

    def settle(self, survey: _Files, context: Context) -> None:
        if not (survey and (last := survey[-1]).width):
            raise InputError("no_features", "X has no columns.")
        labels = names = list(dict.fromkeys(name for each in survey for name in each.labels))
        if last.labels_given:
            labels = context.request.select(Names(names), "array or label")
        exclusive = len(labels) == len(names) and all(each.exclusive for each in survey)
        self.schema = last.model_copy(update={"labels": labels, "exclusive": exclusive})

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        for part, (start, block) in read_each(segment, context, self._blocks):
            context.note_lines(part, start + 1 + np.arange(block.rows))
            yield block

    def _blocks(self, source: Source) -> Iterator[tuple[int, RawBlock]]:
        """Each comes with the number of rows before it."""
        schema, context = self.schema, source.context
        assert schema is not None
        with open_npz(source) as npz:
            width = npz.shape(npz.features)[1]
            if width != schema.number_count:
                message = f"X has {width:,} columns, where {schema.number_count:,} are expected."
                raise InputError("missing_column", message)
            found = None if context.predicting else _labels(npz, context)
            truth, start = found and _in_order(*found, schema, context), 0
            weights = None if context.predicting else _weights(npz, context)
            for X in npz.chunks(npz.features):
                rows, start = slice(start, start + X.shape[0]), start + X.shape[0]
                labels, unseen = (each[rows] for each in truth) if truth else (None, None)
                given = None if weights is None else weights[rows]
                yield rows.start, RawBlock(X, labels=labels, unseen=unseen, weights=given)


def _described(source: Source) -> Iterator[Schema]:
    """`labels_given` is set where `labels` chooses among the labels, and names no array."""
    context, request = source.context, source.context.request
    with open_npz(source) as npz:
        context.check_index(width := npz.shape(npz.features)[1], "X")
        if (found := _labels(npz, context)) is None:
            raise InputError("no_labels", f"The file has no array Y of labels. {npz.contents}")
        given = request.given if request.patterns and not npz.find(*request.patterns) else None
    held = found[0]
    schema = Schema(format="npz", width=width, labels=held.labels, exclusive=held.exclusive)
    schema.found.tag_separators = None if given else held.found.tag_separators
    yield schema.model_copy(update={"labels_given": given})


def _weights(npz: Npz, context: Context) -> Array | None:
    if not npz.find("sample_weight"):
        return None
    weights, rows = npz.matrix("sample_weight"), npz.shape(npz.features)[0]
    if weights.shape != (rows,) or weights.dtype.kind not in "biuf":
        message = f"The array sample_weight must hold a number for each of the {rows:,} rows."
        raise InputError("bad_weight", message)
    context.warn("weights", "The array sample_weight holds the rows' weights.")
    return checked_weights(weights.astype(np.float64), lambda row: f"Row {row + 1}", context)


def _labels(npz: Npz, context: Context) -> tuple[Schema, Any, Array] | None:
    """The labels, their matrix, and each row's count of tags that the training data lacks."""
    name = npz.find(*context.request.patterns) or npz.labels
    Y = context.request.matrix if name is None else npz.matrix(name)
    if Y is None:
        return None
    names = context.request.file.names if context.request.file else None
    if names is None and npz.find("label_names"):
        names = [tidy(each) for each in npz.array("label_names").astype(str).ravel().tolist()]
    like = context.like
    had_classes = like and like.exclusive and like.found.tag_separators is not None
    if Y.ndim == 1 and (not _is_one_label(Y, names) or had_classes):
        file = LabelFile(names, numbered=True) if names and names[1:] else None
        _check_shape(npz, Y[:, None], ["label"])
        return _as_table(Y[:, None], ["label"], file, context)
    if not sparse.issparse(Y) and Y.size and Y.ndim in (1, 2):
        table = Y.reshape(len(Y), -1)
        has_fractions = Y.dtype.kind == "f" and ((Y > 0) & (Y < 1)).any() and not (Y > 1).any()
        if has_fractions or Y.dtype.kind in "US":
            columns = names or (["label"] if Y.ndim == 1 else list(map(str, range(Y.shape[1]))))
            _check_shape(npz, table, columns)
            return _as_table(table, columns, None, context)
        if Y.dtype.kind in "if" and (Y == -1).any() and not (Y == 0).any():
            Y = np.maximum(Y, 0)
    Y = label_matrix(Y)
    context.check_labels(Y.shape[1])
    if names is None:
        same = like and len(like.labels) == Y.shape[1]
        names = like.labels if like and same else [str(each) for each in range(Y.shape[1])]
    check_names(names, "label")
    _check_shape(npz, Y, names)
    return Schema(format="npz", labels=names), Y, np.zeros(Y.shape[0], np.int32)


def _as_table(
    Y: Array, columns: list[str], file: LabelFile | None, context: Context
) -> tuple[Schema, Any, Array]:
    """Classes, words and fractions are read as the same cells of a table would be."""
    Y = Y.astype(str) if Y.dtype.kind == "S" else Y.astype(Y.dtype.newbyteorder("="))
    cells = {index: pa.array(column, from_pandas=True) for index, column in enumerate(Y.T)}
    chunk, like = Chunk(columns, 1 + np.arange(len(Y)), cells, unit="Row"), context.like
    if like and like.found.tag_separators is not None and not file:
        tags = {"tag_column": columns[0], "more_tag_columns": columns[1:], "own_columns": None}
        schema = like.model_copy(update=tags)
    else:
        survey = LabelSurvey(columns, file, context)
        survey.add(chunk)
        schema = label_schema(survey, "npz", file, replace(context, found=InferredFormat()))
    labels, unknown, unseen = LabelReader(schema, context).read(chunk)
    return schema, unknown_in(labels, unknown), unseen


def _check_shape(npz: Npz, Y: Any, names: list[str]) -> None:
    if Y.shape != (rows := npz.shape(npz.features)[0], len(names)) or not names:
        message = f"Y has shape {Y.shape}, for {rows:,} rows and {len(names):,} label names."
        raise InputError("bad_shape", message)


def _is_one_label(y: Any, names: list[str] | None) -> bool:
    """Whether a vector says yes or no, perhaps by fractions, and holds no classes."""
    if y.dtype.kind not in "biufUS" or (y.dtype.kind == "f" and (y % 1 > 0).any() and y.max() > 1):
        raise InputError("bad_label_value", "Y must hold classes, or 0 and 1 for each label.")
    if y.dtype.kind in "US" or (names and len(names) > 1):
        return False
    values = np.unique(y[~np.isnan(y)])
    return bool(((values >= 0) & (values <= 1)).all()) or set(values.tolist()) <= {-1, 1}


def _in_order(
    held: Schema, Y: Any, unseen: Array, schema: Schema, context: Context
) -> tuple[Any, Array]:
    """Y with the schema's labels, and `unseen` with the others. One that the file lacks is a class
    that did not occur."""
    indices = {name: index for index, name in enumerate(held.labels)}
    others = sorted(indices.keys() - set(schema.labels)) if context.like else []
    if new := list(filter(context.training_would_take, others)):
        positive = Y[:, [indices[name] for name in new]] > 0
        context.counts.strangers.update(dict(zip(new, positive.sum(axis=0).tolist(), strict=True)))
        unseen = unseen + positive.sum(axis=1)
    Y.resize(Y.shape[0], len(indices) + 1)
    return Y[:, [indices.get(name, len(indices)) for name in schema.labels]], unseen
