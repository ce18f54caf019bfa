"""LIBSVM files as a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.checksums import read_verified, with_checksum
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.formats.libsvm import Header, Libsvm, ParsedLines
from labelfront.readers.segments import Segment, read_each
from labelfront.readers.source import Source
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import Names
from labelfront_runtime.schema import Schema

_Chunk = tuple[str, ParsedLines]  # with the name of its part


class LibsvmReader:
    """Parsed rows wait in the scratch folder until the width and the labels are known."""

    def __init__(self, segments: Sequence[Segment], context: Context) -> None:
        context.refuse_named_columns()
        self.schema = context.like
        if context.like and context.like.width is None:
            raise InputError(
                "format_mismatch",
                f"The training data is {context.like.format}, with named columns, and LIBSVM "
                "features have no names.",
            )
        self._waiting: dict[str, int] = {}

    def survey(self, segment: Segment, context: Context, scratch: Store, name: str) -> "_Extent":
        extent = _Extent()
        for number, (part, rows) in enumerate(_chunks(segment, context, extent.headers)):
            counts, labels = np.diff(rows.label_starts), set(np.unique(rows.labels).tolist())
            lowest, highest = int(rows.indices.min(initial=1)), int(rows.indices.max(initial=-1))
            extent.merge(_Extent(len(counts), lowest, highest, labels, bool((counts == 1).all())))
            context.check_labels(len(extent.labels))
            scratch.write(f"{name}-{number}", with_checksum(pack(part, vars(rows))))
            extent.chunks[name] = number + 1
        return extent

    def settle(self, survey: "_Extent", context: Context) -> None:
        self.schema, self._waiting = survey.schema(context), survey.chunks

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        if context.like:
            return self._blocks(_chunks(segment, context, []), context)
        names = (f"{name}-{number}" for number in range(self._waiting.get(name, 0)))
        parsed = (unpack(read_verified(scratch, each)) for each in names)
        return self._blocks(((part, ParsedLines(**each)) for part, each in parsed), context)

    def _blocks(self, chunks: Iterable[_Chunk], context: Context) -> Iterator[RawBlock]:
        assert self.schema is not None
        return _convert(chunks, self.schema, None if context.predicting else self._codes, context)

    @cached_property
    def _codes(self) -> "_Codes":
        assert self.schema is not None
        return _Codes(list(self.schema.label_codes) or self.schema.labels)


class _Codes:
    """Finds labels by the numbers that a file has for them."""

    def __init__(self, codes: list[str]) -> None:
        texts, self.count = pa.array(codes, pa.large_string()), len(codes)
        is_number = pc.match_substring_regex(texts, r"^(0|-?[1-9][0-9]{0,17})$")
        numbers = texts.filter(is_number).cast(pa.int64()).to_numpy()
        order = np.argsort(numbers, kind="stable")
        # The last entry answers for numbers above all others.
        self._numbers = np.append(numbers[order], 0)
        self._indices = np.append(np.flatnonzero(is_number)[order], -1).astype(np.int32)

    def find(self, numbers: Array) -> Array:
        """Each one's label, or -1."""
        at = np.searchsorted(self._numbers[:-1], numbers)
        return np.where(self._numbers[at] == numbers, self._indices[at], -1)


def _chunks(segment: Segment, context: Context, headers: list[Header]) -> Iterator[_Chunk]:
    def read(source: Source) -> Iterator[ParsedLines]:
        yield from (reader := Libsvm(source)).chunks()
        headers.extend(filter(None, [reader.header]))

    return read_each(segment, context, read)


