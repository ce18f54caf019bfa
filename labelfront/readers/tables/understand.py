"""A table's schema, from a pass over all of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from labelfront.readers.context import Context
from labelfront.readers.labels.choice import Choice, choose_labels, settled_request
from labelfront.readers.labels.layout import label_schema
from labelfront.readers.labels.likely import with_likely_columns
from labelfront.readers.labels.reader import LabelReader
from labelfront.readers.labels.survey import LabelSurvey
from labelfront.readers.table import Table
from labelfront.readers.tables.kinds import decide_columns
from labelfront.readers.tables.spelling import settle_spelling
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.matching import no_rows
from labelfront_runtime.schema import Column, Format, Schema

_ABOUT_LABELS = ("no_labels", "unknown_label", "bad_label_value")


@dataclass
class _Pass:
    """One pass, with these columns taken for the labels."""

    choice: Choice
    survey: Survey
    labels: LabelSurvey


class Understanding:
    def __init__(self, table: Table, context: Context) -> None:
        self._table, self._context = table, context

    def run(self, format: Format) -> Schema:
        chunks = self._table.chunks()
        first = next(chunks, None)
        if first is None:
            raise no_rows()
        self._context.request = settled_request(first, self._context.request)
        try:
            done = self._pass(self._choose(first.names, first), chain([first], chunks))
            # In JSON Lines, a key may first appear in any record.
            if (
                choice := self._choose(list(done.survey.names), first)
            ).columns != done.labels.columns:
                done = self._pass(choice, self._table.chunks())
            done.choice = choice
            schema = label_schema(done.labels, format, choice.file, self._context)
            if schema.label_columns:  # a wrong choice of columns shows here, and gets the hints
                LabelReader(schema, self._context).read(first)
        except InputError as error:
            if error.code not in _ABOUT_LABELS:
                raise
            raise with_likely_columns(error, first, self._context) from None
        schema = schema.model_copy(update={"columns": self._columns(done)})
        if not schema.feature_names:
            reasons = "; ".join(f"{shown(c.name)}: {c.reason}" for c in schema.columns[:8])
            hint = f" ({reasons}). The option `columns` sets a column's kind" * bool(reasons)
            raise InputError("no_features", f"No column is left to learn from{hint}.")
        settle_spelling(done.survey, schema, self._context)
        return schema

    def _choose(self, names: list[str], first: Chunk) -> Choice:
        self._context.check_columns(len(names))
        choice = choose_labels(names, first, self._table.declared, self._context)
        self._context.check_labels(len(choice.columns))
        return choice

    def _pass(self, choice: Choice, chunks: Iterable[Chunk]) -> _Pass:
        context, skipped = self._context, set(choice.columns)
        labels = LabelSurvey(choice.columns, choice.options, choice.file, context.limits)
        done = _Pass(choice, Survey(context.options.missing, self._table.declared.coded), labels)
        for chunk in chunks:
            done.survey.add(chunk, skipped)
            labels.add(chunk)
        return done

    def _columns(self, done: _Pass) -> list[Column]:
        left_out = done.choice.left_out
        taken = left_out.union(done.choice.columns)
        names = [name for name in done.survey.names if name not in taken]
        return decide_columns(done.survey, names, self._table.declared, self._context) + [
            Column(name=name, kind="ignore", reason="a label that `labels` leaves out")
            for name in done.survey.names
            if name in left_out
        ]
