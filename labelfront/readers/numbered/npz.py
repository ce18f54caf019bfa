"""npz files as a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.dataset.matrices import label_matrix
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.formats.npz import Npz, open_npz
from labelfront.readers.labels.arrays import read_array
from labelfront.readers.labels.tags import label_order
from labelfront.readers.segments import Segment
from labelfront.readers.source import Source, naming_part
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import Names, check_names, tidy
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import as_strings


@dataclass
class _Arrays:
    """The last file's width, all files' labels, and whether `labels` chooses among those."""

    width: int | None = None
    names: dict[str, None] = field(default_factory=dict)
    classes: bool = True
    chosen: bool = False
    separators: list[str] | None = None

    def merge(self, later: "_Arrays") -> None:
        if later.width is not None:
            self.width, self.chosen = later.width, later.chosen
        self.separators = self.separators or later.separators
        self.names |= later.names
        self.classes &= later.classes


class NpzReader:
    def __init__(self, segments: Sequence[Segment], context: Context) -> None:
        context.refuse_named_columns()
        self.schema = like = context.like
        if like and like.names("category", "text", "date"):
            message = f"The training data is {like.format}, with columns that an array cannot hold."
            raise InputError("format_mismatch", message)

    def survey(self, segment: Segment, context: Context, scratch: Store, name: str) -> _Arrays:
        arrays, patterns = _Arrays(), context.request.patterns
        for portion in segment:
            with naming_part(portion.index, portion.count):
                if not (source := portion.source(context)).has_format():
                    continue
                with open_npz(source) as npz:
                    context.check_index(width := npz.shape(npz.features)[1], "X")
                    if (found := _labels(npz, context)) is None:
                        message = f"The file has no array Y of labels. {npz.contents}"
                        raise InputError("no_labels", message)
                    held = found[0]
                    chosen = bool(patterns) and npz.find(*patterns) is None
                    arrays.merge(
                        _Arrays(
                            width,
                            dict.fromkeys(held.labels),
                            held.exclusive,
                            chosen,
                            held.found.tag_separators,
                        )
                    )
        return arrays

    def settle(self, survey: _Arrays, context: Context) -> None:
        if not survey.width:
            raise InputError("no_features", "X has no columns.")
        labels = list(survey.names)
        if survey.chosen:
            labels = context.request.select(Names(labels), "array or label")
        exclusive = survey.classes and len(labels) == len(survey.names)
        self.schema = Schema(
            format="npz",
            width=survey.width,
            labels=labels,
            exclusive=exclusive,
            labels_given=context.request.given if survey.chosen else None,
        )
        self.schema.found.tag_separators = survey.separators if not survey.chosen else None

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        assert self.schema is not None
        for portion in segment:
            with naming_part(portion.index, portion.count):
                if (source := portion.source(context)).has_format():
                    yield from _blocks(source, self.schema, context)


def _labels(npz: Npz, context: Context) -> tuple[Schema, Any, Array] | None:
    """The labels, their matrix, and each row's count of tags that the training data lacks."""
    name = npz.find(*context.request.patterns) or npz.labels
    Y = context.request.matrix if name is None else npz.matrix(name)
    if Y is None:
        return None
    names = context.request.file.names if context.request.file else None
    if names is None and npz.find("label_names"):
        names = [tidy(each) for each in npz.array("label_names").astype(str).ravel().tolist()]
    if _needs_reading(Y, names):
        table = Y.reshape(len(Y), -1)
        columns = names or (["label"] if Y.ndim == 1 else list(map(str, range(table.shape[1]))))
        _check_shape(npz, table, columns)
        held, labels, unseen = read_array(table, columns, context)
        # Otherwise `yes` and `no` are classes.
        if held.tag_column or Y.ndim > 1 or Y.dtype.kind == "f" or (Y == "").any():
            return held, labels, unseen
    if classes := Y.ndim == 1 and not _is_one_label(Y, names):
        names, Y = _classes(Y, names)
    elif not sparse.issparse(Y) and Y.dtype.kind in "if" and (Y == -1).any() and not (Y == 0).any():
        Y = np.maximum(Y, 0)
    Y = label_matrix(Y)
    context.check_labels(Y.shape[1])
    if names is None:
        like = context.like
        same = like and len(like.labels) == Y.shape[1]
        names = like.labels if like and same else [str(each) for each in range(Y.shape[1])]
    check_names(names, "label")
    _check_shape(npz, Y, names)
    return Schema(format="npz", labels=names, exclusive=classes), Y, np.zeros(Y.shape[0], np.int32)


def _needs_reading(Y: Any, names: list[str] | None) -> bool:
    """Whether it holds words, fractions, or classes with gaps. A list of classes settles those."""
    if sparse.issparse(Y) or not Y.size or Y.ndim not in (1, 2):
        return False
    if Y.dtype.kind in "US":
        return Y.ndim == 2 or not names
    if Y.dtype.kind not in "if" or (Y.ndim == 1 and names and len(names) > 1):
        return False
    if ((Y > 0) & (Y < 1)).any():
        return not (Y > 1).any()
    return Y.ndim == 1 and not names and (Y > 1).any() and not (Y >= 0).all()


def _check_shape(npz: Npz, Y: Any, names: list[str]) -> None:
    if Y.shape != (rows := npz.shape(npz.features)[0], len(names)) or not names:
        message = f"Y has shape {Y.shape}, for {rows:,} rows and {len(names):,} label names."
        raise InputError("bad_shape", message)


def _is_one_label(y: Any, names: list[str] | None) -> bool:
    if y.dtype.kind not in "biuf" or (names and len(names) > 1):
        return False
    values = set(np.unique(y[~np.isnan(y)]).tolist())
    return values <= {0, 1} or values <= {-1, 1}


def _classes(y: Any, names: list[str] | None) -> tuple[list[str], Any]:
    if y.dtype.kind not in "iufUS" or (y.dtype.kind == "f" and (y != np.rint(y)).any()):
        raise InputError(
            "bad_label_value", "Y must hold classes, or a column of 0 and 1 per label."
        )
    values, codes = np.unique(y, return_inverse=True)
    classes = [tidy(each) for each in as_strings(pa.array(values.tolist())).to_pylist()]
    known = names or sorted(set(classes), key=label_order)
    places = {name: place for place, name in enumerate(known)}
    if names and y.dtype.kind not in "US":
        places = {str(place): place for place in range(len(names))}
    if strangers := [name for name in classes if name not in places]:
        raise InputError("unknown_label", f"The class {shown(strangers[0])} in Y has no name.")
    columns = np.array([places[name] for name in classes], int)[codes]
    entries = (np.ones(len(y), np.int8), columns, np.arange(len(y) + 1))
    return known, sparse.csr_array(entries, shape=(len(y), len(known)))


def _blocks(source: Source, schema: Schema, context: Context) -> Iterator[RawBlock]:
    with open_npz(source) as npz:
        width = npz.shape(npz.features)[1]
        if width != schema.number_count:
            message = f"X has {width:,} columns, where {schema.number_count:,} are expected."
            raise InputError("missing_column", message)
        found = None if context.predicting else _labels(npz, context)
        Y, unseen = (None, None) if found is None else _in_order(*found, schema, context)
        start = 0
        for X in npz.chunks(npz.features):
            rows, start = slice(start, start + X.shape[0]), start + X.shape[0]
            if Y is None or unseen is None:
                yield RawBlock(X)
            else:
                yield RawBlock(X, labels=Y[rows], unseen=unseen[rows])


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
