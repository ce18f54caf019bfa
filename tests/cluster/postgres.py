"""A real PostgreSQL server for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.services import eventually, free_port

NOBODY = 65534  # PostgreSQL refuses to run as root
UNPRIVILEGED = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the PATH. None if absent."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def initialise(data, user, password):
    """Make a new data folder, whose parent the server's user must be able to enter."""
    data.mkdir()
    if UNPRIVILEGED:
        os.chown(data, NOBODY, NOBODY)
    with tempfile.NamedTemporaryFile("w") as file:
        print(password, file=file, flush=True)
        os.chmod(file.name, 0o644)
        options = ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [postgres_programs() / "initdb", *options, "-U", user, "--pwfile", file.name]
        subprocess.run(
            [*command, data], check=True, stdout=subprocess.DEVNULL, cwd="/", **UNPRIVILEGED
        )


@contextmanager
def postgres():
    """The URL of an empty database on loopback. Skips the test where there is no PostgreSQL."""
    if postgres_programs() is None:
        pytest.skip("PostgreSQL's server programs are not installed")
    port, password = free_port(), secrets.token_hex(16)
    url = f"postgresql://labelfront:{password}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory(prefix="labelfront-pg-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        data = Path(folder, "data")
        initialise(data, "labelfront", password)
        command = [postgres_programs() / "postgres", "-D", data, "-h", "127.0.0.1", "-k", ""]
        command += ["-p", str(port), "-c", "log_min_messages=fatal"]
        server = subprocess.Popen(command, cwd="/", **UNPRIVILEGED)
        try:
            eventually(lambda: _answers(url), seconds=60)
            yield url
        finally:
            server.send_signal(signal.SIGINT)  # does not wait for the clients to leave
            server.wait()


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
