"""A table's schema, from a pass over all of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from labelfront.readers.context import Context
from labelfront.readers.request import LabelFile
from labelfront.readers.table import Table
from labelfront.readers.tables.kinds import decide_columns
from labelfront.readers.tables.label_choice import choose_labels, with_likely_columns
from labelfront.readers.tables.label_columns import flag_matrix, has_negative
from labelfront.readers.tables.spelling import settle_spelling
from labelfront.readers.tables.survey import Survey
from labelfront.readers.tables.tag_column import TagSurvey
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import fold
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.matching import no_rows
from labelfront_runtime.schema import Column, Format, Schema

_ABOUT_LABELS = ("no_labels", "unknown_label", "bad_label_value")


@dataclass
class _Pass:
    """One pass, with these columns taken for the labels."""

    labels: list[str]
    survey: Survey
    tags: TagSurvey | None
    has_negatives: bool = False


class Understanding:
    def __init__(self, table: Table, context: Context) -> None:
        self._table, self._request, self._context = table, context.request, context

    def run(self, format: Format) -> Schema:
        chunks = self._table.chunks()
        first = next(chunks, None)
        if first is None:
            raise no_rows()
        try:
            done = self._pass(self._choose(first.names), chain([first], chunks))
            # In JSON Lines, a key may first appear in any record.
            if (labels := self._choose(list(done.survey.names))) != done.labels:
                done = self._pass(labels, self._table.chunks())
            schema = self._with_labels(done, format)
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

    def _choose(self, names: list[str]) -> list[str]:
        self._context.check_columns(len(names))
        labels = choose_labels(names, self._table.declared.labels, self._request)
        self._context.check_labels(len(labels))
        return labels

    def _pass(self, labels: list[str], chunks: Iterable[Chunk]) -> _Pass:
        context, skipped = self._context, set(labels)
        tags = TagSurvey(labels[0], self._request.file, context) if len(labels) == 1 else None
        done = _Pass(labels, Survey(context.options.missing, self._table.declared.coded), tags)
        for chunk in chunks:
            done.survey.add(chunk, skipped)
            if tags:
                tags.add(chunk)
            elif not done.has_negatives:
                places = [place for place, name in enumerate(chunk.names) if name in skipped]
                done.has_negatives = has_negative(
                    flag_matrix(chunk, np.array(places, int), context)
                )
        return done

    def _with_labels(self, done: _Pass, format: Format) -> Schema:
        found, file, tags = self._context.found, self._request.file, done.tags
        labels, tag_column = done.labels, None
        codes: dict[str, str] = {}
        if tags and not tags.is_flag:
            (labels, codes), tag_column = tags.labels(done.survey.rows), tags.column
            found.tag_vector = tags.vector_length > 0
        else:
            if file and _renames(file, labels):
                labels, codes = file.names, dict(zip(labels, file.names, strict=True))
            negatives = tags.has_negative if tags else done.has_negatives
            found.blank_is_negative = format != "arff" and not negatives and _has_gaps(done)
        if found.blank_is_negative:
            message = "The label columns mark positives only, so an empty cell is a negative."
            self._context.warn("blank_labels", message)
        schema = Schema(format=format, labels=labels, label_codes=codes, tag_column=tag_column)
        exclusive = bool(tags and tag_column and tags.holds_classes(done.survey.rows))
        return schema.model_copy(update={"found": found, "exclusive": exclusive})

    def _columns(self, done: _Pass) -> list[Column]:
        """A label that the header or the label file declares is never a feature."""
        file, declared = self._request.file, self._table.declared
        labels = set(done.labels)
        all_labels = set(file.names if file else declared.labels)
        left_out = all_labels - labels if labels <= all_labels else set()
        names = [name for name in done.survey.names if name not in labels and name not in left_out]
        return decide_columns(done.survey, names, declared, self._context) + [
            Column(name=name, kind="ignore", reason="a label that `labels` leaves out")
            for name in done.survey.names
            if name in left_out
        ]


def _renames(file: LabelFile, columns: list[str]) -> bool:
    """A list that is not of the label columns' own names gives them new ones."""
    others = set(map(fold, file.names)).isdisjoint(map(fold, columns))
    return file.numbered and len(file.names) == len(columns) and others


def _has_gaps(done: _Pass) -> bool:
    return any(done.survey.plain[name] < done.survey.rows for name in done.labels)
