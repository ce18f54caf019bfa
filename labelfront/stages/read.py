"""The stage that makes a stored dataset of a user's files.

Large files are cut into segments. Workers survey these, one task settles the schema, and workers
convert them. The dataset is the one that `readers.reading.ingest` makes in one process.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial, reduce
from typing import Any, TypeVar

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import Store
from labelfront.readers import segments as segmenting
from labelfront.readers.context import Context
from labelfront.readers.files import Part
from labelfront.readers.reading import (
    ABOUT_THE_WHOLE,
    Progress,
    Reading,
    Request,
    cut,
    opened,
    read_parts,
    read_whole,
)
from labelfront.readers.segments import Portion, Segment, segments_of, worth_cutting
from labelfront.readers.source import Section
from labelfront.stages.tasks import Executor, Held, Task
from labelfront_runtime.errors import InputError

T = TypeVar("T")

_MERGED_AT_ONCE = 256
_TASK_MEMORY = 400 * 2**20


def read(
    executor: Executor, parts: Sequence[Part], request: Request, out: Store, scratch: Store
) -> DatasetInfo:
    """`scratch` is the caller's to remove afterwards."""
    if 8 * sum(part.file.size for part in parts) < segmenting.SEGMENT_BYTES:
        return executor.run(_task("Reading the data", read_parts, parts, out, request))
    parts = executor.run(_task("Opening the data", opened, parts, request.limits))
    (context,) = executor.hold([_task("Reading the label file", request.context)])
    large = worth_cutting(parts)
    cuts = executor.map(
        _task(f"Cutting part {p.index + 1}", _cut, p, context, scratch) for p in large
    )
    segments = segments_of(parts, {p.index: each for p, each in zip(large, cuts, strict=True)})
    if len(segments) > 1:
        try:
            return _side_by_side(executor, segments, context, out, scratch)
        except InputError as error:
            if error.code not in ABOUT_THE_WHOLE:
                raise
    return executor.run(_task("Reading the data", read_whole, parts, out, request))


def _side_by_side(
    executor: Executor, segments: list[Segment], context: Held[Context], out: Store, scratch: Store
) -> DatasetInfo:
    (reading,) = executor.hold([_task("Reading the first rows", _begin, segments, context)])
    while not executor.run(Task("Reading the first rows", partial(_is_settled, reading))):
        surveys = _each(executor, "Surveying", partial(_survey, reading, scratch), segments)
        (reading,) = executor.hold([_task("Settling the columns", _settle, reading, surveys)])
    converted = _each(executor, "Reading", partial(_convert, reading, scratch, out), segments)
    return executor.run(_task("Finishing the dataset", _finish, reading, converted, out))


def _each(
    executor: Executor, verb: str, step: Callable[[int, Segment], Progress], segments: list[Segment]
) -> list[Held[Progress]]:
    """A step's results in order, the earlier ones merged so that only so many are held."""
    held: list[Held[Progress]] = []
    for start in range(0, len(segments), _MERGED_AT_ONCE):
        if held:
            held = executor.hold([_task(f"{verb} the data", _merged, held)])
        numbered = enumerate(segments[start : start + _MERGED_AT_ONCE], start)
        held += executor.hold(_task(f"{verb} segment {n + 1}", step, n, s) for n, s in numbered)
    return held


def _task(title: str, function: Callable[..., T], *arguments: Any) -> Task[T]:
    return Task(title, partial(function, *arguments), memory=_TASK_MEMORY)


def _cut(portion: Portion, context: Held[Context], scratch: Store) -> list[Section]:
    return cut(portion, context.get(), scratch)


def _begin(segments: list[Segment], context: Held[Context]) -> Reading:
    return Reading(segments, context.get().fork())


def _is_settled(reading: Held[Reading]) -> bool:
    return reading.get().is_settled


def _survey(reading: Held[Reading], scratch: Store, number: int, segment: Segment) -> Progress:
    return reading.get().survey(number, segment, scratch)


def _settle(held: Held[Reading], surveys: list[Held[Progress]]) -> Reading:
    reading = deepcopy(held.get())
    reading.settle(_merged(surveys))
    return reading


def _convert(
    reading: Held[Reading], scratch: Store, out: Store, number: int, segment: Segment
) -> Progress:
    return reading.get().convert(number, segment, scratch, out)


def _finish(reading: Held[Reading], converted: list[Held[Progress]], out: Store) -> DatasetInfo:
    return reading.get().finish(_merged(converted), out)


def _merged(held: list[Held[Progress]]) -> Progress:
    return reduce(Progress.merged, (each.get() for each in held[1:]), deepcopy(held[0].get()))
