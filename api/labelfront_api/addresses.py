"""Links that still hold where a proxy serves the service under a path of its own."""

import re

from fastapi import Request


def root_of(request: Request) -> str:
    """The service's root, relative to the address that was asked for, and with no final slash."""
    depth = request.scope["raw_path"].partition(b"?")[0].count(b"/") - 1
    return "/".join([".."] * depth) or "."


def location(request: Request, path: str) -> str:
    """For `Location`, which programs take as it is: under the prefix that a proxy names."""
    prefix = request.headers.get("x-forwarded-prefix", "").rstrip("/")
    return prefix + path if re.fullmatch(r"(/[\w.~%-]+)+", prefix) else path
