"""Listing and downloading a job's artifacts."""

import hashlib
import mimetypes
import re
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse

from labelfront.checksums import Damaged
from labelfront_api.dependencies import Backend, Filter, Id, Limit
from labelfront_api.problems import Refusal, documented
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.schemas import Artifact, Page
from labelfront_service import artifacts
from labelfront_service.storage import Storage

router = APIRouter(prefix="/jobs/{id}/artifacts", tags=["artifacts"], responses=documented(404))

_INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_BYTES: dict[str, Any] = {"content": {"*/*": {}}}


@router.get("")
async def list_artifacts(
    job: OwnJob, name: Filter = None, cursor: Filter = None, limit: Limit = 100
) -> Page[Artifact]:
    """By name. Empty until the job has succeeded. Artifacts never change."""
    every = sorted((Artifact(**each) for each in job.artifacts), key=lambda each: each.name)
    found = [each for each in every if name in (None, each.name) and each.name > (cursor or "")]
    return Page(items=found[:limit], next=found[limit - 1].name if len(found) > limit else None)


@router.get(
    "/{name}",
    response_class=Response,
    responses=documented(410, 416)
    | {
        200: _BYTES,
        206: _BYTES | {"description": "The range."},
        304: {"description": "Unchanged."},
    },
)
def download_artifact(
    service: Backend,
    job: OwnJob,
    name: Id,
    range: Annotated[str, Header()] = "",
    if_range: Annotated[str | None, Header()] = None,
    if_none_match: Annotated[str, Header()] = "",
) -> Response:
    """An artifact, or one range of it. Its ETag is its SHA-256."""
    artifact = artifacts.find(job, name)
    size, etag = artifact["size"], f'"{artifact["sha256"]}"'
    headers = {"ETag": etag, "Accept-Ranges": "bytes", "Cache-Control": "private"}
    if etag in if_none_match or if_none_match == "*":
        return Response(status_code=304, headers=headers)
    part = _requested(range, size) if if_range in (None, etag) else None
    start, end = part or (0, size)
    if part:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    disposition = "inline" if name.endswith(".html") else "attachment"
    headers |= {
        "Content-Length": str(end - start),
        "Content-Disposition": f'{disposition}; filename="{name}"',
        "Content-Security-Policy": _INERT,
        "X-Content-Type-Options": "nosniff",
    }
    chunks = _checked(service.storage, f"{job.folder}/{name}", artifact, start, end)
    first = next(chunks, b"")  # what is wrong by now is reported before the status has been sent
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return StreamingResponse(chain([first], chunks), 206 if part else 200, headers, media_type)


def _checked(
    storage: Storage, name: str, artifact: dict[str, Any], start: int, end: int
) -> Iterator[bytes]:
    """A changed file never comes whole: its last chunk is held back, which breaks the answer."""
    if storage.size(name) != artifact["size"]:
        raise Damaged(storage, name)
    digest, size = hashlib.sha256(), 0
    for chunk in storage.chunks(name, start, end):
        digest.update(chunk)
        size += len(chunk)
        if size == artifact["size"] and digest.hexdigest() != artifact["sha256"]:
            raise Damaged(storage, name)
        yield chunk


def _requested(header: str, size: int) -> tuple[int, int] | None:
    """The byte range asked for, or None unless it is one range. RFC 9110 lets us ignore others."""
    match = re.fullmatch(r"bytes=([0-9]{0,30})-([0-9]{0,30})", header.strip())
    if match is None or not any(match.groups()):
        return None
    first, last = match.groups()
    start = int(first) if first else max(0, size - int(last))
    end = min(int(last) + 1, size) if first and last else size
    if start >= end:
        headers = {"Content-Range": f"bytes */{size}"}
        raise Refusal(416, "bad_range", f"The artifact has {size:,} bytes.", headers)
    return start, end
