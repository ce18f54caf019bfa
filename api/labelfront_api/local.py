"""A private service for the length of one command."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from labelfront_service.errors import ServiceError

START_SECONDS = 600  # the first start after installation compiles the default learner
# Whatever these say is about some other service.
_NOT_INHERITED = ("DATABASE_URL", "STORAGE_URL", "RAY_ADDRESS", "RUNNER_NAME", "TOKEN", "TOKENS")


@contextmanager
def local_service(
    home: Path, workers: int | None = None, *, settings: Mapping[str, object] | None = None
) -> Iterator[str]:
    """Yield the URL of a ready service. It logs to `home/service.log`, and dies with us."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    given: dict[str, object] = dict.fromkeys(_NOT_INHERITED, "")
    given |= {"HOME": home, "WORKERS": workers or "", "HOST": "127.0.0.1", "API_PROCESSES": 1}
    given |= settings or {}
    environment = os.environ | {f"LABELFRONT_{k.upper()}": str(v) for k, v in given.items()}
    log = home / "service.log"
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener, log.open("a") as output:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    try:
        _wait_until_ready(url, process, log)
        yield url
    finally:
        process.communicate()  # closes its standard input, which stops it


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline, start = time.monotonic() + START_SECONDS, log.stat().st_size
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    return
            said = log.read_bytes()[start:]
            if said.count(b"the runner ended") >= 2 or b"no worker can start" in said:
                break
            time.sleep(0.2)
    tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
    raise ServiceError("service_not_started", f"The service did not start. Its log ends:\n{tail}")


def _serve(descriptor: int) -> None:
    from labelfront_api.server import run_api
    from labelfront_service import logs
    from labelfront_service.runner.process import stop_with_parent
    from labelfront_service.settings import Settings

    settings = Settings()
    logs.configure(settings.log_format)
    listener = socket.socket(fileno=descriptor)
    run_api(settings, with_runner=True, listener=listener, stop=stop_with_parent())


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
