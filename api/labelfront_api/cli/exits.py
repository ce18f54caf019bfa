"""How a command ends: a mistake gets one line and an exit code, and only a bug a traceback."""

import errno
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from labelfront_api.cli.arguments import as_options
from labelfront_api.cli.summary import advice
from labelfront_api.cli.terminal import note

JOB_FAILED, WRONG_INPUT, UNAVAILABLE = 1, 2, 3


@contextmanager
def exit_codes(typed: Callable[[dict[str, Any]], list[str]] = as_options) -> Iterator[None]:
    """`typed` gives the arguments that choose a reading, or none if the command has no such."""
    # As an exception, SIGTERM lets a private service be stopped and temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except Exception as error:
        explained = _explain(error)
        if explained is None:
            raise
        note(f"Error: {explained[1]}", style="red")
        if (job := getattr(error, "job", None)) and job["error"]:
            note(advice(job["error"], "Try again."))
        for reading in getattr(error, "readings", ()):
            if arguments := typed(reading.options):
                note(f"  {reading.description}: {shlex.join(arguments)}")
        sys.exit(explained[0])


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
