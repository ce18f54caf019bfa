"""The stages `prepare` and `train`, as the runner and the estimators run them. `finish` follows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from labelfront.dataset.store import Store
from labelfront.learners.base import Learner
from labelfront.splits.spec import SplitSpec
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.fine_tune import Report
from labelfront.stages.load import Loaded, load
from labelfront.stages.preparation import Preparation, PreparationSummary
from labelfront.stages.prepare import Given, prepare
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.stages.train import Trained, Training, train
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice


@dataclass(frozen=True)
class Prepared:
    """A job whose labels can now be trained."""

    executor: Executor
    preparation: Preparation
    learner: Learner
    summary: PreparationSummary
    notices: list[Notice]  # about the split, the features, and what the learner can do with them
    views: Sequence[str]
    round_seconds: float  # the learner's estimate, by which a label is sharded or not
    scratch: Store | None = None  # for rows on their way to their partitions

    def load(self, shards: int = 1) -> Held[Loaded]:
        return load(
            self.executor, self.preparation, self.summary, self.learner, shards, self.scratch
        )

    def train(
        self,
        labels: Array,
        store: Store,
        folder: str,
        shards: int | Literal["auto"] = 1,
        columns: Array | None = None,
        mirror: int | None = None,
    ) -> Generator[Trained]:
        """The work that all labels share is done at once, and the batches as they are drawn.

        `labels` are indices in the job. `columns` has the dataset's index for each label of the
        job, or is None if the job has all of the dataset's labels in their order.
        """
        # A round of a band's search is too short to be worth the round trips that `auto` weighs.
        loaded = self.load(1 if shards == "auto" else shards)
        held = None if columns is None else self.executor.put(columns)
        training = Training(loaded, shards, store, folder, held, mirror)
        return train(self.executor, training, labels, self.round_seconds)


def begin(
    executor: Executor,
    preparation: Preparation,
    learner: Learner,
    split: SplitSpec | None,
    encoder: StoredEncoder | None,
    *,
    verify: bool = False,
    scratch: Store | None = None,
    given: Given | None = None,
    report: Report = lambda done, most: None,
) -> Prepared:
    summary = prepare(
        executor,
        preparation,
        learner,
        split,
        verify=verify,
        encoder=encoder,
        given=given,
        report=report,
    )
    looking = Task("Looking at the features", partial(_look, preparation, learner))
    notices, views, seconds = executor.run(looking)
    notices = [*summary.notices, *notices]
    return Prepared(executor, preparation, learner, summary, notices, views, seconds, scratch)


def _look(preparation: Preparation, learner: Learner) -> tuple[list[Notice], Sequence[str], float]:
    data = preparation.data((), {})
    return learner.notices(data), data.layout.views, learner.round_seconds(data)
