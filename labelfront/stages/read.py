"""The stage that makes a stored dataset of a user's files.

Large files are cut into segments. Tasks survey these, one settles the schema, and tasks convert
them. The dataset is the same whether workers run the tasks or one process does.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import LocalStore, Store
from labelfront.readers import segments as segmenting
from labelfront.readers.context import Context
from labelfront.readers.files import LocalFile, Part
from labelfront.readers.folders import local_parts
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.reading import Progress, Reading, Request, cut, opened
from labelfront.readers.segments import Portion, Segment, segments_of, whole, worth_cutting
from labelfront.readers.source import Section
from labelfront.stages.tasks import Executor, Held, Task, changeable, within_task
from labelfront.task_cache import cached
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema

T = TypeVar("T")

# Only the whole file can confirm these: a cut within a record, or a segment that lacks a rare key,
# gives them too.
_ABOUT_THE_WHOLE = ("bad_row", "truncated", "bad_header", "missing_column", "not_exclusive")
_MERGED_AT_ONCE = 256
_TASK_MEMORY = 400 * 2**20


def read(
    executor: Executor, parts: Sequence[Part], request: Request, out: Store, scratch: Store
) -> Held[DatasetInfo]:
    """`scratch` is the caller's to remove afterwards."""
    if 8 * sum(part.file.size for part in parts) < segmenting.SEGMENT_BYTES:
        return executor.hold([_task("Reading the data", read_parts, parts, out, request)])[0]
    return _cut_and_read(executor, parts, request, out, scratch)


def read_parts(parts: Sequence[Part], out: Store, request: Request) -> DatasetInfo:
    """The whole stage in this process."""
    with TemporaryDirectory() as folder:
        return _cut_and_read(within_task(), parts, request, out, LocalStore(Path(folder))).get()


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


def _cut_and_read(
    executor: Executor, parts: Sequence[Part], request: Request, out: Store, scratch: Store
) -> Held[DatasetInfo]:
    parts = executor.run(_task("Opening the data", opened, parts, request.limits))
    (context,) = executor.hold([_task("Reading the label file", request.context)])
    large = worth_cutting(parts)
    cuts = executor.map(
        _task(f"Cutting part {p.index + 1}", _cut, p, context, scratch) for p in large
    )
    segments = segments_of(parts, {p.index: each for p, each in zip(large, cuts, strict=True)})
    if len(segments) > 1:
        try:
            return _read_segments(executor, segments, context, out, scratch)
        except InputError as error:
            if error.code not in _ABOUT_THE_WHOLE:
                raise
    return executor.hold([_task("Reading the data", _read_whole, parts, context, out)])[0]


def _read_whole(parts: Sequence[Part], context: Held[Context], out: Store) -> DatasetInfo:
    with TemporaryDirectory() as folder:
        scratch = LocalStore(Path(folder))
        return _read_segments(within_task(), [whole(parts)], context, out, scratch).get()


def _read_segments(
    executor: Executor, segments: list[Segment], context: Held[Context], out: Store, scratch: Store
) -> Held[DatasetInfo]:
    begin = _task("Reading the first rows", _begin, segments, context, executor.in_one_process)
    (reading,) = executor.hold([begin])
    while not executor.run(Task("Reading the first rows", partial(_is_settled, reading))):
        surveys = _each(executor, "Surveying", partial(_survey, reading, scratch), segments)
        (reading,) = executor.hold([_task("Settling the columns", _settle, reading, surveys)])
    converted = _each(executor, "Reading", partial(_convert, reading, scratch, out), segments)
    return executor.hold([_task("Finishing the dataset", _finish, reading, converted, out)])[0]


def _each(
    executor: Executor, verb: str, step: Callable[[int, Segment], Progress], segments: list[Segment]
) -> list[Held[Progress]]:
    """A step's results in order, the earlier ones merged so that only so many are held."""
    held: list[Held[Progress]] = []
    at_once = 1 if executor.in_one_process else _MERGED_AT_ONCE
    for start in range(0, len(segments), at_once):
        if held:
            held = executor.hold([_task(f"{verb} the data", _merged, held)])
        numbered = enumerate(segments[start : start + at_once], start)
        held += executor.hold(_task(f"{verb} segment {n + 1}", step, n, s) for n, s in numbered)
    return held


def _task(title: str, function: Callable[..., T], *arguments: Any) -> Task[T]:
    return Task(title, partial(function, *arguments), memory=_TASK_MEMORY)


def _cut(portion: Portion, context: Held[Context], scratch: Store) -> list[Section]:
    return cut(portion, context.get(), scratch)


def _begin(segments: list[Segment], context: Held[Context], in_one_process: bool) -> Reading:
    fork = context.get().fork()
    fork.in_one_process = in_one_process
    return Reading(segments, fork)


def _is_settled(reading: Held[Reading]) -> bool:
    return reading.get().is_settled


def _survey(reading: Held[Reading], scratch: Store, number: int, segment: Segment) -> Progress:
    return reading.get().survey(number, segment, scratch)


def _settle(held: Held[Reading], surveys: list[Held[Progress]]) -> Reading:
    reading = changeable(held)
    reading.settle(_merged(surveys))
    return reading


def _convert(
    reading: Held[Reading], scratch: Store, out: Store, number: int, segment: Segment
) -> Progress:
    return cached(reading, reading.get).convert(number, segment, scratch, out)


def _finish(reading: Held[Reading], converted: list[Held[Progress]], out: Store) -> DatasetInfo:
    return reading.get().finish(_merged(converted), out)


def _merged(held: list[Held[Progress]]) -> Progress:
    return reduce(Progress.merged, (each.get() for each in held[1:]), changeable(held[0]))
