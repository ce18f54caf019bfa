"""Keeps one runner alive beside the API, and leaves none of its processes behind."""

import fcntl
import hashlib
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from labelfront_service.errors import Conflict
from labelfront_service.settings import Settings
from labelfront_workers.connection import remove_scratch

log = logging.getLogger(__name__)

STOP_SECONDS = 6


@contextmanager
def supervised_runner(settings: Settings) -> Iterator[None]:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (settings.home / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("home_in_use", f"Another service is using {settings.home}.") from None
        stop = threading.Event()
        thread = threading.Thread(target=_supervise, args=[_environment(settings), stop])
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _environment(settings: Settings) -> dict[str, str]:
    # The same name after a restart lets the runner take its jobs back without waiting for leases.
    home = hashlib.sha256(bytes(settings.home)).hexdigest()[:8]
    return os.environ | {
        "LABELFRONT_HOME": str(settings.home),
        "LABELFRONT_WORKERS": str(settings.workers),
        "LABELFRONT_LOG_FORMAT": settings.log_format,
        "LABELFRONT_RUNNER_NAME": settings.runner_name or f"{socket.gethostname()}-{home}",
    }


def _supervise(environment: dict[str, str], stop: threading.Event) -> None:
    # -P keeps the user's working directory off the import path.
    command = [sys.executable, "-P", "-m", "labelfront_service.runner"]
    while not stop.is_set():
        # In its own session, Ctrl-C reaches it only through us, and its offspring can be found.
        runner = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, start_new_session=True
        )
        while runner.poll() is None and not stop.wait(0.1):
            pass
        _end(runner)
        if not stop.is_set():
            log.warning("the runner ended", extra={"cause": f"exit code {runner.returncode}"})
            stop.wait(1)


def _end(runner: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        runner.communicate(timeout=STOP_SECONDS)  # closes its standard input, which stops it
    while family := _session(runner.pid):
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        runner.wait()
    remove_scratch(runner.pid)


def _session(leader: int) -> list[psutil.Process]:
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members
