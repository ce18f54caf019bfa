"""A chunk's truth, as a schema reads it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import as_truth, flag_values, read_flags
from labelfront.readers.labels.survey import BLANKS
from labelfront.readers.labels.tags import SEPARATORS, Splitter, Tags, tag_cells, whole_number
from labelfront.readers.request import LabelRequest
from labelfront.readers.table import Declared
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import unknown_in
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names, stem, written_name
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import MISSING, Spellings, trimmed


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
        self._places = np.zeros(0, int)
        self._unseen_columns: list[int] = []

    def finds_labels(self, names: list[str]) -> bool:
        """Whether a further file has label columns. Warns of those that it lacks."""
        schema, context = self._schema, self._context
        places = Names(names).match(schema.label_columns)
        absent = [name for name, at in zip(schema.label_columns, places, strict=True) if at is None]
        used = {at for at in places if at is not None}
        for reader in self._tags:
            used.update(found := reader.places(names))
            absent += [] if found else reader.columns
        if absent and not (used and schema.found.blank_is_negative):
            effect = "so these labels are unknown in every row"
            context.warn("absent_labels", f"The file has no column {listed(absent)}, {effect}.")
        return bool(used)

    def read(self, chunk: Chunk) -> tuple[Any, Array, Array]:
        """As `RawBlock.labels`, `RawBlock.unknown` and `RawBlock.unseen`."""
        schema = self._schema
        if chunk.names != self._names:
            self._names, self._places = chunk.names, _places(chunk, schema.label_columns)
            self._unseen_columns = self._find_unseen_columns(chunk.names)
        tagged = [reader.read(chunk) for reader in self._tags]
        unseen = sum((counts for _, _, counts in tagged), self._count_unseen_flags(chunk))
        if len(tagged) == 1 and not schema.label_columns:
            *parts, unknown, _ = tagged[0]
        else:
            parts = [unknown_in(labels, unknown) for labels, unknown, _ in tagged]
            unknown = np.zeros(chunk.rows, bool)
        if schema.label_columns:
            parts.insert(0, read_flags(chunk, self._places, schema.found, self._context))
        labels = sparse.hstack(parts, format="csr", dtype=np.int8) if parts[1:] else parts[0]
        if (answer := schema.found.answer_column) and (place := _places(chunk, [answer]))[0] >= 0:
            answers = read_flags(chunk, place, schema.found, self._context)
            labels, unseen = answered(labels, answers), unseen * (answers.toarray()[:, 0] > 0)
        labels.resize(chunk.rows, len(schema.labels))
        return labels, unknown, unseen

    def _find_unseen_columns(self, names: list[str]) -> list[int]:
        """The columns of a further file that hold a label which the training data lacks."""
        schema, context = self._schema, self._context
        if not context.like:
            return []
        trained = [column.name for column in schema.columns] + schema.label_sources
        used = set(Names(names).match(trained)).union(*(tags.places(names) for tags in self._tags))
        in_training = LabelRequest(schema.labels_given)

        def is_label(name: str) -> bool:
            return in_training.may_name(name) or context.is_label(name) or name in self._declared

        return [index for index, name in enumerate(names) if index not in used and is_label(name)]

    def _count_unseen_flags(self, chunk: Chunk) -> Array:
        unseen = np.zeros(chunk.rows, np.int32)
        for index in self._unseen_columns:
            positive = flag_values(trimmed(chunk.strings(index))) > 0.5
            self._context.counts.strangers[chunk.names[index]] += int(positive.sum())
            unseen += positive
        return unseen


def answered(tags: Any, answers: Any) -> Any:
    """Each row's tags, given the yes, no or unknown of that row in a matrix of one column."""
    truth = tags.astype(np.int8)
    factors = np.repeat(answers.toarray()[:, 0], np.diff(truth.indptr))
    truth.data = np.where(truth.data > 0, factors, truth.data).astype(np.int8)
    truth.eliminate_zeros()
    return truth


def _places(chunk: Chunk, columns: Sequence[str]) -> Array:
    return np.array([-1 if at is None else at for at in Names(chunk.names).match(columns)], int)


