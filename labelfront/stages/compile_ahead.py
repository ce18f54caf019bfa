"""Compiles the kernels that a job needs last, while the job's process compiles the first ones."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.libraries import load_arrow
from labelfront.spec import JobSpec
from labelfront.sphere import SphereOptimizer
from labelfront.stages.finish import model_alone
from labelfront.stages.local import train_all
from labelfront.stages.run import Run
from labelfront.stages.tasks import LocalExecutor


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """In another process, since Numba compiles in one thread at a time. The two share its cache."""
    quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


class _FirstFeature(Learner):
    """It needs no kernel, and so leads straight to those of the later stages."""

    version = "first-feature"

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        X = data.take(np.arange(data.rows))
        predictor = Predictor(np.zeros(1), np.eye(1, X.shape[1]))
        return LabelFit(predictor, HeldOutScores.of(X[:, 0], label.y))


def _compile() -> None:
    search = SphereOptimizer(2, seed=0)
    search.tell(search.ask(), np.arange(search.population))
    values = np.random.default_rng(0).random((100, 2))
    dataset, learner = from_arrays(values, values[:, :1] > 0.5), _FirstFeature()
    preparation, results, _ = train_all(LocalExecutor(), dataset, learner)
    run = Run("", JobSpec(dataset="X"), learner.version, dataset, "", None, preparation)
    model_alone(LocalExecutor(), run, results)


if __name__ == "__main__":
    load_arrow()
    _compile()
