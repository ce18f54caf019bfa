"""The stages `prepare` and `train` in this process and in memory, with no service."""

import numpy as np

from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner, TrainingData
from labelfront.splits.spec import SplitSpec
from labelfront.stages.begin import Prepared, begin
from labelfront.stages.encoders import local_sources
from labelfront.stages.fine_tune import encoder_for
from labelfront.stages.parts import Results
from labelfront.stages.preparation import Preparation
from labelfront.stages.tasks import Executor, LocalExecutor
from labelfront.stages.train import Trained
from labelfront_runtime.errors import Notice


def in_memory(
    dataset: StoredDataset, learner: Learner, *, split: SplitSpec | None = None, seed: int = 0
) -> tuple[Preparation, TrainingData]:
    """All that `train_label` needs."""
    loaded = _begin(LocalExecutor(), dataset, learner, split, seed).load().get()
    return loaded.preparation, loaded.data()


def train_all(
    executor: Executor,
    dataset: StoredDataset,
    learner: Learner,
    *,
    split: SplitSpec | None = None,
    seed: int = 0,
) -> tuple[Preparation, Results, list[Notice]]:
    """Every label's result, and the warnings about the data."""
    prepared, store = _begin(executor, dataset, learner, split, seed), MemoryStore()
    labels = len(dataset.info.labels)
    batches = prepared.train(np.arange(labels), store, "parts")
    return prepared.preparation, Trained.results(store, batches, labels), prepared.notices


def _begin(
    executor: Executor, dataset: StoredDataset, learner: Learner, split: SplitSpec | None, seed: int
) -> Prepared:
    _, encoder = encoder_for(
        executor, getattr(learner, "params", None), local_sources(), MemoryStore()
    )
    return begin(executor, Preparation(dataset, MemoryStore(), seed), learner, split, encoder)
