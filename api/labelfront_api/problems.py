"""Every error as an RFC 9457 problem document with a stable code."""

import errno
import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from labelfront.checksums import Damaged
from labelfront_runtime.errors import CodedError, InputError, LimitError, PossibleReading
from labelfront_service import errors

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_STATUS = {
    InputError: 422,
    LimitError: 413,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.FileMissing: 410,
    Damaged: 410,
    errors.QueueFull: 429,
    errors.Unavailable: 503,
    errors.DiskFull: 507,
}
_MEANING = {
    400: "The request is malformed, or its Host is foreign.",
    401: "A valid token is needed.",
    403: "The request comes from another site's page.",
    404: "There is no such thing in this project.",
    409: "Its state does not allow this, or the Idempotency-Key was used for another request.",
    410: "A stored file that this needs is missing or damaged.",
    413: "The input is past a stated limit.",
    416: "The range lies outside the artifact.",
    422: "The input cannot be used. `detail` names the cause.",
    429: "The queue is full. See Retry-After.",
    503: "The database, the storage or every runner is away. See Retry-After.",
    507: "The disk is full.",
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs can match on it.")
    detail: str
    readings: list[PossibleReading] = Field(
        [], exclude_if=lambda readings: not readings, description="Only for an ambiguous file."
    )


class Refusal(HTTPException):
    """A problem that arises in HTTP itself."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        headers: Mapping[str, str] | None = None,
        readings: Sequence[PossibleReading] = (),
    ) -> None:
        super().__init__(status, detail, headers)
        self.code = code
        self.readings = list(readings)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """These problems, as a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANING[status], "content": content} for status in statuses}


def explain(failures: Sequence[Any], within: str = "") -> str:
    """Pydantic's errors in one line, without the input, which may be long."""

    def path_of(failure: Any) -> str:
        steps = [str(step) for step in failure["loc"] if step != "body"]
        return ".".join(filter(None, [within, *steps])) or "body"

    said = ((path_of(each), each["msg"].removeprefix("Value error, ")) for each in failures[:5])
    return "; ".join(map(": ".join, said))


def refusal_of(error: Exception) -> Refusal:
    if isinstance(error, HTTPException) and isinstance(error.__cause__, OSError):
        error = error.__cause__  # while the upload was being spooled
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        error = errors.DiskFull("the service's temporary files")
    match error:
        case Refusal():
            return error
        case HTTPException(status_code=status):
            return Refusal(status, HTTPStatus(status).name.lower(), error.detail, error.headers)
        case ClientDisconnect():  # nobody reads this
            return Refusal(400, "disconnected", "The client closed the connection.")
        case RequestValidationError():
            return Refusal(422, "invalid_request", explain(error.errors()))
        case CodedError():
            status = next((_STATUS[kind] for kind in type(error).mro() if kind in _STATUS), 500)
            if status >= 500 and error.__cause__:
                log.warning(error.message, extra={"cause": str(error.__cause__)})
            retry = {"Retry-After": "5"} if status in (429, 503) else None
            return Refusal(status, error.code, error.message, retry, error.readings)
    log.error("unexpected error", exc_info=error)
    return Refusal(500, "internal_error", "Something went wrong. The service's log has the cause.")


def respond(refusal: Refusal) -> Response:
    status = refusal.status_code
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=refusal.code,
        detail=refusal.detail,
        readings=refusal.readings,
    )
    return Response(json.dumps(problem.model_dump()), status, refusal.headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return respond(refusal_of(error))

    known = (HTTPException, RequestValidationError, ClientDisconnect, CodedError, OSError)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, handle)
