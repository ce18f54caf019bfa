"""The runner as a process."""

import gc
import os
import secrets
import signal
import socket
import sys
import threading

from labelfront.collector import rare_collections
from labelfront_service.context import open_service
from labelfront_service.outages import outlasting
from labelfront_service.settings import Settings
from labelfront_workers.connection import embedded_ray, joined_ray


def run_runner(settings: Settings, stop: threading.Event) -> None:
    """Work until `stop` is set or a signal comes. Call it from the main thread."""
    outage = settings.outage_seconds
    service = outlasting(lambda: open_service(settings, outage_seconds=outage), outage)
    name = settings.runner_name or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
    address = settings.ray_address
    with joined_ray(address) if address else embedded_ray(settings.workers):
        for number in (signal.SIGINT, signal.SIGTERM):  # now, since Ray replaces the handlers
            signal.signal(number, lambda *_: stop.set())
        with rare_collections():
            from labelfront_service.runner.loop import Runner  # imports Ray, which is now set up

        gc.freeze()  # The collector then skips the libraries.
        Runner(service, name).run(stop)


def stop_with_parent() -> threading.Event:
    """An event that is set when standard input closes, as it does however the parent ends."""
    stop = threading.Event()

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        stop.set()

    threading.Thread(target=watch, daemon=True).start()
    return stop
