"""LIBSVM files as a dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import fields
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront.readers.formats.libsvm import Header, Libsvm, Rows
from labelfront.readers.source import Source, naming_part
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import unknown_labels
from labelfront_runtime.names import Names
from labelfront_runtime.schema import Schema


def read_libsvm(
    sources: Sequence[Source], context: Context, stack: ExitStack
) -> tuple[Schema, Iterator[RawBlock]]:
    """Parsed rows wait in a temporary file until the width and the labels are known."""
    extent = _Extent()
    chunks = _chunks(sources, extent.headers)
    if context.like:
        if context.like.width is None:
            raise InputError(
                "format_mismatch",
                f"The training data is {context.like.format}, with named columns, and LIBSVM "
                "features have no names.",
            )
        return context.like, _convert(chunks, context.like, context)
    spool, count = stack.enter_context(TemporaryFile()), 0  # noqa: SIM115
    for rows in chunks:
        extent.add(rows, context)
        for field in fields(Rows):
            np.save(spool, getattr(rows, field.name))
        count += 1
    schema = extent.schema(context)
    spool.seek(0)
    spooled = (Rows(*(np.load(spool) for _ in fields(Rows))) for _ in range(count))
    return schema, _convert(spooled, schema, context)


def _chunks(sources: Sequence[Source], headers: list[Header]) -> Iterator[Rows]:
    for index, source in enumerate(sources):
        reader = Libsvm(source)
        with naming_part(index, len(sources)):
            yield from reader.chunks()
        headers += filter(None, [reader.header])


class _Extent:
    """The feature indices and labels that occur."""

    def __init__(self) -> None:
        self.headers: list[Header] = []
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

    def schema(self, context: Context) -> Schema:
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
    strangers: Counter[str] = Counter()
    for rows in chunks:
        numbers = _matrix(rows.values, rows.indices - schema.first_index, rows.starts, schema.width)
        if context.predicting:
            yield RawBlock(numbers)
            continue
        codes, each, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
        found = np.array([places.get(str(code), -1) for code in codes.tolist()], np.int32)
        if context.like and not schema.found.signed and (found < 0).any():
            strangers.update(dict(zip(map(str, codes[found < 0]), counts[found < 0], strict=True)))
            context.warn("unknown_labels", unknown_labels(strangers))
        labels = _matrix(np.ones(len(each), bool), found[each], rows.label_starts, len(places))
        labels.sum_duplicates()
        yield RawBlock(numbers, labels=labels.astype(np.int8))


def _matrix(values: Array, indices: Array, starts: Array, width: int | None) -> Any:
    """A CSR matrix of the entries whose index is in range."""
    kept = (indices >= 0) & (indices < width)
    starts = np.append(0, np.cumsum(kept))[starts].astype(np.int32)
    return sparse.csr_array((values[kept], indices[kept], starts), shape=(len(starts) - 1, width))
