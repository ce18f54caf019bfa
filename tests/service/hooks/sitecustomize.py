"""Loaded into Ray's workers by the fault tests: notes each label trained, and slows or kills it."""

import os
import sys
import time
from pathlib import Path

if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    from labelfront.learners import result

    folder, train_label = Path(os.environ["FAULT_FOLDER"]), result.train_label

    def traced(learner, data, label, shards):
        if label.name != "label":  # the warm-up's
            with (folder / "trained").open("a") as trace:
                print(label.name, os.getpid(), file=trace)
        if (folder / f"crash-{label.name}").exists():
            os._exit(1)
        if (folder / f"exhaust-{label.name}").exists():
            raise MemoryError
        while (folder / f"hold-{label.name}").exists():
            time.sleep(0.02)
        return train_label(learner, data, label, shards)

    result.train_label = traced
