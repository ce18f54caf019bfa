"""Requests that outlast a restart of the service, and never take effect twice."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx
import tenacity

from labelfront.client.errors import ApiError, ClientError, Unreachable
from labelfront_runtime.errors import InputError

T = TypeVar("T")

TEMPORARY = {429, 502, 503, 504}
FIRST_CONTACT_SECONDS = 2  # a service that has never answered is most likely a wrong URL
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}
_backoff = tenacity.wait_random_exponential(0.2, 5)


class Connection:
    def __init__(self, url: str, token: str, retry_seconds: float) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InputError("invalid_url", f"The service's URL is not valid: {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("invalid_url", "The service's URL must look like http://HOST:PORT.")
        if not (token.isascii() and token.isprintable()):
            raise InputError("invalid_token", "The token holds a character that no token has.")
        self.http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(600, connect=10),  # an upload is parsed before it is answered
            trust_env=address.host not in _LOOPBACK,  # no proxy sees what stays on this machine
        )
        self._where = f"{address.scheme}://{address.netloc.decode()}"
        self._retry_seconds = retry_seconds
        self._answered = False

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Every try of a POST carries the same Idempotency-Key."""
        headers = {"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {}
        return self._retrying(
            lambda: self._checked(self.http.request(method, path, headers=headers, **options))
        )

    def request(self, method: str, path: str, **options: Any) -> Any:
        """The JSON answer."""
        response = self.send(method, path, **options)
        try:
            return None if response.status_code == 204 else response.json()
        except ValueError:
            raise Unreachable("unreachable", f"{self._where} is no Labelfront service.") from None

    def download(self, path: str, target: Path, *, size: int, sha256: str) -> None:
        """Resumes where a connection broke. `target` is only ever whole and verified."""
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
        try:
            partial.touch()
            self._retrying(lambda: self._append(path, partial, size))
            with partial.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                    message = f"{target.name} arrived damaged: its SHA-256 is not the listed one."
                    raise ClientError("checksum_mismatch", message)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _append(self, path: str, partial: Path, size: int) -> None:
        held = partial.stat().st_size
        if held >= size:
            return
        headers = {"Range": f"bytes={held}-"} if held else {}
        with self.http.stream("GET", path, headers=headers) as response:
            resumed = self._checked(response).status_code == 206
            with partial.open("ab" if resumed else "wb") as file:
                file.writelines(response.iter_bytes())

    def _checked(self, response: httpx.Response) -> httpx.Response:
        self._answered = True
        if not response.is_success:
            response.read()
            response.raise_for_status()
        return response

    def _retrying(self, attempt: Callable[[], T]) -> T:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_temporary),
            wait=_pause,
            stop=self._out_of_time,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response) from None
        except httpx.RequestError as error:
            message = f"No service answers at {self._where}: {error or type(error).__name__}"
            raise Unreachable("unreachable", message) from error

    def _out_of_time(self, state: tenacity.RetryCallState) -> bool:
        limit = self._retry_seconds
        if not self._answered:
            limit = min(limit, FIRST_CONTACT_SECONDS)
        # Idle time only: a long upload that breaks near its end still gets its retries.
        return state.idle_for + state.upcoming_sleep > limit

    def _refusal(self, response: httpx.Response) -> ApiError:
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            problem = response.json()
            readings = problem.get("readings", ())
            return ApiError(problem["code"], problem["detail"], response.status_code, readings)
        message = f"{self._where} answered {response.status_code} {response.reason_phrase}."
        return ApiError("unexpected_answer", message, response.status_code)


def _is_temporary(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in TEMPORARY
    return isinstance(error, httpx.TransportError)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = ""
    if isinstance(error, httpx.HTTPStatusError):
        asked = error.response.headers.get("Retry-After", "")
    return _backoff(state) + (int(asked) if asked.isdecimal() else 0)
