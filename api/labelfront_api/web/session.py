"""Signing in with a token, and out again."""

import base64
import hashlib
import re
from typing import Annotated

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from labelfront_api import access
from labelfront_api.dependencies import Backend
from labelfront_api.web.assets import style
from labelfront_api.web.pages import LOCKED, page_router, render
from labelfront_service import sessions

router = page_router()

Next = Annotated[str, Query(max_length=8000)]


class SignIn(BaseModel, extra="forbid"):
    token: str = ""


@router.get(access.SIGN_IN_PATH)
def show_sign_in(request: Request, service: Backend, next: Next = "/") -> Response:
    if not service.settings.all_tokens:
        return RedirectResponse(_local_path(next), 303)
    return _form(request, refused=False)


@router.post(access.SIGN_IN_PATH)
def sign_in(
    request: Request, service: Backend, form: Annotated[SignIn, Form()], next: Next = "/"
) -> Response:
    found = access.token_with_secret(service.settings.all_tokens, form.token.strip())
    if found is None:
        return _form(request, refused=True)
    sessions.end(service, request.cookies.get(access.SESSION_COOKIE, ""))  # which this replaces
    response = RedirectResponse(_local_path(next), 303)
    response.set_cookie(
        access.SESSION_COOKIE,
        sessions.begin(found),
        max_age=sessions.SECONDS,
        httponly=True,
        samesite="lax",
        # Behind a proxy that ends TLS, only the browser's Origin tells of it.
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
    )
    return response


@router.post(access.SIGN_OUT_PATH)
def sign_out(request: Request, service: Backend) -> Response:
    sessions.end(service, request.cookies.get(access.SESSION_COOKIE, ""))
    response = RedirectResponse(f".{access.SIGN_IN_PATH}", 303)
    response.delete_cookie(access.SESSION_COOKIE, httponly=True)
    return response


def _local_path(path: str) -> str:
    """A relative address, which leads to no other site and to nothing above this service."""
    return f".{path}" if re.fullmatch(r"(/[\w-]+)+(\?[!-~]*)?", path, re.ASCII) else "./"


def _form(request: Request, *, refused: bool) -> Response:
    """A stranger can fetch nothing else, so the page holds its style."""
    status = 403 if refused else 200
    response = render(request, "sign-in.html", status, refused=refused, style=style())
    digest = base64.b64encode(hashlib.sha256(style().encode()).digest()).decode()
    response.headers["Content-Security-Policy"] = f"{LOCKED}; style-src 'sha256-{digest}'"
    return response
