"""Loaded into the workers of a chaos run. Each task says what it was and lingers, so that a fault
can be aimed at a stage of a small job."""

import sys
import time
from pathlib import Path

if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    from labelfront.stages import publish
    from labelfront.stages.tasks import TaskContext

    perform = TaskContext.perform

    def lingering(context, call):
        if sys._getframe(2).f_code.co_name == "assist" or sys._getframe(1).f_code.co_name != "run":
            return perform(context, call)
        scores = any(given is publish._Job.score for given in getattr(call, "args", ()))
        module = "score" if scores else getattr(call, "func", call).__module__.rpartition(".")[2]
        with Path("/tmp/tasks").open("a") as trace:
            print(module, file=trace)
        time.sleep(0.06)
        return perform(context, call)

    TaskContext.perform = lingering
    publish.SMALL_SCORES = 0  # so that a small job has all the tasks of a large one
