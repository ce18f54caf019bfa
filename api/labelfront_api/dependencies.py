"""What routes are handed."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import anyio.to_thread
from fastapi import Depends, Header, Query, Request
from fastapi import Path as InPath
from starlette.datastructures import UploadFile

from labelfront_service import records
from labelfront_service.context import Service

T = TypeVar("T")

_PRINTABLE = r"^[^\x00-\x1f]*$"

Id = Annotated[str, InPath(max_length=200, pattern=_PRINTABLE)]
Index = Annotated[int, InPath(ge=0, lt=2**31)]
Filter = Annotated[str | None, Query(max_length=1000, pattern=_PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _project(request: Request) -> str:
    return str(request.state.project)


async def _caller(
    request: Request,
    idempotency_key: Annotated[
        str | None,
        Header(
            max_length=255, description="Repeating a request with its key returns the original."
        ),
    ] = None,
) -> records.Caller:
    return records.Caller(request.state.project, idempotency_key or None)


Backend = Annotated[Service, Depends(_service)]
Project = Annotated[str, Depends(_project)]
Caller = Annotated[records.Caller, Depends(_caller)]


async def heavy(request: Request, work: Callable[[], T]) -> T:
    """Run parsing or scoring in one of a few threads, which leaves the others to polling."""
    return await anyio.to_thread.run_sync(work, limiter=request.app.state.heavy_work)


def saved(upload: UploadFile, target: Path) -> Path:
    with target.open("wb") as file:
        shutil.copyfileobj(upload.file, file, 2**20)
    upload.file.close()  # frees the spooled copy
    return target
