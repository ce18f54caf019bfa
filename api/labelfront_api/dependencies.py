"""What routes are handed."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool

from labelfront_service import deletions, records
from labelfront_service.context import Service

_PRINTABLE = r"^[^\x00-\x1f]*$"

Id = Annotated[str, InPath(max_length=200, pattern=_PRINTABLE)]
Index = Annotated[int, InPath(ge=0, lt=2**31)]
Filter = Annotated[str | None, Query(max_length=1000, pattern=_PRINTABLE)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


async def reporting_deletions(request: Request) -> AsyncIterator[None]:
    """Around a route: a failure that a deletion caused becomes a 404 or a 409."""
    deletions.begin_request()
    try:
        yield
    except Exception as error:
        await run_in_threadpool(deletions.raise_if_deleted, request.app.state.service, error)
        raise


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
