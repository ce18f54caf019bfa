"""The steps that make a stored dataset of files, which the stage `read` runs, and further rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.lines import Lines
from labelfront.dataset.store import MemoryStore, Store
from labelfront.dataset.stored import store_blocks, write_info, write_lines
from labelfront.readers.context import Context, Counts
from labelfront.readers.counting import checked, warn_of_counts
from labelfront.readers.detect import detect_format
from labelfront.readers.files import File, Part
from labelfront.readers.folders import local_parts, unzipped
from labelfront.readers.label_file import read_request
from labelfront.readers.labels.hierarchy import unused_labels, with_vocabulary
from labelfront.readers.labels.items import merged
from labelfront.readers.labels.unseen import unseen_labels
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.registry import FORMATS
from labelfront.readers.segments import Portion, Segment, whole
from labelfront.readers.source import Section, naming_part
from labelfront_runtime.block import RawBlock, cut_blocks
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.rows.matching import no_rows
from labelfront_runtime.schema import Schema

_BLOCKS_PER_SEGMENT = 10**7
_ARCHIVES = 100  # among more parts than this, none is looked into for further ones


@dataclass(frozen=True)
class Request:
    """All that a user says about a dataset beside its files."""

    labels: str | None = None
    label_file: File | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    like: Schema | Callable[[], Schema] | None = None  # A function is called within a task.
    limits: Limits = field(default_factory=Limits)

    def context(self) -> Context:
        labels = read_request(self.labels, self.label_file, self.limits)
        like = self.like() if callable(self.like) else self.like
        return Context(self.options, self.limits, like, labels)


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
    lines: Lines = field(default_factory=Lines)

    def merged(self, later: "Progress") -> "Progress":
        """This one, changed."""
        self.result.merge(later.result)
        self.notices |= later.notices
        self.counts.merge(later.counts)
        self.lines.merge(later.lines)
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
        return Progress(written, context.notices, context.counts, context.lines)

    def finish(self, converted: Progress, out: Store) -> DatasetInfo:
        context, schema = self._context.fork(), self.reader.schema
        assert schema is not None
        info: DatasetInfo = converted.result.describe(schema)
        if not info.rows:
            raise no_rows()
        context.notices = self._context.notices | converted.notices
        warn_of_counts(converted.counts, info, context)
        classless = converted.counts.totals["classless"]
        info, kept = merged(info, out, context, self._segments * _BLOCKS_PER_SEGMENT, classless)
        lines = converted.lines if kept is None else converted.lines.take(kept)
        info = write_lines(lines, info, out)
        warnings = list(context.notices.values())
        update: dict[str, Any] = {"label_parents": schema.label_parents, "warnings": warnings}
        update["unseen_labels"] = unseen_labels(converted.counts, schema, context)
        update["unseen_columns"] = sorted(converted.counts.stranger_columns)
        info = info.model_copy(update=update | {"unused_labels": unused_labels(schema, context)})
        write_info(info, out)
        return info
