"""The pages' style sheet and scripts."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Response

from labelfront_api.problems import Refusal
from labelfront_api.web.pages import HEADERS, templates

router = APIRouter(prefix="/static")


@cache
def style() -> str:
    return templates.get_template("page.css").render()


@cache
def _scripts() -> dict[str, bytes]:
    folder = files("labelfront_api.web") / "static"
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@router.get("/page.css")
def get_style() -> Response:
    return Response(style(), headers=HEADERS, media_type="text/css")


@router.get("/{name}")
def get_script(name: str) -> Response:
    if name not in _scripts():
        raise Refusal(404, "not_found", "There is no such file.")
    return Response(_scripts()[name], headers=HEADERS, media_type="text/javascript")
