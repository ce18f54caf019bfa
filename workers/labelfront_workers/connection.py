"""The one place where Ray is started or joined.

Left to its defaults, Ray listens on every interface, asks cloud metadata addresses where it is
and reports usage. It reads its settings on import, so this module imports it late, and must be
used before any other module of this package is imported.
"""

import logging
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
}
# Ray's socket paths leave about 43 bytes for its folder, which rules out TMPDIR and the home.
# Only sockets and logs go there: spilled objects and the workers' files go to TMPDIR.
_SHORT_TEMP = Path("/tmp")
_NVIDIA = Path("/dev/nvidiactl")
_REAL_HOME = "LABELFRONT_USER_HOME"


@contextmanager
def embedded_ray(cpus: int, gpus: int | None = None if _NVIDIA.exists() else 0) -> Iterator[None]:
    """A Ray of our own, on loopback only. Its processes die with the calling thread.

    With None for `gpus`, Ray counts them.
    """
    scratch = Path(tempfile.mkdtemp(prefix=f"labelfront-{os.getpid()}-", dir=_SHORT_TEMP))
    large = Path(tempfile.mkdtemp(prefix=f"labelfront-{os.getpid()}-"))
    # Only this file, in the home of Ray's processes, stops the metadata requests.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    # What the workers would otherwise look for in that home: packages and compiled kernels.
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.update(
        QUIET,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, this means loopback on Linux
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_gcs_rpc_server_reconnect_timeout_s="15",
    )
    import ray

    try:
        with (
            _environment(HOME=str(scratch), TMPDIR=str(large), **{_REAL_HOME: str(Path.home())}),
            _without_idle_processes(),
        ):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                object_spilling_directory=str(large / "spilled"),
                _temp_dir=str(scratch),
            )
        yield
    finally:
        ray.shutdown()
        remove_scratch(os.getpid())


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """An existing cluster, which must have a node on this host."""
    os.environ.update(QUIET)
    import ray

    ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    try:
        yield
    finally:
        ray.shutdown()


def remove_scratch(pid: int) -> None:
    """Remove all temporary files of the Ray that process `pid` embedded."""
    for root in {_SHORT_TEMP, Path(tempfile.gettempdir())}:
        for folder in root.glob(f"labelfront-{pid}-*"):
            shutil.rmtree(folder, ignore_errors=True)


def restore_home() -> None:
    """Give a worker the real HOME back, since it needs the user's storage credentials.

    Only the head asks for metadata.
    """
    if _REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ[_REAL_HOME]


@contextmanager
def _without_idle_processes() -> Iterator[None]:
    """A head would start an autoscaler, a forwarder of logs and a server for usage reports.

    One machine needs none of them, and `ray.init` has no setting to leave them out.
    """
    from unittest.mock import DEFAULT, patch

    from ray._private.node import Node

    starts = ("start_monitor", "start_log_monitor", "start_api_server")
    with patch.multiple(Node, **dict.fromkeys(starts, DEFAULT)):
        yield


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set only while Ray starts, for its processes to inherit."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
