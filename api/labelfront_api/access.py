"""Who may come in: tokens, browser sessions, and the checks that keep other sites' pages out."""

import hashlib
import hmac
import ipaddress
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from labelfront_api.problems import Refusal, respond
from labelfront_service.settings import DEFAULT_PROJECT, Token

SIGN_IN_PATH = "/sign-in"
HEALTH_PATHS = ("/healthz", "/readyz")
SESSION_COOKIE = "labelfront_session"
SESSION_SECONDS = 12 * 3600


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_with_secret(tokens: list[Token], secret: str) -> Token | None:
    return _match(tokens, secret, lambda token: token.secret.get_secret_value())


def open_session(token: Token) -> str:
    """A cookie that any API process can check. It expires, and dies with its token."""
    return _session(token, str(int(time.time()) + SESSION_SECONDS))


class Gate:
    """Refuses a stranger before the body is read, and puts `project` in the request's state."""

    def __init__(self, app: ASGIApp, tokens: list[Token]) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            try:
                request.state.project = self._project(request)
            except Refusal as refusal:
                app = respond(refusal)
                if refusal.status_code == 401 and _wants_a_page(request):
                    app = RedirectResponse(SIGN_IN_PATH, 303)
        await app(scope, receive, send)

    def _project(self, request: Request) -> str | None:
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
            token = self._token_of_session(request.cookies.get(SESSION_COOKIE, ""))
        if token is None and request.scope["path"] != SIGN_IN_PATH:
            message = "Send a valid token as `Authorization: Bearer …`."
            raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        return token.project if token else None

    def _token_of_session(self, cookie: str) -> Token | None:
        expiry = cookie.partition(".")[0]
        token = _match(self._tokens, cookie, lambda token: _session(token, expiry))
        return token if token and int(expiry) > time.time() else None


def _session(token: Token, expiry: str) -> str:
    key = token.secret.get_secret_value().encode()
    return f"{expiry}.{hmac.digest(key, f'session {expiry}'.encode(), 'sha256').hex()}"


def _match(tokens: list[Token], given: str, expected: Callable[[Token], str]) -> Token | None:
    """Digests of equal length are compared, all of them, so the time taken tells nothing."""

    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode(errors="replace")).digest()

    matches = [t for t in tokens if hmac.compare_digest(digest(given), digest(expected(t)))]
    return matches[0] if matches else None


def _check_host(request: Request) -> None:
    """A page can point a name of its own at 127.0.0.1, but cannot choose the Host header."""
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        message = "Without a token, the service answers only as localhost or a loopback address."
        raise Refusal(400, "foreign_host", message)


def _check_origin(request: Request) -> None:
    origin, host = request.headers.get("origin"), request.headers.get("host")
    if origin not in (None, f"http://{host}", f"https://{host}"):
        raise Refusal(403, "foreign_origin", "Pages of other sites cannot use this service.")


def _wants_a_page(request: Request) -> bool:
    api = request.scope["path"].startswith("/v1/")
    return request.method == "GET" and not api and "text/html" in request.headers.get("accept", "")
