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
_SHORT_TEMP = Path("/tmp")


@contextmanager
def embedded_ray(cpus: int) -> Iterator[None]:
    """A Ray of our own, on loopback only. Its processes die with the calling thread."""
    scratch = Path(tempfile.mkdtemp(prefix=f"labelfront-{os.getpid()}-", dir=_SHORT_TEMP))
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
        with _home(scratch):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources={"TPU": 0},
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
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
    """Remove the logs and spilled objects of the Ray that process `pid` embedded."""
    for folder in _SHORT_TEMP.glob(f"labelfront-{pid}-*"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _home(folder: Path) -> Iterator[None]:
    """Swap HOME only while Ray starts, so that the caller still finds its credentials."""
    real = str(Path.home())
    os.environ["HOME"] = str(folder)
    try:
        yield
    finally:
        os.environ["HOME"] = real
