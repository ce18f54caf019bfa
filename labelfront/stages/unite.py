"""Stores several datasets as one, for a job that trains on all of them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.lines import Lines
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset, Written, store_blocks, write_info, write_lines
from labelfront.readers.union import Part, united_blocks, unknown_labels
from labelfront.stages.tasks import Executor, Held, Task, changeable
from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Schema

_BLOCKS_PER_TASK = 16


class Union(NamedTuple):
    info: DatasetInfo  # what `unite` gave
    parts: Sequence[tuple[Part, Store]]  # Each folder has its rows with the union's features.


class _Marks(NamedTuple):
    """What the tasks that copy rows need. The last two are as for `united_blocks`, by part."""

    schema: Schema
    named: list[Array]
    absent: Array


def store_union(executor: Executor, union: Held[Union], out: Store) -> Held[DatasetInfo]:
    (marks,) = executor.hold([Task("Matching the labels", partial(_marks, union))])
    parts = executor.run(Task("Counting the blocks", partial(_blocks, union)))
    tasks, first = [], 0
    for part, (id, folder, blocks) in enumerate(parts):
        for start in blocks[::_BLOCKS_PER_TASK]:
            run = blocks[start : start + _BLOCKS_PER_TASK]
            call = partial(_copy, StoredDataset(folder), run, marks, part, out, first + start)
            tasks.append(Task(f"Adding the rows of {id}", call))
        first += len(blocks)
    finish = partial(_finish, union, executor.hold(tasks), out)
    return executor.hold([Task("Finishing the dataset", finish)])[0]


def _marks(union: Held[Union]) -> _Marks:
    info, stored = union.get()
    parts = [part for part, _ in stored]
    absent = unknown_labels(parts, info.reading, info.by_name)
    return _Marks(info.reading, [part.named for part in parts], absent)


def _blocks(union: Held[Union]) -> list[tuple[str, Store, range]]:
    return [(part.id, at, range(len(part.info.block_rows))) for part, at in union.get().parts]


def _copy(
    dataset: StoredDataset, run: range, marks: Held[_Marks], part: int, out: Store, first: int
) -> Written:
    schema, named, absent = marks.get()
    blocks = united_blocks(dataset, run, named[part], absent[part], schema)
    return store_blocks(blocks, len(schema.labels), out, first)


def _finish(union: Held[Union], copied: list[Held[Written]], out: Store) -> DatasetInfo:
    (planned, parts), written, lines = union.get(), changeable(copied[0]), Lines()
    for later in copied[1:]:
        written.merge(later.get())
    for upload, (part, folder) in enumerate(parts):
        dataset = StoredDataset(folder)
        dataset.info = part.info
        lines.merge(dataset.lines(), upload)
    kept = {name: getattr(planned, name) for name in ("label_parents", "warnings", "by_name")}
    info = write_lines(lines, written.describe(planned.reading).model_copy(update=kept), out)
    write_info(info, out)
    return info
