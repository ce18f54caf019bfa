"""Refuses whatever a request holds that its route would not read."""

from collections.abc import Collection, Iterable
from typing import get_origin

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_service.repeats import check_keys, check_once

_EMPTY_BODIES = (b"", b"{}", b"null")  # some clients cannot post nothing


async def refuse_unread(request: Request) -> None:
    """A dependency of every route. Fields that a body's model lacks are that model's to refuse."""
    route: APIRoute = request.scope["route"]
    if request.query_params:
        # The fields of a model of the query are of no particular kind.
        elsewhere = params.Path | params.Header | params.Cookie
        declared = get_flat_params(route.dependant)
        fields = [field for field in declared if not isinstance(field.field_info, elsewhere)]
        lists = {f.alias for f in fields if get_origin(f.field_info.annotation) is list}
        given = [name for name, _ in request.query_params.multi_items()]
        check_known(given, [field.alias for field in fields], "query parameter")
        check_once([name for name in given if name not in lists], "query parameter")
    if route.body_field is None:
        if "requestBody" not in (route.openapi_extra or {}):
            await _refuse_body(request)
    elif isinstance(route.body_field.field_info, params.Form):
        check_once([name for name, _ in (await request.form()).multi_items()], "form field")
    else:
        check_keys(await request.body())


def check_known(names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            takes = f"It takes {listed(sorted(known))}." if known else "It takes none."
            raise InputError("invalid_request", f"This route has no {kind} {shown(name)}. {takes}")


async def _refuse_body(request: Request) -> None:
    body = b""
    async for chunk in request.stream():
        if len(body := (body + chunk).strip()) > 4:
            break
    if body not in _EMPTY_BODIES:
        raise InputError("invalid_request", "This route takes no body.")
