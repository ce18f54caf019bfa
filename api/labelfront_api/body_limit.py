"""Stops a request's body at its limit. Starlette's own limit cannot answer with a problem."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labelfront_api.problems import Refusal
from labelfront_service.settings import Settings

# The API parses all JSON but a prediction's itself, at a cost for each value and not each byte.
MOST_JSON_VALUES = 1_000_000


class BodyLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received, values = Headers(scope=scope), 0, 0
        takes_files = scope["path"].endswith(("/datasets", "/predict"))
        upload = takes_files and headers.get("content-type", "").startswith("multipart/form-data")
        limit = self._settings.max_upload_bytes if upload else self._settings.max_json_bytes

        def check(size: int) -> None:
            if size > limit:
                advice = " Give larger data by `url`." if upload else ""
                message = f"The request is larger than the limit of {limit:,} bytes.{advice}"
                raise Refusal(413, "request_too_large", message)

        async def counted() -> Message:
            nonlocal received, values
            check(int(headers.get("content-length", 0)))
            message = await receive()
            received += len(body := message.get("body", b""))
            check(received)
            values += 0 if takes_files else sum(map(body.count, b",[{"))
            if values > MOST_JSON_VALUES:
                detail = f"The request holds more than {MOST_JSON_VALUES:,} values."
                raise Refusal(413, "request_too_large", detail)
            return message

        return await self._app(scope, counted, send)
