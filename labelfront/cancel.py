"""How long work learns that it is no longer wanted."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class Cancelled(Exception):
    """The work was cancelled or taken over, or its process is shutting down."""


def checkpoint() -> None:
    """Raise `Cancelled` if the running task should stop. Call it a few times a second."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise Cancelled


def current_stop() -> threading.Event | None:
    return _stop.get()


@contextmanager
def stopped_by(stop: threading.Event) -> Iterator[None]:
    """Within this block and in this thread, `checkpoint` looks at `stop`."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)
