"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request
from fastapi import Path as InPath

from labelfront_service import records
from labelfront_service.context import Service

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
