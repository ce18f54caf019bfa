"""Files into a stored dataset, and further rows by its schema.

`ingest` takes the steps of a `Reading` one after another, and the stage `read` side by side.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import LocalStore, MemoryStore, Store
from labelfront.dataset.stored import store_blocks, write_info
from labelfront.readers.context import Context, Counts
from labelfront.readers.counting import checked, warn_of_counts
from labelfront.readers.detect import detect_format
from labelfront.readers.files import File, LocalFile, Part
from labelfront.readers.folders import local_parts, unzipped
from labelfront.readers.label_file import read_request
from labelfront.readers.labels.hierarchy import unused_labels, with_vocabulary
from labelfront.readers.labels.items import merged
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.registry import FORMATS
from labelfront.readers.segments import Portion, Segment, segments_of, whole, worth_cutting
from labelfront.readers.source import Section, naming_part
from labelfront_runtime.block import RawBlock, cut_blocks
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.rows.matching import no_rows
from labelfront_runtime.schema import Schema

# Only the whole file can confirm these: a cut within a record, or a segment that lacks a rare key,
# gives them too.
ABOUT_THE_WHOLE = ("bad_row", "truncated", "bad_header", "missing_column", "not_exclusive")
_BLOCKS_PER_SEGMENT = 10**7
_ARCHIVES = 100  # among more parts than this, none is looked into for further ones


@dataclass(frozen=True)
class Request:
    """All that a user says about a dataset beside its files."""

    labels: str | None = None
    label_file: File | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    like: Schema | None = None
    limits: Limits = field(default_factory=Limits)

    def context(self) -> Context:
        labels = read_request(self.labels, self.label_file, self.limits)
        return Context(self.options, self.limits, self.like, labels)


def ingest(
    files: Iterable[Path],
    out: Store,
    *,
    labels: str | None = None,
    label_file: Path | None = None,
    options: ReadOptions | None = None,
    like: Schema | None = None,
    limits: Limits | None = None,
) -> DatasetInfo:
    """Read the parts of one dataset, or folders of them, into `out`. They may be read twice.

    With `like`, its columns, kinds and labels hold, whatever the other arguments say of them.
    After an `InputError`, `out` may hold blocks but is no dataset.
    """
    named = LocalFile(label_file) if label_file else None
    request = Request(labels, named, options or ReadOptions(), like, limits or Limits())
    return read_parts([part for path in files for part in local_parts(path)], out, request)


def read_parts(given: Sequence[Part], out: Store, request: Request) -> DatasetInfo:
    parts = opened(given, request.limits)
    with TemporaryDirectory() as folder:
        scratch, context = LocalStore(Path(folder)), request.context()
        cuts = {each.index: cut(each, context, scratch) for each in worth_cutting(parts)}
        segments = segments_of(parts, cuts)
        try:
            return _read(segments, context, out, scratch)
        except InputError as error:
            if len(segments) == 1 or error.code not in ABOUT_THE_WHOLE:
                raise
    return read_whole(parts, out, request)


def read_whole(parts: Sequence[Part], out: Store, request: Request) -> DatasetInfo:
    """As one segment."""
    with TemporaryDirectory() as folder:
        return _read([whole(parts)], request.context(), out, LocalStore(Path(folder)))


def _read(segments: Sequence[Segment], context: Context, out: Store, scratch: Store) -> DatasetInfo:
    context.in_one_process = True
    reading = Reading(segments, context)
    while not reading.is_settled:
        surveys = (reading.survey(*each, scratch) for each in enumerate(segments))
        reading.settle(reduce(Progress.merged, surveys))
    converted = (reading.convert(*each, scratch, out) for each in enumerate(segments))
    return reading.finish(reduce(Progress.merged, converted), out)


def read_rows(
    schema: Schema, path: Path, limits: Limits | None = None, encoding: str | None = None
) -> Iterator[RawBlock]:
    """A file's rows, for prediction. Its labels, if it has any, are not read."""
    context = Context(ReadOptions(encoding=encoding), limits or Limits(), schema, predicting=True)
    portions = whole(opened(local_parts(path), context.limits))
    reader = Reading([portions], context).reader
    yield from cut_blocks(reader.convert(portions, context, MemoryStore(), ""))


