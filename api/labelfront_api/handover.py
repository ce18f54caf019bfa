"""An upload that is read within its request, but by the workers, if they have nothing else to do.

Whatever keeps them from it, the API's own child reads the upload instead, and so names any fault.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from fastapi.concurrency import run_in_threadpool

from labelfront_api.work import SMALL_BYTES, RequestWork
from labelfront_service import datasets, trash
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.records import Caller
from labelfront_service.tables import new_id

LEAST_BYTES = 8 * 2**20  # less is one segment, unless it is compressed
_UNCLAIMED_SECONDS = 2
_LONGEST_SECONDS = 60
_POLL_SECONDS = 0.05


async def store(
    work: RequestWork, service: Service, caller: Caller, new: datasets.NewDataset
) -> Row:
    """Leave a dataset for a runner to read. What it is read `like` has all of another's labels."""
    if new.options.like:
        return await in_child(work, service, caller, new)
    return await run_in_threadpool(datasets.create, service, caller, new)


async def in_child(
    work: RequestWork, service: Service, caller: Caller, new: datasets.NewDataset
) -> Row:
    small = not new.file or new.file.stat().st_size <= SMALL_BYTES
    try:
        return await work.run(datasets.create, caller, new, small=small)
    except BaseException:  # a child that was killed has not tidied up
        await run_in_threadpool(trash.free_now, service, [new.id])
        raise


async def read_by_workers(
    work: RequestWork, service: Service, caller: Caller, new: datasets.NewDataset
) -> Row | None:
    """The dataset, or else None, with nothing left of it."""
    if not await run_in_threadpool(datasets.workers_are_idle, service):
        return None
    new = replace(new, id=new_id("ds"), by_runner=True)
    row = await store(work, service, caller, new)
    if row.id != new.id:  # the request repeats an earlier one
        return row
    ready = None
    try:
        ready = await work.unless_left(_ready(service, row))
    finally:
        if ready is None:
            with suppress(NotFound, Conflict):
                await run_in_threadpool(datasets.delete, service, caller.project, row.id)
    return ready


async def _ready(service: Service, row: Row) -> Row | None:
    began = held = time.monotonic()
    while (now := time.monotonic()) < min(held + _UNCLAIMED_SECONDS, began + _LONGEST_SECONDS):
        await asyncio.sleep(_POLL_SECONDS)
        row, is_held = await run_in_threadpool(datasets.progress, service, row.project, row.id)
        if row.state != "reading":
            return row if row.state == "ready" else None
        held = now if is_held else held
    return None
