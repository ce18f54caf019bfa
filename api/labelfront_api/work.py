"""A request's work in a child process, and the files that the two share."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from labelfront_api.processes.fork_server import fork_server
from labelfront_api.processes.pool import ProcessPool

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
        project = self._request.state.project
        work = self.pool.run(project, (function, arguments), small=small, job=job)
        tasks = asyncio.ensure_future(work), asyncio.ensure_future(self._disconnect())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if tasks[0].cancelled():
            raise ClientDisconnect
        result: T = tasks[0].result()
        return result

    async def run_to_end(self, function: Callable[..., T], *arguments: Any, job: str) -> T:
        """For making a job, which a client that was cut off finds by its Idempotency-Key."""
        project = self._request.state.project
        result: T = await self.pool.run(project, (function, arguments), small=False, job=job)
        return result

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
