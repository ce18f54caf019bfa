"""How a command ends: a mistake gets one line and an exit code, and only a bug a traceback."""

import errno
import json
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from labelfront_api.cli.terminal import note

JOB_FAILED, WRONG_INPUT, UNAVAILABLE = 1, 2, 3


@contextmanager
def exit_codes() -> Iterator[None]:
    # As an exception, SIGTERM lets a private service be stopped and temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except Exception as error:
        explained = _explain(error)
        if explained is None:
            raise
        note(f"Error: {explained[1]}", style="red")
        for reading in getattr(error, "readings", ()):
            note(f"  {reading.description}: {shlex.join(_arguments(reading.options))}")
        sys.exit(explained[0])


def _arguments(options: dict[str, Any]) -> Iterator[str]:
    """Reading options as they are typed on the command line."""
    for name, value in options.items():
        if name == "columns":
            for column, kind in value.items():
                yield from ("--column", f"{column}={kind}")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield from ("--option", f"{name}={text}")


def _explain(error: Exception) -> tuple[int, str] | None:
    from labelfront.client import ApiError, ClientError, JobFailed
    from labelfront_runtime.errors import InputError
    from labelfront_service.errors import ServiceError

    match error:
        case JobFailed():
            return JOB_FAILED, error.message
        case ApiError(status=401):
            return WRONG_INPUT, "The service needs a valid token. Set LABELFRONT_TOKEN."
        case ApiError(status=status) if 400 <= status < 500 and status != 429:
            return WRONG_INPUT, error.message
        case InputError():
            return WRONG_INPUT, error.message
        case ClientError() | ServiceError():
            return UNAVAILABLE, error.message
        case OSError():
            where = f"{error.filename}: " if error.filename else ""
            code = UNAVAILABLE if error.errno == errno.ENOSPC else WRONG_INPUT
            return code, f"{where}{error.strerror or error}"
    return None
