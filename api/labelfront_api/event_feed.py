"""Jobs' events for all open streams, from one poll of the database."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from labelfront_service import events
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Unavailable

POLL_SECONDS = 0.2
PING_SECONDS = 15  # proxies close a silent connection

News = dict[str, tuple[list[Row], bool]]


class EventStream(StreamingResponse):
    """FastAPI's own logs a traceback when its client leaves in the middle of the events."""

    media_type = "text/event-stream"


class EventFeed:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._wanted: dict[str, int] = {}  # each job's earliest number that a stream has reached
        self._poll: asyncio.Task[News] | None = None

    async def stream(self, job: str, number: int) -> AsyncIterator[str]:
        """Server-sent events after `number`, to the job's end."""
        news, spoke = await self._read({job: number}), time.monotonic()
        while True:
            new, more = news[job]
            if new := [event for event in new if event.number > number]:
                number, spoke = new[-1].number, time.monotonic()
                yield "".join(map(_formatted, new))
            elif time.monotonic() - spoke > PING_SECONDS:
                spoke = time.monotonic()
                yield ": ping\n\n"
            if not more:
                return
            behind = len(new) == events.EVENTS_AT_ONCE
            news = await (self._read({job: number}) if behind else self._next(job, number))

    async def _next(self, job: str, number: int) -> News:
        self._wanted[job] = min(number, self._wanted.get(job, number))
        self._poll = self._poll or asyncio.create_task(self._read_soon())
        return await asyncio.shield(self._poll)

    async def _read_soon(self) -> News:
        await asyncio.sleep(POLL_SECONDS)
        wanted, self._wanted, self._poll = self._wanted, {}, None
        return await self._read(wanted)

    async def _read(self, wanted: dict[str, int]) -> News:
        try:
            return await run_in_threadpool(events.since, self._service, wanted)
        except Unavailable:
            return {job: ([], True) for job in wanted}


def _formatted(event: Row) -> str:
    return f"event: {event.kind}\ndata: {json.dumps(event.data)}\nid: {event.number}\n\n"