def opened(parts: Sequence[Part], limits: Limits) -> list[Part]:
    """The parts, with each zip archive replaced by the parts in it."""
    if len(parts) > _ARCHIVES:
        return list(parts)
    return [each for part in parts for each in unzipped(part, limits)]


def cut(portion: Portion, context: Context, scratch: Store) -> list[Section]:
    """A large part's sections, or none."""
    source = portion.source(context.fork())
    with naming_part(portion.index, portion.count):
        sections = FORMATS[detect_format(source)].cut if source.head else None
        return sections(source, scratch, f"part-{portion.index}") if sections else []


@dataclass
class Progress:
    """What a step found in consecutive segments."""

    result: Any
    notices: dict[str, Notice]
    counts: Counts

    def merged(self, later: "Progress") -> "Progress":
        """This one, changed."""
        self.result.merge(later.result)
        self.notices |= later.notices
        self.counts.merge(later.counts)
        return self


class Reading:
    """One dataset on its way into storage. Only `settle` changes it."""

    def __init__(self, segments: Sequence[Segment], context: Context) -> None:
        self._context, self._segments = context, len(segments)
        context.detect = detect_format
        for portion in (portion for segment in segments for portion in segment):
            with naming_part(portion.index, portion.count):
                if (source := portion.source(context)).head:  # Spark and Hadoop leave empty parts
                    context.format = detect_format(source)
                    break
        if context.format is None:
            raise InputError("empty_file", "The file is empty.")
        self.reader = FORMATS[context.format].reader(segments, context)

    @property
    def is_settled(self) -> bool:
        return self.reader.schema is not None

    def survey(self, number: int, segment: Segment, scratch: Store) -> Progress:
        context = self._context.fork()
        survey = self.reader.survey(segment, context, scratch, f"segment-{number}")
        return Progress(survey, context.notices, context.counts)

    def settle(self, surveyed: Progress) -> None:
        context = self._context
        context.notices.update(surveyed.notices)
        self.reader.settle(surveyed.result, context)
        if schema := self.reader.schema:
            given = context.options.model_dump(exclude_defaults=True, exclude={"like"})
            exclusive = given.get("exclusive", schema.exclusive) and len(schema.labels) > 1
            schema = schema.model_copy(update={"options": given, "exclusive": exclusive})
            self.reader.schema = with_vocabulary(schema, context)

    def convert(self, number: int, segment: Segment, scratch: Store, out: Store) -> Progress:
        context, schema = self._context.fork(), self.reader.schema
        assert schema is not None
        rows = self.reader.convert(segment, context, scratch, f"segment-{number}")
        blocks = checked(cut_blocks(rows), schema, context)
        written = store_blocks(blocks, len(schema.labels), out, number * _BLOCKS_PER_SEGMENT)
        return Progress(written, context.notices, context.counts)

    def finish(self, converted: Progress, out: Store) -> DatasetInfo:
        context, schema = self._context.fork(), self.reader.schema
        assert schema is not None
        info: DatasetInfo = converted.result.describe(schema)
        if not info.rows:
            raise no_rows()
        context.notices = self._context.notices | converted.notices
        warn_of_counts(converted.counts, info, context)
        classless = converted.counts.totals["classless"]
        info = merged(info, out, context, self._segments * _BLOCKS_PER_SEGMENT, classless)
        warnings = list(context.notices.values())
        update = {"label_parents": schema.label_parents, "warnings": warnings}
        info = info.model_copy(update=update | {"unused_labels": unused_labels(schema, context)})
        write_info(info, out)
        return info