@dataclass
class _Extent:
    """The feature indices and labels that occur."""

    rows: int = 0
    lowest: int = 1
    highest: int = -1
    labels: set[int] = field(default_factory=set)
    one_each: bool = True
    headers: list[Header] = field(default_factory=list)
    chunks: dict[str, int] = field(default_factory=dict)  # how many wait, for each segment

    def merge(self, later: "_Extent") -> None:
        self.headers += later.headers
        self.chunks |= later.chunks
        self.rows += later.rows
        self.lowest = min(self.lowest, later.lowest)
        self.highest = max(self.highest, later.highest)
        self.labels |= later.labels
        self.one_each &= later.one_each

    def schema(self, context: Context) -> Schema:
        context.check_labels(len(self.labels))
        if not self.rows:
            raise InputError("no_rows", "The file has a header or comments only, and no rows.")
        first, width = self._features(context)
        context.found.signed = self.one_each and -1 in self.labels and self.labels <= {1, -1}
        names = self._names(context)
        file, classes, codes = context.request.file, len(names), {}
        if context.request.patterns:
            chosen = set(context.request.select(Names(names), "label"))
            names = [name for name in names if name in chosen]
        if file:
            codes, kept = {"1": file.names[0]} if context.found.signed else file.codes, set(names)
            codes = {code: name for code, name in codes.items() if name in kept}
        return Schema(
            format="libsvm",
            width=width,
            first_index=first,
            labels=names,
            labels_given=context.request.given,
            label_codes=codes,
            exclusive=self.one_each and len(names) == classes,
            found=context.found,
        )

    def _features(self, context: Context) -> tuple[int, int]:
        if self.headers:
            width = max(header.features for header in self.headers)
            context.check_index(width, "The first line")
            first = self.lowest if self.highest >= width else 0
            if self.highest - first >= width:
                message = f"The first line promises {width:,} features, and there is an index "
                raise InputError("bad_header", f"{message}{self.highest:,}.")
            return first, width
        if self.highest < 0:
            raise InputError("no_features", "No row has a feature.")
        return self.lowest, self.highest + 1 - self.lowest

    def _names(self, context: Context) -> list[str]:
        file, numbers = context.request.file, sorted(self.labels)
        if context.found.signed:
            if file and len(file.names) > 1:
                message = "Rows of +1 and -1 are one label, and the label file names several."
                raise InputError("bad_label_file", message)
            return [file.names[0] if file else "1"]
        if file:
            if past := [number for number in numbers if not 0 <= number < len(file.names)]:
                raise InputError("unknown_label", f"The data {file.out_of_range(past[-1])}")
            return list(file.codes.values())
        if self.headers:
            count = max(header.labels for header in self.headers)
            context.check_labels(count)
            first = int(count in self.labels)
            if past := [number for number in numbers if not 0 <= number - first < count]:
                message = f"The first line promises {count:,} labels, and there is a label "
                raise InputError("bad_header", f"{message}{max(past[-1], numbers[-1]):,}.")
            numbers = list(range(first, first + count))
        if not numbers:
            raise InputError("no_labels", "No row has a label.")
        return list(map(str, numbers))


def _convert(
    chunks: Iterable[_Chunk], schema: Schema, known: _Codes | None, context: Context
) -> Iterator[RawBlock]:
    for part, rows in chunks:
        context.note_lines(part, rows.lines)
        numbers = _matrix(rows.values, rows.indices - schema.first_index, rows.starts, schema.width)
        if known is None:
            yield RawBlock(numbers)
            continue
        codes, each, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
        found = known.find(codes)
        is_new = np.zeros(len(codes), bool)
        if context.like and not schema.found.signed:
            is_new[found < 0] = [
                context.training_would_take(str(code)) for code in codes[found < 0]
            ]
            strangers = zip(map(str, codes[is_new]), counts[is_new].tolist(), strict=True)
            context.counts.strangers.update(dict(strangers))
        labels = _matrix(np.ones(len(each), bool), found[each], rows.label_starts, known.count)
        labels.sum_duplicates()
        unseen = np.diff(np.append(0, np.cumsum(is_new[each]))[rows.label_starts])
        yield RawBlock(numbers, labels=labels.astype(np.int8), unseen=unseen)


def _matrix(values: Array, indices: Array, starts: Array, width: int | None) -> Any:
    """A CSR matrix of the entries whose index is in range."""
    kept = (indices >= 0) & (indices < width)
    starts = np.append(0, np.cumsum(kept))[starts].astype(np.int32)
    return sparse.csr_array((values[kept], indices[kept], starts), shape=(len(starts) - 1, width))
