"""Loaded into a service by `benchmarks.capacity`: slows storage down, and notes calls and tasks."""

import os
import sys
import time

_command = " ".join(sys.orig_argv)
_role = "runner" if "labelfront_service.runner" in _command else "worker"

if _role == "runner" or "default_worker.py" in _command:
    from labelfront.stages.tasks import TaskContext
    from labelfront_service.storage import Storage

    _trace = os.open(os.environ["CAPACITY_TRACE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _do, _perform = Storage._do, TaskContext.perform

    def slow(*arguments):
        os.write(_trace, f"{_role}-storage\n".encode())
        time.sleep(float(os.environ["CAPACITY_LATENCY"]))
        return _do(*arguments)

    def counted(*arguments):
        os.write(_trace, b"task\n")
        return _perform(*arguments)

    Storage._do, TaskContext.perform = slow, counted
