"""A little space kept beside SQLite's file, as recording a deletion takes some too."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

BYTES = 2**20


def keep(home: Path) -> None:
    """Write the reserve file if there is room. It is random, so no file system can compress it."""
    with suppress(OSError):
        if not _file(home).exists() and shutil.disk_usage(home).free > 2 * BYTES:
            _file(home).write_bytes(os.urandom(BYTES))


def release(home: Path) -> None:
    _file(home).unlink(missing_ok=True)


def _file(home: Path) -> Path:
    return home / "reserved-space"
