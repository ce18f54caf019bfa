"""A request's work in a child process, and the files that the two share."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from labelfront_api.processes.fork_server import fork_server
from labelfront_api.processes.pool import ProcessPool
from labelfront_service.errors import Unavailable

T = TypeVar("T")

SMALL_BYTES = 2**20  # what is no larger stays in memory, and starts in the quick lane


class RequestWork:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.pool: ProcessPool = request.app.state.processes
        self.files: list[Path] = []

    async def run(
        self, function: Callable[..., T], *arguments: Any, small: bool, job: str | None = None
    ) -> T:
        """`function(service, *arguments)`, stopped if the client leaves. Read the body first."""
        result: T = await self._run((function, arguments), small, job, self._disconnect())
        return result

    async def run_to_end(self, function: Callable[..., T], *arguments: Any, job: str) -> T:
        """For making a job, which a client that was cut off finds by its Idempotency-Key."""
        result: T = await self._run((function, arguments), False, job)
        return result

    async def _run(self, call: Any, small: bool, job: str | None, *stops: Awaitable[None]) -> Any:
        work = self.pool.run(self._request.state.project, call, small=small, job=job)
        return await self._unless(work, *stops)

    async def unless_left(self, waiting: Awaitable[T]) -> T:
        """Its result, unless the client leaves first. Read the body first."""
        result: T = await self._unless(waiting, self._disconnect())
        return result

    async def _unless(self, work: Awaitable[Any], *stops: Awaitable[None]) -> Any:
        closing = self._request.app.state.closing
        tasks = [asyncio.ensure_future(each) for each in (work, closing.wait(), *stops)]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if not tasks[0].cancelled():
            return tasks[0].result()
        if closing.is_set():
            raise Unavailable("shutting_down", "The service is shutting down.")
        raise ClientDisconnect

    def new_file(self) -> Path:
        """A name. The file is removed once the response has been sent."""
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


async def _work(request: Request) -> AsyncIterator[RequestWork]:
    work = RequestWork(request)
    try:
        yield work
    finally:
        for file in filter(Path.exists, work.files):
            await run_in_threadpool(file.unlink)


Work = Annotated[RequestWork, Depends(_work)]
