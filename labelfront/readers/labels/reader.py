"""A chunk's truth, as a schema reads it."""

import re
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import BLANKS, as_truth, column_values, flag_value, read_flags
from labelfront.readers.labels.tags import Splitter, Tags, tag_cells, whole_number
from labelfront.readers.labels.truth import incidence
from labelfront.readers.request import LabelRequest
from labelfront.readers.table import Declared
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import unknown_in
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names, stem, written_name
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import MISSING, Spellings, mask

_SEPARATORS = ("|", ";", ",", "\n")  # These hold for a schema that stores none.


class LabelReader:
    """The labels with columns of their own come first, and then those that tags name."""

    def __init__(self, schema: Schema, context: Context, declared: Declared | None = None) -> None:
        self._schema, self._context = schema, context
        self._declared = set(declared.labels if declared else ())
        groups = [([column], names) for column, names in schema.found.classes.items()]
        if schema.tag_columns and not groups:
            groups = [(schema.tag_columns, schema.labels[len(schema.label_columns) :])]
        self._tags = [_TagReader(*each, schema, context) for each in groups]
        self._names: list[str] = []
        self._indices = np.zeros(0, int)
        self._unseen_columns: list[int] = []

    def finds_labels(self, names: list[str]) -> bool:
        """Whether a further file has label columns. Warns of those that it lacks."""
        schema, context = self._schema, self._context
        found = _indices(names, schema.label_columns) >= 0
        absent, used = list(compress(schema.label_columns, ~found)), bool(found.any())
        for reader in self._tags:
            if reader.indices(names):
                used = True
            else:
                absent += reader.columns
        if absent and not (used and schema.found.blank_is_negative):
            effect = "so these labels are unknown in every row"
            context.warn("absent_labels", f"The file has no column {listed(absent)}, {effect}.")
        return bool(used)

    def read(self, chunk: Chunk) -> tuple[Any, Array, Array]:
        """As `RawBlock.labels`, `RawBlock.unknown` and `RawBlock.unseen`."""
        schema = self._schema
        if chunk.names != self._names:
            self._names, self._indices = chunk.names, _indices(chunk.names, schema.label_columns)
            self._unseen_columns = self._find_unseen_columns(chunk.names)
        tagged = [reader.read(chunk) for reader in self._tags]
        unseen = sum((counts for _, _, counts in tagged), self._count_unseen_flags(chunk))
        if len(tagged) == 1 and not schema.label_columns:
            *parts, unknown, _ = tagged[0]
        else:
            parts = [unknown_in(labels, unknown) for labels, unknown, _ in tagged]
            unknown = np.zeros(chunk.rows, bool)
        if schema.label_columns:
            parts.insert(0, read_flags(chunk, self._indices, schema.found, self._context))
        labels = sparse.hstack(parts, format="csr", dtype=np.int8) if parts[1:] else parts[0]
        answer = schema.found.answer_column
        if answer and (index := _indices(chunk.names, [answer]))[0] >= 0:
            answers = read_flags(chunk, index, schema.found, self._context)
            labels, unseen = answered(labels, answers), unseen * (answers.toarray()[:, 0] > 0)
        labels.resize(chunk.rows, len(schema.labels))
        return labels, unknown, unseen

    def _find_unseen_columns(self, names: list[str]) -> list[int]:
        """The columns of a further file that hold a label which the training data lacks."""
        schema, context = self._schema, self._context
        if not context.like:
            return []
        trained = [column.name for column in schema.columns] + schema.label_sources
        used = set(Names(names).match(trained)).union(*(tags.indices(names) for tags in self._tags))
        in_training = LabelRequest(schema.labels_given)

        def is_label(name: str) -> bool:
            return in_training.may_name(name) or context.is_label(name) or name in self._declared

        return [index for index, name in enumerate(names) if index not in used and is_label(name)]

    def _count_unseen_flags(self, chunk: Chunk) -> Array:
        unseen = np.zeros(chunk.rows, np.int32)
        for index in self._unseen_columns:
            _, values, codes = column_values(chunk, index, self._schema.found.label_words)
            positive = values[codes] > 0.5
            self._context.counts.strangers[chunk.names[index]] += int(positive.sum())
            self._context.counts.stranger_columns.add(chunk.names[index])
            unseen += positive
        return unseen


def answered(tags: Any, answers: Any) -> Any:
    """Each row's tags, given the yes, no or unknown of that row in a matrix of one column."""
    truth = tags.astype(np.int8)
    factors = np.repeat(answers.toarray()[:, 0], np.diff(truth.indptr))
    truth.data = np.where(truth.data > 0, factors, truth.data).astype(np.int8)
    truth.eliminate_zeros()
    return truth


def _indices(names: list[str], columns: Sequence[str]) -> Array:
    return np.array([-1 if at is None else at for at in Names(names).match(columns)], int)


