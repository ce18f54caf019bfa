"""A child's side: it calls one function after another, each with a `Service` of its own."""

import gc
import logging
import os
import pickle
import resource
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, NamedTuple, Self

import pyarrow as pa

from labelfront.libraries import limit_threads, load_arrow
from labelfront_runtime.errors import CodedError
from labelfront_service import deletions, logs
from labelfront_service.context import Service, connect

log = logging.getLogger(__name__)

LENGTH_BYTES = 8


class Usage(NamedTuple):
    """What a child has used so far. It can tell in a fraction of the time that asking takes."""

    cpu_seconds: float
    peak_bytes: int

    @classmethod
    def now(cls) -> Self:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        unit = 1 if sys.platform == "darwin" else 1024
        return cls(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def framed(message: Any) -> bytes:
    content = pickle.dumps(message)
    return len(content).to_bytes(LENGTH_BYTES) + content


def preload() -> None:
    """Before the first fork, so that no child pays for it."""
    limit_threads()
    pa.set_cpu_count(1)
    load_arrow()
    import_module("labelfront.model.onnx_export")
    gc.freeze()  # or each child's collector would copy every page that it visits


def serve(connection: socket.socket) -> None:
    """Answers with its process id, and then each call with `(result, error, the error's cause)`
    and its `Usage`."""
    incoming = connection.makefile("rb")
    connection.sendall(os.getpid().to_bytes(LENGTH_BYTES))
    settings, scratch = _receive(incoming)
    logs.configure(settings.log_format)
    service = connect(settings)
    while True:
        call = incoming.read(int.from_bytes(incoming.read(LENGTH_BYTES)))
        if not call:
            return
        if not os.access(scratch, os.F_OK):  # an empty folder may have been tidied away
            with suppress(OSError):  # on a full disk, what needs no file must still work
                scratch.parent.mkdir(mode=0o700, exist_ok=True)
                scratch.mkdir()
                tempfile.tempdir = str(scratch)
        try:
            reply = _reply(_call(service, *pickle.loads(call)))
        except (CodedError, OSError, MemoryError) as error:
            reply = _reply(None, error, str(error.__cause__) if error.__cause__ else None)
        except Exception as error:
            log.exception("unexpected error")
            reply = _reply(None, RuntimeError(repr(error)))
        connection.sendall(reply)


def _reply(result: Any, error: BaseException | None = None, cause: str | None = None) -> bytes:
    return framed(((result, error, cause), Usage.now()))


def _call(service: Service, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    deletions.begin_request()
    try:
        return function(service, *arguments)
    except Exception as error:
        deletions.raise_if_deleted(service, error)
        raise


def _receive(incoming: IO[bytes]) -> Any:
    return pickle.loads(incoming.read(int.from_bytes(incoming.read(LENGTH_BYTES))))
