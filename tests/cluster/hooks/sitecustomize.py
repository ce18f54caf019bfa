"""Loaded into the stack's workers. Each task says what it is and lingers, and so does each label of
a job with the slow seed. A fault can then be aimed at any stage of a job that takes little CPU.
With another seed, a small job is divided as one is whose rows no node holds."""

import sys
import time
from pathlib import Path
from unittest.mock import patch

SLOW_SEED, MANY_LABELS_SEED = 7, 8

if "labelfront_service.runner" in sys.orig_argv:
    from labelfront.stages import begin

    load = begin.load

    def on_small_nodes(executor, preparation, summary, *rest):
        if preparation.seed == MANY_LABELS_SEED:
            summary = summary.model_copy(update={"bytes": 2**60})
        return load(executor, preparation, summary, *rest)

    begin.load = on_small_nodes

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

    from labelfront.learners.shortlist import partitions

    divide = partitions.Partitions.of

    def small_partitions(data, least_common):
        values = 15_000 if data.seed == MANY_LABELS_SEED else partitions.PARTITION_VALUES
        with patch.object(partitions, "PARTITION_VALUES", values):
            return divide(data, least_common)

    partitions.Partitions.of = small_partitions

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
