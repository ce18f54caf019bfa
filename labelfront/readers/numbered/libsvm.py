"""LIBSVM files as a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.checksums import read_verified, with_checksum
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.formats.libsvm import Header, Libsvm, Rows
from labelfront.readers.segments import Segment, read_each
from labelfront.readers.source import Source
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import Names
from labelfront_runtime.schema import Schema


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
        for number, rows in enumerate(_chunks(segment, context, extent.headers)):
            extent.add(rows, context)
            scratch.write(f"{name}-{number}", with_checksum(pack(None, vars(rows))))
            extent.chunks[name] = number + 1
        return extent

    def settle(self, survey: "_Extent", context: Context) -> None:
        self.schema, self._waiting = survey.schema(context), survey.chunks

    def convert(
        self, segment: Segment, context: Context, scratch: Store, name: str
    ) -> Iterator[RawBlock]:
        assert self.schema is not None
        if context.like:
            return _convert(_chunks(segment, context, []), self.schema, context)
        names = (f"{name}-{number}" for number in range(self._waiting.get(name, 0)))
        parsed = (unpack(read_verified(scratch, each))[1] for each in names)
        return _convert((Rows(**each) for each in parsed), self.schema, context)


def _chunks(segment: Segment, context: Context, headers: list[Header]) -> Iterator[Rows]:
    def read(source: Source) -> Iterator[Rows]:
        yield from (reader := Libsvm(source)).chunks()
        headers.extend(filter(None, [reader.header]))

    return read_each(segment, context, read)


class _Extent:
    """The feature indices and labels that occur."""

    def __init__(self) -> None:
        self.headers: list[Header] = []
        self.chunks: dict[str, int] = {}  # how many wait, for each segment
        self._rows = 0
        self._lowest, self._highest = 1, -1
        self._labels: set[int] = set()
        self._one_each = True

    def add(self, rows: Rows, context: Context) -> None:
        self._rows += len(rows.starts) - 1
        self._lowest = int(rows.indices.min(initial=self._lowest))
        self._highest = int(rows.indices.max(initial=self._highest))
        self._labels.update(np.unique(rows.labels).tolist())
        self._one_each &= bool((np.diff(rows.label_starts) == 1).all())
        context.check_labels(len(self._labels))

    def merge(self, later: "_Extent") -> None:
        self.headers += later.headers
        self.chunks |= later.chunks
        self._rows += later._rows
        self._lowest = min(self._lowest, later._lowest)
        self._highest = max(self._highest, later._highest)
        self._labels |= later._labels
        self._one_each &= later._one_each

    def schema(self, context: Context) -> Schema:
        context.check_labels(len(self._labels))
        if not self._rows:
            raise InputError("no_rows", "The file has a header or comments only, and no rows.")
        first, width = self._features(context)
        context.found.signed = self._one_each and -1 in self._labels and self._labels <= {1, -1}
        codes = self._codes(context)
        classes = len(codes)
        if context.request.patterns:
            chosen = set(context.request.select(Names(codes.values()), "label"))
            codes = {code: name for code, name in codes.items() if name in chosen}
        return Schema(
            format="libsvm",
            width=width,
            first_index=first,
            labels=list(codes.values()),
            labels_given=context.request.given,
            label_codes=codes if context.request.file else {},
            exclusive=self._one_each and len(codes) == classes,
            found=context.found,
        )

    def _features(self, context: Context) -> tuple[int, int]:
        if self.headers:
            width = max(header.features for header in self.headers)
            context.check_index(width, "The first line")
            first = self._lowest if self._highest >= width else 0
            if self._highest - first >= width:
                message = f"The first line promises {width:,} features, and there is an index "
                raise InputError("bad_header", f"{message}{self._highest:,}.")
            return first, width
        if self._highest < 0:
            raise InputError("no_features", "No row has a feature.")
        return self._lowest, self._highest + 1 - self._lowest

    def _codes(self, context: Context) -> dict[str, str]:
        file, numbers = context.request.file, sorted(self._labels)
        if context.found.signed:
            if file and len(file.names) > 1:
                message = "Rows of +1 and -1 are one label, and the label file names several."
                raise InputError("bad_label_file", message)
            return {"1": file.names[0] if file else "1"}
        if file:
            if past := [number for number in numbers if not 0 <= number < len(file.names)]:
                raise InputError("unknown_label", f"The data {file.out_of_range(past[-1])}")
            return file.codes
        if self.headers:
            count = max(header.labels for header in self.headers)
            context.check_labels(count)
            first = int(count in self._labels)
            if past := [number for number in numbers if not 0 <= number - first < count]:
                message = f"The first line promises {count:,} labels, and there is a label "
                raise InputError("bad_header", f"{message}{max(past[-1], numbers[-1]):,}.")
            numbers = list(range(first, first + count))
        if not numbers:
            raise InputError("no_labels", "No row has a label.")
        return {str(number): str(number) for number in numbers}


def _convert(chunks: Iterable[Rows], schema: Schema, context: Context) -> Iterator[RawBlock]:
    places = {code: place for place, code in enumerate(schema.label_codes or schema.labels)}
    for rows in chunks:
        numbers = _matrix(rows.values, rows.indices - schema.first_index, rows.starts, schema.width)
        if context.predicting:
            yield RawBlock(numbers)
            continue
        codes, each, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
        found = np.array([places.get(str(code), -1) for code in codes.tolist()], np.int32)
        is_new = np.zeros(len(codes), bool)
        if context.like and not schema.found.signed:
            is_new[found < 0] = [
                context.training_would_take(str(code)) for code in codes[found < 0]
            ]
            strangers = zip(map(str, codes[is_new]), counts[is_new].tolist(), strict=True)
            context.counts.strangers.update(dict(strangers))
        labels = _matrix(np.ones(len(each), bool), found[each], rows.label_starts, len(places))
        labels.sum_duplicates()
        unseen = np.diff(np.append(0, np.cumsum(is_new[each]))[rows.label_starts])
        yield RawBlock(numbers, labels=labels.astype(np.int8), unseen=unseen)


def _matrix(values: Array, indices: Array, starts: Array, width: int | None) -> Any:
    """A CSR matrix of the entries whose index is in range."""
    kept = (indices >= 0) & (indices < width)
    starts = np.append(0, np.cumsum(kept))[starts].astype(np.int32)
    return sparse.csr_array((values[kept], indices[kept], starts), shape=(len(starts) - 1, width))
