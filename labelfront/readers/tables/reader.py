"""A table's schema from a survey of all its rows, and its rows as a schema reads them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.labels.choice import Choice, choose_labels
from labelfront.readers.labels.layout import label_schema
from labelfront.readers.labels.likely import with_likely_columns
from labelfront.readers.labels.reader import LabelReader
from labelfront.readers.labels.survey import LabelSurvey
from labelfront.readers.segments import Segment
from labelfront.readers.source import Source
from labelfront.readers.table import Table
from labelfront.readers.tables.changes import with_changes
from labelfront.readers.tables.kinds import decide_columns
from labelfront.readers.tables.parts import Parts
from labelfront.readers.tables.survey import Survey
from labelfront.readers.tables.vectors import find_vectors
from labelfront.readers.tables.weights import WeightReader, with_own_weights
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.rows.matching import matched, no_rows, with_features, with_indices
from labelfront_runtime.schema import Column, Schema

_KEPT_BYTES, _KEPT_SEGMENTS = 64 * 2**20, 8
_ABOUT_LABELS = ("no_labels", "unknown_label", "bad_label_value")


@dataclass
class _Surveys:
    columns: Survey
    labels: LabelSurvey

    def merge(self, later: "_Surveys") -> None:
        self.columns.merge(later.columns)
        self.labels.merge(later.labels)


class TableReader:
    """In `keyed` records any key may be left out, or first appear in any record."""

    def __init__(
        self,
        table: Callable[[Source], Table],
        segments: Sequence[Segment],
        context: Context,
        *,
        keyed: bool,
    ) -> None:
        parts = Parts(table, [portion for each in segments for portion in each], context, keyed)
        first = parts.peek()
        if first is None:
            raise no_rows()
        self._table, self._keyed, self._declared = table, keyed, parts.declared
        self._only = parts if len(segments) == 1 else None
        self._room = (
            _KEPT_BYTES if context.in_one_process and len(segments) <= _KEPT_SEGMENTS else 0
        )
        self._kept: dict[str, Parts] = {}
        self._names, self._labeled = first.names, True
        self.schema: Schema | None = None
        self._vectors: dict[str, int] = {}
        self._first: Chunk | None = None
        if like := context.like:
            like = with_own_weights(like, first.names, context)
            schema, first, _ = matched([first], like, missing=context.dialect.missing)
            self.schema, self._matched = schema if like.width is None else like, schema
            labels = None if context.predicting else LabelReader(schema, context, self._declared)
            self._labeled = labels is not None and labels.finds_labels(first.names)
            return
        self._vectors = find_vectors(first, self._declared, context)
        self._first = first = parts.expand(self._vectors)
        with _hinting(first, context):
            self._choice = self._choose(first.names, first, context)

    def survey(self, segment: Segment, context: Context, scratch: Store, name: str) -> _Surveys:
        assert self._first is not None
        choice = self._choice
        columns = Survey(context.options.missing, self._declared.coded)
        labels = LabelSurvey(choice.columns, choice.file, replace(context, options=choice.options))
        skipped = set(choice.columns)
        parts = self._parts(segment, context, name)
        room = self._room - sum(each.kept_bytes for each in self._kept.values())
        with _hinting(self._first, context):
            for chunk in parts.chunks(room):
                columns.add(chunk, skipped)
                labels.add(chunk)
        if parts.kept_bytes:
            self._kept[name] = parts
        return _Surveys(columns, labels)

    def settle(self, survey: _Surveys, context: Context) -> None:
        assert self._first is not None
        assert context.format is not None
        with _hinting(self._first, context):
            self._choice = choice = self._choose(list(survey.columns.names), self._first, context)
            if choice.columns != survey.labels.columns:
                return
            schema = label_schema(survey.labels, context.format, choice.file, context)
            if schema.label_columns:  # a wrong choice of columns shows here, and gets the hints
                LabelReader(schema, context.fork()).read(self._first)
        schema = schema.model_copy(update={"columns": self._columns(survey.columns, context)})
        schema = schema.model_copy(update={"labels_given": context.request.given})
        if not schema.feature_names:
            reasons = "; ".join(f"{shown(c.name)}: {c.reason}" for c in schema.columns[:8])
            hint = f" ({reasons}). The option `columns` sets a column's kind" if reasons else ""
            raise InputError("no_features", f"No column is left to learn from{hint}.")
        self.schema, self._first = with_changes(schema, survey.columns, context), None

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        schema = self._matched if context.like else self.schema
        assert schema is not None
        features = FeatureReader(schema, dialect := context.dialect)
        labels = LabelReader(schema, context, self._declared) if self._labeled else None
        weights = None if context.predicting else WeightReader(schema, context)
        chunks = self._parts(segment, context, name).chunks()
        if context.like:
            chunks = with_features(chunks, schema, keyed=self._keyed, missing=dialect.missing)
        for chunk, indices in with_indices(chunks, schema):
            block = features.read(chunk, indices)
            if weights:
                block = replace(block, weights=weights.read(chunk, indices))
            if labels:
                truth, unknown, unseen = labels.read(chunk)
                block = replace(block, labels=truth, unknown=unknown, unseen=unseen)
            context.note_lines(chunk.part, chunk.lines)
            yield block

    def _parts(self, segment: Segment, context: Context, name: str) -> Parts:
        """A dataset of one segment is read in one process, which goes on after its first chunk."""
        return (
            self._only
            or self._kept.get(name)
            or Parts(self._table, segment, context, self._keyed, self._names, self._vectors)
        )

    def _choose(self, names: list[str], first: Chunk, context: Context) -> Choice:
        context.check_columns(len(names))
        choice = choose_labels(names, first, self._declared, context)
        context.check_labels(len(choice.columns))
        return choice

    def _columns(self, survey: Survey, context: Context) -> list[Column]:
        left_out = self._choice.left_out
        taken = left_out.union(self._choice.columns)
        names = [name for name in survey.names if name not in taken]
        return decide_columns(survey, names, self._declared, context) + [
            Column(name=name, kind="ignore", reason="a label that `labels` leaves out")
            for name in survey.names
            if name in left_out
        ]


@contextmanager
def _hinting(first: Chunk, context: Context) -> Iterator[None]:
    """Add to an error about the labels which columns the user may have meant."""
    try:
        yield
    except InputError as error:
        if error.code not in _ABOUT_LABELS:
            raise
        raise with_likely_columns(error, first, context) from None
