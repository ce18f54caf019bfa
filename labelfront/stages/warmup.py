"""Compiles what a default job needs, or loads it from Numba's cache, before a job waits for it."""

from collections.abc import Iterator

import numpy as np

from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.choose import make_learner
from labelfront.spec import JobSpec
from labelfront.stages.finish import finish
from labelfront.stages.local import train_all
from labelfront.stages.run import Run
from labelfront.stages.tasks import LocalExecutor

_SPEC = JobSpec(dataset="warm-up")


def warm_up() -> None:
    """Every stage, on a little dense data and a little sparse data."""
    for dataset in _datasets():
        learner = make_learner(_SPEC.params, dataset.info)
        preparation, results, _ = train_all(LocalExecutor(), dataset, learner)
        run = Run("warm-up", _SPEC, learner.version, dataset, "", dataset, preparation)
        finish(LocalExecutor(), run, results, MemoryStore(), MemoryStore())


def _datasets() -> Iterator[StoredDataset]:
    values = np.random.default_rng(0).random((100, 100))
    for dense_or_sparse in (values, (values < 0.02).astype(float)):
        yield from_arrays(dense_or_sparse, values[:, :1] < 0.5, ["label"])
