"""Keeps a runner and further API processes alive, and leaves none of their processes behind."""

import fcntl
import hashlib
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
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
        with supervised("the runner", [["labelfront_service.runner"]], settings):
            yield


@contextmanager
def supervised(
    name: str, commands: Sequence[Sequence[str]], settings: Settings, shared: Sequence[int] = ()
) -> Iterator[None]:
    """Each command is a module and its arguments. It inherits the descriptors `shared`, and must
    stop when its standard input closes."""
    stop, environment = threading.Event(), _environment(settings)
    threads = [
        threading.Thread(target=_supervise, args=[name, command, environment, shared, stop])
        for command in commands
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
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


def _supervise(
    name: str,
    command: Sequence[str],
    environment: dict[str, str],
    shared: Sequence[int],
    stop: threading.Event,
) -> None:
    while not stop.is_set():
        # In its own session, Ctrl-C reaches it only through us, and its offspring can be found.
        process = subprocess.Popen(
            # -P keeps the user's working directory off the import path.
            [sys.executable, "-P", "-m", *command],
            env=environment,
            stdin=subprocess.PIPE,
            pass_fds=shared,
            start_new_session=True,
        )
        while process.poll() is None and not stop.wait(0.1):
            pass
        _end(process)
        if not stop.is_set():
            log.warning("%s ended", name, extra={"cause": f"exit code {process.returncode}"})
            stop.wait(1)


def _end(leader: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        leader.communicate(timeout=STOP_SECONDS)  # closes its standard input, which stops it
    while family := _session(leader.pid):
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        leader.wait()
    remove_scratch(leader.pid)


def _session(leader: int) -> list[psutil.Process]:
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members
