"""Stores several datasets as one, for a job that trains on all of them."""

from collections.abc import Sequence
from functools import partial

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset, Written, store_blocks, write_info
from labelfront.readers.union import Part, united_blocks, unknown_labels
from labelfront.stages.tasks import Executor, Held, Task
from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Schema

_BLOCKS_PER_TASK = 16


def store_union(
    executor: Executor, union: DatasetInfo, parts: Sequence[tuple[Part, Store]], out: Store
) -> DatasetInfo:
    """`union` is what `unite` gave. Each part's folder has its rows with the union's features."""
    schema, tasks, first = executor.put(union.reading), [], 0
    unknown = unknown_labels([part for part, _ in parts], union.reading, union.by_name)
    for (part, folder), absent in zip(parts, unknown, strict=True):
        blocks, marks = range(len(part.info.block_rows)), (part.named, absent)
        for start in blocks[::_BLOCKS_PER_TASK]:
            run = blocks[start : start + _BLOCKS_PER_TASK]
            call = partial(_copy, StoredDataset(folder), run, marks, schema, out, first + start)
            tasks.append(Task(f"Adding the rows of {part.id}", call))
        first += len(blocks)
    written, *others = executor.map(tasks)
    for later in others:
        written.merge(later)
    kept = {name: getattr(union, name) for name in ("label_parents", "warnings", "by_name")}
    info = written.describe(union.reading).model_copy(update=kept)
    write_info(info, out)
    return info


def _copy(
    dataset: StoredDataset,
    run: range,
    marks: tuple[Array, Array],
    schema: Held[Schema],
    out: Store,
    first: int,
) -> Written:
    union = schema.get()
    return store_blocks(united_blocks(dataset, run, *marks, union), len(union.labels), out, first)
