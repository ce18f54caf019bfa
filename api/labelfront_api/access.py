"""Who may come in: tokens, browser sessions, and the checks that keep other sites' pages out."""

import hashlib
import hmac
import ipaddress
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from labelfront_api.addresses import root_of
from labelfront_api.problems import Refusal, refusal_of, respond
from labelfront_service import sessions
from labelfront_service.context import Service
from labelfront_service.errors import ServiceError
from labelfront_service.settings import DEFAULT_PROJECT, Token

SIGN_IN_PATH = "/sign-in"
SIGN_OUT_PATH = "/sign-out"
HEALTH_PATHS = ("/healthz", "/readyz")
SESSION_COOKIE = "labelfront_session"
PROJECT_HEADER = "Labelfront-Project"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_with_secret(tokens: list[Token], secret: str) -> Token | None:
    """Digests of equal length are compared, all of them, so the time taken tells nothing."""

    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode(errors="replace")).digest()

    given = digest(secret)
    matches = [t for t in tokens if hmac.compare_digest(given, digest(t.secret.get_secret_value()))]
    return matches[0] if matches else None


class Gate:
    """Refuses a stranger before the body is read, and puts `project` in the request's state."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._tokens = service.settings.all_tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            try:
                request.state.project = await self._project(request)
            except (Refusal, ServiceError) as error:
                app = respond(refusal := refusal_of(error))
                if refusal.status_code == 401 and _wants_a_page(request):
                    app = RedirectResponse(
                        root_of(request) + SIGN_IN_PATH + _way_back(request), 303
                    )
        await app(scope, receive, send)

    async def _project(self, request: Request) -> str | None:
        if not self._tokens:
            _check_host(request)
            _check_origin(request)
            return DEFAULT_PROJECT
        if request.scope["path"] in HEALTH_PATHS:
            return None
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = token_with_secret(self._tokens, secret.strip())
        else:
            _check_origin(request)  # a browser sends the cookie whoever asks it to
            cookie = request.cookies.get(SESSION_COOKIE, "")
            token = await run_in_threadpool(sessions.token_of, self._service, cookie)
        if token is None and request.scope["path"] not in (SIGN_IN_PATH, SIGN_OUT_PATH):
            message = "Send a valid token as `Authorization: Bearer …`."
            raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        if token is not None:
            _check_project(request, token.project)
        return token.project if token else None


def _check_project(request: Request, project: str) -> None:
    """A page says which project it shows, since all tabs of a browser share one session."""
    shown = unquote(request.headers.get(PROJECT_HEADER, "")) or project
    if shown != project:
        message = (
            f"This page shows the project {shown!r}, and another tab has since signed in to "
            f"{project!r}. Nothing was changed. Reload the page, or sign in again."
        )
        raise Refusal(409, "other_project", message)


def _way_back(request: Request) -> str:
    page = quote(request.scope["path"])
    if request.url.query:
        page += "?" + request.url.query
    return "" if page == "/" else "?" + urlencode({"next": page})


def _check_host(request: Request) -> None:
    """A page can point a name of its own at 127.0.0.1, but cannot choose the Host header."""
    if not is_loopback(_split(f"//{request.headers.get('host', '')}").hostname or ""):
        message = "Without a token, the service answers only as localhost or a loopback address."
        raise Refusal(400, "foreign_host", message)


def _check_origin(request: Request) -> None:
    origin, host = request.headers.get("origin"), request.headers.get("host", "")
    if origin in (None, f"http://{host}", f"https://{host}"):
        return
    # A proxy may have changed Host. Over TLS, the browser itself says whose page is asking.
    if site := request.headers.get("sec-fetch-site"):
        same_origin = site == "same-origin"
    else:
        # Host has lost its port. A page on another port of this host is sent our cookie anyway.
        name = _split(origin or "").hostname or ""
        same_origin = bool(name) and name == host.strip("[]").lower() and not is_loopback(name)
    if not same_origin:
        raise Refusal(403, "foreign_origin", "Pages of other sites cannot use this service.")


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def _wants_a_page(request: Request) -> bool:
    api = request.scope["path"].startswith("/v1/")
    return request.method == "GET" and not api and "text/html" in request.headers.get("accept", "")