class _TagReader:
    """Columns that together hold each row's tags."""

    def __init__(
        self,
        columns: list[str],
        labels: list[str],
        schema: Schema,
        context: Context,
    ) -> None:
        self.columns = columns
        self._schema, self._context = schema, context
        self._width, self._known = len(labels), Spellings(labels)
        options, separators = context.options, schema.found.tag_separators
        self._splitter = Splitter(SEPARATORS if separators is None else separators, labels, options)
        blanks = {*MISSING, "-1", "-1.0", *options.missing}
        if len(columns) > 1:  # NA fills the places that a row does not need
            blanks |= BLANKS | {"0"}
        self._blanks = blanks.difference(labels)
        self._unknown = self._blanks & {"?", *options.missing} if columns[1:] else self._blanks
        self._unknown -= {""}
        self._needs_class = schema.exclusive or bool(schema.found.classes)
        # A further file may join the known tags in a way that the training file did not.
        unused = set("#/+&~,;") - set("".join(labels))
        self._other_joiners = "" if options.label_separator else re.escape("".join(unused))
        self._found: dict[str, list[int]] = {}

    def places(self, names: list[str]) -> list[int]:
        """A further file may have more or fewer of `tag1`, `tag2` and so on."""
        named = Names(names).match(self.columns)
        if not self._context.like:
            return [place for place in named if place is not None]
        family = stem if self.columns[1:] else written_name
        families = set(map(family, self.columns))
        others = {column.name for column in self._schema.columns}.union(self._schema.label_columns)
        return [
            place
            for place, name in enumerate(names)
            if place in named or (name not in others and family(name) in families)
        ]

    def read(self, chunk: Chunk) -> tuple[Any, Array, Array]:
        places = self.places(chunk.names)
        # Records may leave the key out where they have no tags. A table without it says nothing.
        absent = "" if self._context.format == "jsonl" else "?"
        columns = [tag_cells(chunk, place) for place in places] or [pa.repeat(absent, chunk.rows)]
        coded = pa.concat_arrays(columns).dictionary_encode()
        codes, cells = coded.indices.to_numpy().reshape(len(columns), -1), coded.dictionary
        is_blank = _among(cells, self._blanks)
        tags = self._splitter.split(pc.if_else(is_blank, "", cells))
        if self._schema.found.tag_vector:
            truth = self._vectors(tags, is_blank, codes[0], chunk, places)
            new_tags = sparse.csr_array((len(cells), 0), dtype=np.int8)
        else:
            counts = np.bincount(codes.ravel(), minlength=len(cells))
            truth, new_tags = self._named(tags, counts)
        labels, unseen = (_in_any_column(cells_have, codes) for cells_have in (truth, new_tags))
        unknown = _among(cells, self._unknown)[codes].any(axis=0) & (np.diff(labels.indptr) == 0)
        if self._needs_class and (empty := _among(cells, {""})[codes].all(axis=0)).any():
            self._context.counts.totals["classless"] += int(empty.sum())
            unknown |= empty
        return labels, unknown, np.diff(unseen.indptr)

    def _named(self, tags: Tags, counts: Array) -> tuple[Any, Any]:
        """The labels of each cell, which occurs `counts` times, and its tags that are no label."""
        exact = {} if self._schema.label_codes else self._known.exact
        found = [[exact[tag]] if tag in exact else self._labels_of(tag) for tag in tags.names]
        totals = np.bincount(tags.codes, counts[tags.cells], len(found))
        with_parents = self._schema.found.unseen_parents
        new = [code for code, at in enumerate(found) if not at or tags.names[code] in with_parents]
        self._context.counts.strangers.update({tags.names[code]: int(totals[code]) for code in new})
        starts = np.cumsum([0, *map(len, found)])
        indices = np.array([place for places in found for place in places], np.int32)
        entries = (np.ones(len(indices), bool), indices, starts)
        meaning = sparse.csr_array(entries, shape=(len(found), self._width))
        held = (np.ones(len(tags.cells), bool), (tags.cells, tags.codes))
        cell_tags = sparse.csr_array(held, shape=(len(counts), len(found)))
        return (cell_tags @ meaning).astype(np.int8), cell_tags[:, new]

    def _labels_of(self, tag: str) -> list[int]:
        if (places := self._found.get(tag)) is None:
            places = self._find([tag]) or self._find(self._schema.found.unseen_parents.get(tag, []))
            if not places and self._other_joiners:
                parts = list(map(str.strip, re.split(f"[{self._other_joiners}]", tag)))
                places = found if len(found := self._find(parts)) == len(parts) > 1 else []
            self._found[tag] = places
        return places

    def _find(self, tags: Sequence[str]) -> list[int]:
        places = []
        for tag in tags:
            code = whole_number(tag)
            place = self._known.place(self._schema.label_codes.get(code, tag))
            places.append(self._known.place(code) if place is None else place)
        return [place for place in places if place is not None]

    def _vectors(
        self, tags: Tags, is_blank: Array, codes: Array, chunk: Chunk, places: list[int]
    ) -> Any:
        """Each cell has a value for each label, in order."""
        width = self._width - self._schema.found.implied_labels
        values = flag_values(pc.utf8_rtrim(pa.array(tags.names, pa.string()), "."))[tags.codes]
        lengths = np.bincount(tags.cells, ~np.isnan(values), len(is_blank))
        wrong = (lengths != width) | (np.bincount(tags.cells, minlength=len(is_blank)) != width)
        if (wrong := (wrong & ~is_blank)[codes]).any():
            cause = f"is not a list of {width} zeros and ones, one for each label."
            raise chunk.refuse("bad_label_value", int(wrong.argmax()), places[0], cause)
        truth = np.zeros((len(is_blank), self._width), np.int8)
        signs = as_truth(values, minus_one_is_no=self._schema.found.minus_one == "no")
        truth[~is_blank, :width] = signs[np.argsort(tags.cells, kind="stable")].reshape(-1, width)
        return sparse.csr_array(truth)


def _in_any_column(cells_have: Any, codes: Array) -> Any:
    """What each row has in any of its cells, whose `codes` are columns × rows."""
    rows_have = cells_have[codes[0]]
    for column in codes[1:]:
        rows_have = rows_have.maximum(cells_have[column])
    return rows_have


def _among(cells: Any, words: set[str]) -> Array:
    return np.asarray(pc.is_in(cells, pa.array(words, pa.string())))
