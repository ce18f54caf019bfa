"""What all pages share: templates, security headers, and errors that are pages too."""

import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import PackageLoader

from labelfront.reports.drift_words import findings, shift
from labelfront.reports.leading import MANY_LABELS
from labelfront.reports.report.rendering import environment
from labelfront_api.addresses import root_of
from labelfront_api.dependencies import reporting_deletions
from labelfront_api.problems import refusal_of
from labelfront_api.web.wording import FIELD_TITLES, worded
from labelfront_api.work import RequestWork
from labelfront_runtime.messages import listed
from labelfront_service import lineage
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.events import is_waiting
from labelfront_service.job_names import brief_in_words
from labelfront_service.tables import UNFINISHED

LOCKED = "default-src 'none'; img-src 'self' data:; form-action 'self'; base-uri 'none'"
LOCKED += "; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": f"{LOCKED}; script-src 'self'; style-src 'self'; connect-src 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.{1 if seconds < 10 else 0}f} s"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return "just now" if seconds < 120 else f"{duration(seconds)} ago"


def utc(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment))


def repeated(names: Iterable[str | None]) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


templates = environment(PackageLoader("labelfront_api.web"))
templates.filters |= {"duration": duration, "ago": ago, "utc": utc, "worded": worded}
templates.filters |= {"repeated": repeated, "brief_in_words": brief_in_words}
templates.filters |= {"listed": listed, "findings": findings, "shift": shift}
templates.globals |= {"UNFINISHED": UNFINISHED, "FIELD_TITLES": FIELD_TITLES, "now": time.time}
templates.globals |= {"MANY_LABELS": MANY_LABELS, "is_waiting": is_waiting}


def render(request: Request, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = _rendered(request.app.state.service, name, _frame(request), lambda _: values)
    return HTMLResponse(page, status, HEADERS)


async def render_in_child(
    request: Request, name: str, values_of: Callable[..., dict[str, Any]], job: Row, *more: Any
) -> HTMLResponse:
    """For a page of a job's rows, results or model. It shows `values_of(service, job, *more)`."""
    arguments = name, _frame(request), values_of, job, *more
    page = await RequestWork(request).run(_rendered, *arguments, small=True, job=job.id)
    return HTMLResponse(page, headers=HEADERS)


def _rendered(
    service: Service,
    name: str,
    frame: dict[str, Any],
    values_of: Callable[..., dict[str, Any]],
    *arguments: Any,
) -> str:
    naming = {"title_of": partial(lineage.title, service)}
    naming["files_of"] = partial(lineage.files, service)
    return templates.get_template(name).render(frame | naming | values_of(service, *arguments))


def _frame(request: Request) -> dict[str, Any]:
    guarded = bool(request.app.state.service.settings.all_tokens)
    return {
        "root": root_of(request),
        "here": request.scope["path"],
        "base_url": str(request.base_url),
        "signed_in_to": request.state.project if guarded else None,
    }


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                async with asynccontextmanager(reporting_deletions)(request):
                    return await handler(request)
            except Exception as error:
                refusal = refusal_of(error)
                status = HTTPStatus(refusal.status_code)
                return render(request, "error.html", status, title=status.phrase, refusal=refusal)

        return handle


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)
