"""Loaded into the stack's workers. Each task says what it is and lingers, and so does each label of
a job with the slow seed. A fault can then be aimed at any stage of a job that takes little CPU."""

import sys
import time
from pathlib import Path

SLOW_SEED = 7

if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    from labelfront.learners import result

    train_label = result.train_label

    def slow_label(learner, data, label, shards):
        if data.seed == SLOW_SEED:
            with Path("/tmp/trained").open("a") as trace:
                print(label.name, file=trace)
            time.sleep(1.5)
        return train_label(learner, data, label, shards)

    result.train_label = slow_label

    from labelfront.stages import finish
    from labelfront.stages.tasks import TaskContext

    perform = TaskContext.perform

    def lingering(context, call):
        caller = sys._getframe(1)
        if caller.f_code.co_name != "_perform" or caller.f_back.f_code.co_name == "assist":
            return perform(context, call)
        function = getattr(call, "func", call)
        function = call.args[0] if function.__module__.endswith("stages.job") else function
        module = function.__module__.rpartition(".")[2]
        stages = {"reading": "read", "finish": "publish", "gather": "decide"}
        stage = "score" if function.__name__ == "score" else stages.get(module, module)
        with Path("/tmp/tasks").open("a") as trace:
            print(stage, file=trace)
        time.sleep(0.05)
        return perform(context, call)

    TaskContext.perform = lingering
    finish.SMALL_SCORES = 0  # so that a small job has all the tasks of a large one
