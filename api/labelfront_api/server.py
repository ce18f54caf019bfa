"""Runs the API in one process or several, alone or with a supervised runner."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from labelfront.collector import rare_collections
from labelfront_api.access import is_loopback
from labelfront_api.processes.fork_server import fork_server
from labelfront_runtime.errors import InputError
from labelfront_service import logs
from labelfront_service.context import open_service
from labelfront_service.outages import outlasting
from labelfront_service.runner.process import stop_with_parent
from labelfront_service.settings import Settings
from labelfront_service.supervisor import supervised, supervised_runner

log = logging.getLogger(__name__)

GRACE_SECONDS = 1.5  # that a request's work gets when the service stops


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, closing: asyncio.Event) -> None:
        super().__init__(config)
        self._closing = closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._closing.set)
        logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
        await super().shutdown(sockets)


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Streams that are still open at the end are cut off, which is no fault."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def run_api(
    settings: Settings,
    *,
    with_runner: bool,
    listener: socket.socket | None = None,
    stop: threading.Event | None = None,
    process: int = 0,
) -> None:
    """Serve until a signal comes or `stop` is set. Process 0 starts the others."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))  # unwinds, so that the runner is stopped
    with ExitStack() as stack:
        listener = stack.enter_context(listener or _listen(settings))
        # Connections inherit this. asyncio sets it only on sockets that it makes itself, and
        # without it each answer's body waits 40 ms for the headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with rare_collections():
            from labelfront_api.app import create_app  # It is slow, so a taken port is named first.
        fork_server.start_by_forking(listener)
        stack.callback(fork_server.stop)
        with rare_collections():
            service = outlasting(lambda: open_service(settings), settings.outage_seconds)
            if with_runner:
                stack.enter_context(supervised_runner(settings))
            if process == 0 and settings.api_processes > 1:
                stack.enter_context(_other_processes(settings, listener))
            app = create_app(service, process if process or settings.api_processes > 1 else None)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=3,
            timeout_keep_alive=75,
        )
        gc.freeze()  # the collector then skips the libraries, at each page of many rows
        server = _Server(config, app.state.closing)
        if stop is not None:
            threading.Thread(target=_exit_on, args=[stop, server], daemon=True).start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        if process == 0:
            log.info("listening on http://%s:%d", host, listener.getsockname()[1])
        server.run([listener])


@contextmanager
def _other_processes(settings: Settings, listener: socket.socket) -> Iterator[None]:
    """All accept connections from the one socket."""
    with listener.dup() as kept:  # since uvicorn closes the original as it stops
        shared = kept.fileno()
        numbers = range(1, settings.api_processes)
        commands = [[__name__, str(shared), str(number)] for number in numbers]
        with supervised("an API process", commands, settings, [shared]):
            yield


def _exit_on(stop: threading.Event, server: uvicorn.Server) -> None:
    stop.wait()
    server.should_exit = True


def _listen(settings: Settings) -> socket.socket:
    if not is_loopback(settings.host) and not settings.all_tokens:
        raise InputError(
            "token_needed",
            f"On {settings.host}, anyone who can reach this machine could use the service. "
            "Set LABELFRONT_TOKEN or LABELFRONT_TOKENS first.",
        )
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        message = f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}."
        raise InputError("cannot_listen", message) from None
    return listener


def _serve_beside(descriptor: int, process: int) -> None:
    settings, listener = Settings(), socket.socket(fileno=descriptor)
    logs.configure(settings.log_format)
    stop = stop_with_parent()
    run_api(settings, with_runner=False, listener=listener, stop=stop, process=process)


if __name__ == "__main__":
    _serve_beside(*map(int, sys.argv[1:]))
