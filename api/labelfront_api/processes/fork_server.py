"""A process that has imported the application, and forks a child in a millisecond when asked.

That of `multiprocessing` would import from the user's working directory, and leave its children
running when the API is killed.
"""

import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from labelfront.collector import rare_collections

# One thread each: a child is one CPU's worth, and a product's rounding depends on the threads.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class ForkServer:
    """It ends with this process, however that ends, and takes its children and files along."""

    def __init__(self) -> None:
        self._process: psutil.Process | None = None
        self._folder: Path | None = None

    def scratch(self) -> Path:
        """A private folder for the files of requests."""
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="labelfront-api-"))
        self._folder.mkdir(mode=0o700, exist_ok=True)  # an empty one may have been tidied away
        return self._folder

    def start_by_forking(self, listener: socket.socket) -> None:
        """Spares it the imports that this process has made.

        Call it before any database connection or worker thread exists, since it would inherit them.
        """
        (self._socket, theirs), scratch = socket.socketpair(), self.scratch()
        if (pid := os.fork()) == 0:
            try:
                os.setsid()
                os.environ.update(_ONE_THREAD)
                os.dup2(theirs.fileno(), sys.stdin.fileno())
                for inherited in (listener, self._socket, theirs):
                    inherited.close()
                _serve(scratch)
            finally:
                os._exit(1)
        theirs.close()
        self._process = psutil.Process(pid)

    def start(self) -> None:
        """Unless it is running. Its imports go on in the background."""
        if not self._is_running():
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = psutil.Popen(
                    [sys.executable, "-P", "-m", __name__, str(self.scratch())],
                    stdin=theirs.fileno(),
                    env=os.environ | _ONE_THREAD,
                    start_new_session=True,
                )

    def stop(self) -> None:
        """Once this returns, it and its children have been killed, and their files are gone."""
        if self._process is None or self._folder is None:
            return
        if self._is_running():
            with suppress(ProcessLookupError):  # It may not have made its group yet.
                os.killpg(self._process.pid, signal.SIGKILL)  # The group is its alone.
        self._socket.close()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def fork(self) -> socket.socket:
        """Our end of the connection to a new child."""
        self.start()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._socket, [b"+"], [theirs.fileno()])
        return ours

    def _is_running(self) -> bool:
        try:
            if self._process is not None:
                psutil.Process.wait(self._process, timeout=0)
        except psutil.TimeoutExpired:
            return True
        return False


fork_server = ForkServer()


def _serve(scratch: Path) -> NoReturn:
    with rare_collections():
        import labelfront_api.app  # noqa: F401
        from labelfront_api.processes import child

        child.preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no zombies
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it outlives the API, to tidy up
    requests = socket.socket(fileno=sys.stdin.fileno())
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if os.fork() == 0:
            try:
                for number in (signal.SIGCHLD, signal.SIGTERM):
                    signal.signal(number, signal.SIG_DFL)
                os.dup2(os.open(os.devnull, os.O_RDONLY), requests.fileno())
                child.serve(socket.socket(fileno=descriptors[0]))
            finally:
                os._exit(0)
        os.close(descriptors[0])
    os.killpg(0, signal.SIGTERM)  # the group is ours alone
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