class _TagReader:
    """Columns that together hold each row's tags."""

    def __init__(self, columns: list[str], labels: list[str], schema: Schema, context: Context):
        self.columns = columns
        self._schema, self._context = schema, context
        self._width, self._known = len(labels), Spellings(labels)
        options, separators = context.options, schema.found.tag_separators
        self._splitter = Splitter(
            _SEPARATORS if separators is None else separators, labels, options
        )
        blanks = {*MISSING, "-1", "-1.0", *options.missing}
        if len(columns) > 1:  # NA fills the columns that a row does not need.
            blanks |= BLANKS | {"0"}
        self._blanks = blanks.difference(labels)
        self._unknown = self._blanks & {"?", *options.missing} if columns[1:] else self._blanks
        self._unknown -= {""}
        self._needs_class = schema.exclusive or bool(schema.found.classes)
        # A further file may join the known tags in a way that the training file did not.
        unused = set("#/+&~,;") - set("".join(labels))
        self._other_joiners = "" if options.label_separator else re.escape("".join(unused))

    def indices(self, names: list[str]) -> list[int]:
        """A further file may have more or fewer of `tag1`, `tag2` and so on."""
        named = Names(names).match(self.columns)
        if not self._context.like:
            return [index for index in named if index is not None]
        family = stem if self.columns[1:] else written_name
        families = set(map(family, self.columns))
        others = {column.name for column in self._schema.columns}.union(self._schema.label_columns)
        return [
            index
            for index, name in enumerate(names)
            if index in named or (name not in others and family(name) in families)
        ]

    def read(self, chunk: Chunk) -> tuple[Any, Array, Array]:
        # Records may leave the key out where they have no tags. A table without it says nothing.
        absent = "" if self._context.format == "jsonl" else "?"
        exact = self._context.options.exact_labels
        columns = [tag_cells(chunk, index, exact=exact) for index in self.indices(chunk.names)]
        columns = columns or [pa.repeat(absent, chunk.rows)]
        coded = pa.concat_arrays(columns).dictionary_encode()
        codes = coded.indices.to_numpy().reshape(len(columns), -1)
        cells = coded.dictionary
        tags = self._splitter.split(pc.if_else(_among(cells, self._blanks), "", cells))
        if self._schema.found.tag_vector:
            labels = self._vectors(tags, codes[0], chunk)
            unseen = np.zeros(chunk.rows, np.int32)
        else:
            labels, unseen = self._named(tags, codes)
        unknown = _among(cells, self._unknown)[codes].any(axis=0)
        unknown &= np.diff(labels.indptr) == 0
        if self._needs_class:
            empty = _among(cells, {""})[codes].all(axis=0)
            self._context.counts.totals["classless"] += int(empty.sum())
            unknown |= empty
        return labels, unknown, unseen

    def _named(self, tags: Tags, codes: Array) -> tuple[Any, Array]:
        """Each row's labels, and how many of its tags are no label."""
        names = tags.names
        cell_tags = incidence(tags.cells, tags.codes, (len(tags.is_list), len(names)))
        row_tags = sum((cell_tags[column] for column in codes[1:]), cell_tags[codes[0]])
        found = list(map(self._labels_of, names))
        with_parents = self._schema.found.unseen_parents
        new = [n for n, name in enumerate(names) if not found[n] or name in with_parents]
        unseen = row_tags[:, new]
        totals = zip(new, unseen.sum(axis=0).tolist(), strict=True)
        column = f"{self.columns[0]}=" if self._schema.found.classes else ""
        self._context.counts.strangers.update({column + names[n]: total for n, total in totals})
        owners = np.repeat(np.arange(len(names)), np.fromiter(map(len, found), int))
        named = incidence(owners, np.fromiter(chain(*found), int), (len(names), self._width))
        return (row_tags @ named).astype(np.int8), np.diff(unseen.indptr)

    def _labels_of(self, tag: str) -> list[int]:
        found = self._find([tag]) or self._find(self._schema.found.unseen_parents.get(tag, []))
        if found or not self._other_joiners:
            return found
        parts = list(map(str.strip, re.split(f"[{self._other_joiners}]", tag)))
        return found if len(found := self._find(parts)) == len(parts) else []

    def _find(self, tags: Sequence[str]) -> list[int]:
        exact = self._context.options.exact_labels
        find = self._known.exact.get if exact else self._known.find
        indices = []
        for tag in tags:
            code = tag if exact else whole_number(tag)
            index = find(self._schema.label_codes.get(code, tag))
            indices.append(find(code) if index is None else index)
        return [index for index in indices if index is not None]

    def _vectors(self, tags: Tags, codes: Array, chunk: Chunk) -> Any:
        """Each cell that is not blank has a value for each label, in order."""
        width = self._width - self._schema.found.implied_labels
        values = np.array([flag_value(name.rstrip(".")) for name in tags.names])[tags.codes]
        lengths = np.bincount(tags.cells, minlength=len(tags.is_list))
        if len(wrong := tags.cells[np.isnan(values) | (lengths != width)[tags.cells]]):
            row, column = int(np.isin(codes, wrong).argmax()), self.indices(chunk.names)[0]
            cause = f"is not a list of {width} zeros and ones, one for each label."
            raise chunk.refuse("bad_label_value", row, column, cause)
        truth = np.zeros((len(lengths), self._width), np.int8)
        values = as_truth(values, minus_one_is_no=self._schema.found.minus_one == "no")
        truth[tags.cells, np.arange(len(values)) % width] = values
        return sparse.csr_array(truth)[codes]


def _among(cells: Any, words: set[str]) -> Array:
    return mask(pc.is_in(cells, pa.array(words, pa.string())))
