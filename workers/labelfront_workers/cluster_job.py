"""One job on the cluster: stage its data once, then train its labels in batches."""

import math
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

import ray

from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner
from labelfront.stages.training import Preparation
from labelfront_runtime.errors import Notice
from labelfront_workers.dispatch import Stopped, Work, dispatch
from labelfront_workers.pool import Loan, Pool
from labelfront_workers.staged import Staged, fits_every_node, measure
from labelfront_workers.worker import Task, Trained

BATCH_SECONDS = 0.5  # long beside a round trip and a commit, short beside a user's patience
MAX_BATCH = 64
SHARD_SECONDS = 0.015  # the least work per round for which a shard is worth its round trip
SPREAD_BYTES = 64 * 2**20  # on a shared cluster, larger data is read by the workers


class ClusterJob:
    def __init__(
        self, pool: Pool, stop: threading.Event, learner: Learner, preparation: Preparation
    ) -> None:
        self._pool = pool
        self._stop = stop
        self._learner = learner
        self._preparation = preparation
        self._staged: Any = None
        self._round_seconds = 0.0
        self._label_seconds = math.inf

    def stage(self, dataset: StoredDataset) -> list[Notice]:
        """Put the preprocessed blocks and the learner's shared arrays in the object store."""
        self._staged = None
        spread = self._pool.shared_cluster and dataset.info.stored_bytes > SPREAD_BYTES
        blocks, sizes = self._spread(dataset) if spread else self._put(dataset)
        stored, size = map(sum, zip(*sizes, strict=True))
        data = self._preparation.data((), stored)
        staged = Staged(self._learner, data, blocks, None, fits_every_node(size))
        self._staged = self._share(staged)
        self._round_seconds = self._learner.round_seconds(data)
        return self._learner.notices(data)

    def train(
        self, names: Mapping[int, str], shards: int | Literal["auto"]
    ) -> Generator[dict[int, Trained]]:
        """Yield finished batches of the labels in `names`, under the same keys."""

        def launch(loan: Loan, items: list[int]) -> Any:
            trainer, *helpers = loan.actors
            labels = [self._preparation.label(names[item]) for item in items]
            size = len(loan.actors) if shards == "auto" else shards
            return trainer.train.remote(Task(loan.number, self._staged), labels, size, helpers)

        def shape(waiting: int) -> tuple[int, int]:
            width = self._auto_width(waiting) if shards == "auto" else shards
            return self._batch_size(waiting), width

        with closing(dispatch(self._pool, self._stop, names, Work(launch, shape))) as batches:
            for items, trained in batches:
                self._label_seconds = sum(label.seconds for label in trained) / len(trained)
                yield dict(zip(items, trained, strict=True))

    def _auto_width(self, waiting: int) -> int:
        """Labels side by side cost no round trips, so shard only what would leave workers idle."""
        worth = int(self._round_seconds / SHARD_SECONDS)
        return max(1, min(self._pool.share // waiting, worth))

    def _batch_size(self, waiting: int) -> int:
        """Batches shrink toward the end, so that all workers finish together."""
        even = waiting // (2 * max(self._pool.share, 1))
        return max(1, min(int(BATCH_SECONDS / self._label_seconds), even, MAX_BATCH))

    def _put(self, dataset: StoredDataset) -> tuple[list[Any], list[tuple[int, int]]]:
        blocks, sizes = [], []
        for raw in dataset.blocks:
            if self._stop.is_set():
                raise Stopped
            block = self._preparation.preprocessor.transform(raw)
            blocks.append(ray.put(block))
            sizes.append(measure(block))
        return blocks, sizes

    def _spread(self, dataset: StoredDataset) -> tuple[list[Any], list[tuple[int, int]]]:
        """Each block stays on the node that read it, and never passes through the runner."""
        blocks: list[Any] = [None] * len(dataset.blocks)
        arguments = ray.put(dataset), ray.put(self._preparation.preprocessor)

        def launch(loan: Loan, items: list[int]) -> Any:
            preprocess = loan.actors[0].preprocess.options(num_returns=2)
            size, blocks[items[0]] = preprocess.remote(*arguments, items[0])
            return size

        return blocks, list(self._results(len(blocks), Work(launch)))

    def _share(self, staged: Staged) -> Any:
        bare = ray.put(staged)
        shared: list[Any] = [None]

        def launch(loan: Loan, _: list[int]) -> Any:
            share = loan.actors[0].share.options(num_returns=2)
            any_shared, shared[0] = share.remote(Task(loan.number, bare))
            return any_shared

        (any_shared,) = self._results(1, Work(launch))
        return ray.put(replace(staged, shared=shared[0])) if any_shared else bare

    def _results(self, count: int, work: Work) -> Iterator[Any]:
        return (result for _, result in dispatch(self._pool, self._stop, range(count), work))
