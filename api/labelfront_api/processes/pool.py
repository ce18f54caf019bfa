"""Runs a request's work in a child, which is killed if it grows too large or is no longer wanted.

Work waits in one of two lanes. The quick one is for what looks small, and work that proves
otherwise moves to the slow one. No project can fill a lane.
"""

import asyncio
import pickle
import secrets
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import psutil

from labelfront_api.processes.child import LENGTH_BYTES, Usage, framed
from labelfront_api.processes.fork_server import fork_server
from labelfront_runtime.errors import LimitError
from labelfront_service.errors import ServiceError
from labelfront_service.settings import Settings

LANE_SLOTS, PROJECT_SLOTS = 3, 2
QUICK_CPU_SECONDS = 2.0
WATCH_SECONDS = 0.02


class _Lane:
    def __init__(self) -> None:
        self._all = asyncio.Semaphore(LANE_SLOTS)
        self._by_project = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(PROJECT_SLOTS)
        )

    def has_room(self, project: str) -> bool:
        return not (self._by_project[project].locked() or self._all.locked())

    @asynccontextmanager
    async def slot(self, project: str) -> AsyncIterator[None]:
        async with self._by_project[project], self._all:
            yield


class _Child:
    def __init__(self, settings: Settings) -> None:
        self.jobs: set[str] = set()  # whose models it may hold
        self.reusable = True
        self._settings = settings
        self._scratch = fork_server.scratch() / secrets.token_hex(8)
        self._process: psutil.Process | None = None
        self._is_working = False
        self._reply: Any = None
        self._reported = Usage(0, 0)  # with its last reply

    async def start(self) -> None:
        self._reader, self._writer = await asyncio.open_unix_connection(sock=fork_server.fork())
        try:
            self._process = psutil.Process(int.from_bytes(await self._read(LENGTH_BYTES)))
        except BaseException:
            self._writer.close()
            raise
        self._writer.write(framed((self._settings, self._scratch)))

    def send(self, call: bytes) -> None:
        self._writer.write(call)
        self._is_working = True

    async def finished(self, cpu_seconds: float = float("inf")) -> bool:
        """Wait for the reply, or until the call has used this much time."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(WATCH_SECONDS):
                    length = await self._read(LENGTH_BYTES)  # takes all of them or none
                break
            cpu, memory = self._usage()
            if memory > self._settings.max_request_memory_bytes:
                raise self._out_of_memory()
            if cpu - self._reported.cpu_seconds > cpu_seconds:
                return False
        self._reply, self._reported = pickle.loads(await self._read(int.from_bytes(length)))
        self._is_working = False
        return True

    def result(self) -> Any:
        (result, error, cause), self._reply = self._reply, None
        if isinstance(error, MemoryError):
            raise self._out_of_memory()
        if error is not None:
            raise error from (Exception(cause) if cause else None)
        return result

    def is_spare(self) -> bool:
        """Whether it is idle and alive, and has given back the memory that its last call took."""
        if not self.reusable or self._is_working or self._reader.at_eof():
            return False
        most = self._settings.max_request_memory_bytes / 2
        return self._reported.peak_bytes < most or self._usage()[1] < most

    async def kill(self) -> None:
        """Once this returns, it writes nothing more."""
        if self._process:
            with suppress(psutil.Error):
                self._process.kill()
        with suppress(ConnectionError):
            await self._reader.read()  # its end of the connection closes as it dies
        self._writer.close()
        await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    async def _read(self, count: int) -> bytes:
        try:
            return await self._reader.readexactly(count)
        except (asyncio.IncompleteReadError, ConnectionError):
            message = "The process that worked on this request died. It may have lacked memory."
            raise ServiceError("request_crashed", message) from None

    def _usage(self) -> tuple[float, int]:
        """CPU seconds, and bytes of memory less mapped files, which the system can drop."""
        with suppress(psutil.Error):
            assert self._process
            times, memory = self._process.cpu_times(), self._process.memory_info()
            return times.user + times.system, memory.rss - getattr(memory, "shared", 0)
        return 0, 0

    def _out_of_memory(self) -> LimitError:
        return LimitError(
            "too_much_memory",
            f"This takes more than the {self._settings.max_request_memory_bytes:,} bytes of memory "
            "that one request may use (LABELFRONT_MAX_REQUEST_MEMORY_BYTES).",
        )


class ProcessPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._quick, self._slow = _Lane(), _Lane()
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()

    async def run(self, project: str, call: Any, *, small: bool, job: str | None) -> Any:
        """`call` is a function and its arguments after the service. A small one may run twice.

        `job` is the one whose model it may load.
        """
        message, child = framed(call), None
        async with AsyncExitStack() as working:
            if small:
                async with self._quick.slot(project), AsyncExitStack() as attempt:
                    child = await attempt.enter_async_context(self._calling(message, job))
                    if await child.finished(QUICK_CPU_SECONDS):
                        return child.result()
                    if self._slow.has_room(project):
                        await working.enter_async_context(self._slow.slot(project))
                        working.push_async_exit(attempt.pop_all())
                    else:
                        child = None
            if child is None:
                await working.enter_async_context(self._slow.slot(project))
                child = await working.enter_async_context(self._calling(message, job))
            await child.finished()
            return child.result()

    async def release(self, job: str | None = None) -> None:
        """End the children that hold this job's model, which frees its disk space; or all."""
        for child in [*self._busy, *self._idle]:
            child.reusable &= job is not None and job not in child.jobs
        ended = [child for child in self._idle if not child.reusable]
        self._idle = [child for child in self._idle if child.reusable]
        await asyncio.gather(*(child.kill() for child in ended))

    @asynccontextmanager
    async def _calling(self, message: bytes, job: str | None) -> AsyncIterator[_Child]:
        child = await self._take(job)
        child.jobs.update([job] if job else [])
        self._busy.add(child)
        try:
            child.send(message)
            yield child
        finally:
            self._busy.remove(child)
            if child.is_spare():
                self._idle.append(child)
            else:
                await child.kill()

    async def _take(self, job: str | None) -> _Child:
        """One that has the job's model, or else one that others need least."""
        while self._idle:
            child = max(reversed(self._idle), key=lambda each: (job in each.jobs, not each.jobs))
            self._idle.remove(child)
            if child.is_spare():
                return child
            await child.kill()
        child = _Child(self._settings)
        await child.start()
        return child
