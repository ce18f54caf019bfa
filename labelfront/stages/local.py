"""The stages `prepare` and `train` in this process and in memory, with no service."""

from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner, TrainingData
from labelfront.selection.params import SplitSpec
from labelfront.stages.encoders import local_encoder
from labelfront.stages.load import Loaded, load, outlook
from labelfront.stages.parts import Results
from labelfront.stages.preparation import Preparation
from labelfront.stages.prepare import prepare
from labelfront.stages.tasks import Executor, Held, LocalExecutor
from labelfront.stages.train import Training, train
from labelfront_runtime.errors import Notice


def in_memory(
    dataset: StoredDataset, learner: Learner, *, split: SplitSpec | None = None, seed: int = 0
) -> tuple[Preparation, TrainingData]:
    """All that `train_label` needs."""
    loaded = _loaded(LocalExecutor(), dataset, learner, split, seed).get()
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
    loaded, store = _loaded(executor, dataset, learner, split, seed), MemoryStore()
    preparation = loaded.get().preparation
    batches = train(
        executor, Training(loaded, 1, store, "parts"), enumerate(dataset.info.labels), 0
    )
    places = [trained.place for trained in sorted(label for batch in batches for label in batch)]
    notices = [*preparation.summary.notices, *outlook(executor, preparation, learner).notices]
    return preparation, Results.at(store, places), notices


def _loaded(
    executor: Executor, dataset: StoredDataset, learner: Learner, split: SplitSpec | None, seed: int
) -> Held[Loaded]:
    preparation = Preparation(dataset, MemoryStore(), seed)
    encoder = local_encoder(name) if (name := learner.features.encoder) else None
    summary = prepare(executor, preparation, learner, split, encoder=encoder)
    return load(executor, preparation, summary, learner)
