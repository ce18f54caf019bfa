"""A request's work in a child process, and the files that the two share."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from labelfront_api.processes.fork_server import fork_server
from labelfront_api.processes.pool import WATCH_SECONDS, ProcessPool
from labelfront_service.context import Service
from labelfront_service.errors import Unavailable

T = TypeVar("T")

SMALL_BYTES = 2**20  # what is no larger stays in memory, and starts in the quick lane


class RequestWork:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.pool: ProcessPool = request.app.state.processes
        self.files: list[Path] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for file in filter(Path.exists, self.files):
            await run_in_threadpool(file.unlink)

    async def run(
        self, function: Callable[..., T], *arguments: Any, small: bool, job: str | None = None
    ) -> T:
        """`function(service, *arguments)`, stopped if the client leaves. Read the body first."""
        project = self._request.state.project
        work = self.pool.run(project, (function, arguments), small=small, job=job)
        result: T = await self.unless_left(work)
        return result

    async def answer(
        self, function: Callable[..., BaseModel], *arguments: Any, small: bool = True
    ) -> Response:
        """As `run`, for a resource that may be large. This process never holds all of it."""
        out = self.new_file()
        return json_response(await self.run(_as_json, out, function, *arguments, small=small), out)

    async def run_to_end(self, function: Callable[..., T], *arguments: Any, job: str) -> T:
        """For making a job, which a client that was cut off finds by its Idempotency-Key."""
        project = self._request.state.project
        work = self.pool.run(project, (function, arguments), small=False, job=job)
        result: T = await self._unless(work)
        return result

    async def unless_left(self, waiting: Awaitable[T]) -> T:
        """Its result, unless the client leaves first. Read the body first."""
        return await self._unless(waiting, self._disconnect)

    async def _unless(self, work: Awaitable[T], *stops: Callable[[], Awaitable[Any]]) -> T:
        """Watching for the stops costs more than most work does, so it begins after a moment."""
        closing = self._request.app.state.closing
        watchers: list[asyncio.Task[None]] = []

        async def watch(stop: Callable[[], Awaitable[Any]]) -> None:
            await stop()
            if not deadline.expired():
                deadline.reschedule(0)

        def begin_watching() -> None:
            watchers.extend(asyncio.create_task(watch(stop)) for stop in (closing.wait, *stops))

        timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, begin_watching)
        try:
            async with asyncio.timeout(None) as deadline:
                return await work
        except TimeoutError:
            if not deadline.expired():
                raise
            if closing.is_set():
                raise Unavailable("shutting_down", "The service is shutting down.") from None
            raise ClientDisconnect from None
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    def new_file(self) -> Path:
        """A name. The file is removed when the request ends."""
        self.files.append(fork_server.scratch() / secrets.token_hex(8))
        return self.files[-1]

    async def saved(self, upload: UploadFile) -> Path:
        def save(target: Path) -> Path:
            with upload.file, target.open("wb") as file:  # closing frees the spooled copy
                shutil.copyfileobj(upload.file, file, 2**20)
            return target

        return await run_in_threadpool(save, self.new_file())

    async def body(self) -> bytes | Path:
        """The request's body, in a file if it is large."""
        held, chunks = bytearray(), self._request.stream()
        async for chunk in chunks:
            held += chunk
            if len(held) > SMALL_BYTES:
                break
        else:
            return bytes(held)
        with (path := self.new_file()).open("wb") as file:
            file.write(held)
            async for chunk in chunks:
                await run_in_threadpool(file.write, chunk)
        return path

    async def _disconnect(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass


def json_response(content: bytes | None, out: Path) -> Response:
    """Of the JSON that a child has returned, or else has left in the file `out`."""
    if content is not None:
        return Response(content, media_type="application/json")
    file = out.open("rb")  # now, since its name may be removed before the response is sent

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, SMALL_BYTES), b"")

    headers = {"Content-Length": str(out.stat().st_size)}
    return StreamingResponse(chunks(), headers=headers, media_type="application/json")


def _as_json(
    service: Service, out: Path, function: Callable[..., BaseModel], *arguments: Any
) -> bytes | None:
    content = to_json(function(service, *arguments))
    if len(content) > SMALL_BYTES:
        with suppress(OSError):  # On a full disk it is returned after all.
            out.write_bytes(content)
            return None
    return content


async def _work(request: Request) -> AsyncIterator[RequestWork]:
    async with RequestWork(request) as work:
        yield work


Work = Annotated[RequestWork, Depends(_work)]
