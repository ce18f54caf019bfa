"""Loaded into a service by `benchmarks.million`: the runner notes each task's step and seconds."""

import json
import os
import re
import sys
import time

if "labelfront_service.runner" in " ".join(sys.orig_argv):
    from labelfront_workers import executor

    _trace = os.open(os.environ["TASK_TRACE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _start, _went_well, _began = executor._Run._start, executor._Run._went_well, {}

    def start(run, waiting, loan):
        _began[loan.number] = time.perf_counter()
        vars(run).setdefault("step", _began[loan.number])
        _start(run, waiting, loan)

    def went_well(run, running):
        title = re.sub(r"( label)? [\d,]+.*", "", running.waiting.task.title)
        seconds = time.perf_counter() - _began.pop(running.loan.number)
        os.write(_trace, f"{json.dumps([run.step, title, seconds])}\n".encode())
        return _went_well(run, running)

    executor._Run._start, executor._Run._went_well = start, went_well
