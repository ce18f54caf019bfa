"""Compiles what a default job needs, or loads it from Numba's cache, before a job waits for it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import LocalShards
from labelfront.learners.choose import make_learner
from labelfront.learners.result import train_label
from labelfront.reports.artifacts import write_artifacts
from labelfront.reports.run import Run
from labelfront.spec import JobSpec
from labelfront.stages.training import in_memory

_SPEC = JobSpec(dataset="warm-up")


def warm_up_worker() -> None:
    learner = make_learner(_SPEC.params)
    for dataset in _datasets(positive_share=0.5):
        preparation, data = in_memory(dataset, learner)
        train_label(learner, data, preparation.label("label"), LocalShards(data))


def warm_up_runner() -> None:
    """The split and the artifacts. A label with one class keeps the learner out of it."""
    learner = make_learner(_SPEC.params)
    for dataset in _datasets(positive_share=0):
        preparation, data = in_memory(dataset, learner)
        result = train_label(learner, data, preparation.label("label"), LocalShards(data))
        run = Run("warm-up", _SPEC, learner.version, dataset, "", dataset, preparation)
        with TemporaryDirectory() as scratch:
            write_artifacts(Path(scratch), run, [result])


def _datasets(positive_share: float) -> Iterator[StoredDataset]:
    values = np.random.default_rng(0).random((100, 100))
    for dense_or_sparse in (values, (values < 0.02).astype(float)):
        yield from_arrays(dense_or_sparse, values[:, :1] < positive_share, ["label"])
