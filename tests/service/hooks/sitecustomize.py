"""Loaded into Ray's workers by the fault tests. It notes each task and each label trained, and
holds up or kills those that a flag file names."""

import os
import sys
import tempfile
import time
from pathlib import Path

if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    folder = Path(os.environ["FAULT_FOLDER"])

    from labelfront.learners import result
    from labelfront.stages.tasks import TaskContext

    train_label, perform = result.train_label, TaskContext.perform

    def note(trace, *words):
        with (folder / trace).open("a") as file:
            print(*words, os.getpid(), file=file)

    def no_warm_up():
        """These tests start dozens of workers, and their linear jobs need little of it."""
        if (folder / "stall-start").exists():
            raise ImportError("this node lacks a library")

    def traced_label(learner, data, label, shards):
        note("trained", label.name)
        if (folder / f"crash-{label.name}").exists():
            os._exit(1)
        if (folder / f"exhaust-{label.name}").exists():
            raise MemoryError
        while (folder / f"hold-{label.name}").exists():
            time.sleep(0.02)
        return train_label(learner, data, label, shards)

    def traced_task(context, call):
        """A stage is held up once a task has written its output, and left a temporary file."""
        if sys._getframe(1).f_code.co_name != "_perform":  # a step within a task
            return perform(context, call)
        function = getattr(call, "func", call)
        function = call.args[0] if function.__module__.endswith("stages.job") else function
        module = function.__module__.rpartition(".")[2]
        stages = {"reading": "read", "finish": "publish", "gather": "decide"}
        stage = "score" if function.__name__ == "score" else stages.get(module, module)
        note("tasks", stage)
        if function.__name__ == "_take_turn" and "labelfront.views.fine_tuning" not in sys.modules:
            short_turns()
        outcome = perform(context, call)
        if (folder / f"stall-{stage}").exists():
            with tempfile.NamedTemporaryFile() as file:
                note("stalled", file.name)
                while (folder / f"stall-{stage}").exists():
                    time.sleep(0.02)
        return outcome

    def short_turns():
        """A turn of fine-tuning ends at each tenth step, and the eleventh can be held up."""
        from labelfront.cancel import checkpoint
        from labelfront.views.fine_tuning import Trainer

        train = Trainer.train

        def traced(trainer, cores, _):
            def go_on():
                note("steps", trainer.standing.step - 1)
                while trainer.standing.step > 10 and (folder / "hold-step").exists():
                    checkpoint()
                    time.sleep(0.02)
                return trainer.standing.step % 10

            note("cores", cores)
            train(trainer, cores, go_on)

        Trainer.train = traced

    result.train_label, TaskContext.perform = traced_label, traced_task

    from labelfront.stages import finish, warmup

    warmup.load_kernels = no_warm_up
    finish.SMALL_SCORES = 0  # so that a small job has all the tasks of a large one
