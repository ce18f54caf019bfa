"""The stage `train`: labels go to the workers in batches, and each batch is stored as parts."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.dataset.store import MemoryStore, Store
from labelfront.learners.base import Label, TrainingData, heldout_fold_ids
from labelfront.learners.opposites import placeholder
from labelfront.learners.result import LabelResult, train_label
from labelfront.stages.corpora import Stretch, stretches
from labelfront.stages.load import Loaded, opened, shards_of
from labelfront.stages.parts import Location, Results, record_of, write_part
from labelfront.stages.tasks import Executor, Held, Task
from labelfront_runtime.arrays import Array

BATCH_SECONDS = 0.5  # long beside a round trip and a write, short for a user who watches
SECONDS_PER_WORKER = 0.005  # on a large cluster batches last longer, so that the runner keeps up
MAX_BATCH = 4096
GROWTH = 4  # a batch has at most so many times the labels that have been timed
PIECES = 16  # A batch that has failed is cut into this many pieces.
PART_BYTES = 32 * 2**20  # a worker holds about this much of finished labels
COUNTS = 7  # the columns of `Trained.counts`
SHARD_SECONDS = 0.015  # the least work per round for which a shard is worth its round trip


class Trained(NamedTuple):
    """Finished labels, as the runner records them. Each array has a row for each."""

    parts: Sequence[str]
    labels: Array  # indices in the job
    locations: Array  # as for `Results`
    counts: Array  # positives, negatives, whether it is constant, and the held-out `Confusion`

    @classmethod
    def of(
        cls,
        labels: Sequence[int],
        locations: Iterable[tuple[str, int, int]],
        counts: Sequence[Sequence[int]],
    ) -> Self:
        found = Results.at(MemoryStore(), locations)
        return cls(
            found.parts, np.array(labels, np.int32), found.locations, np.array(counts, np.int32)
        )

    @classmethod
    def none(cls, labels: Array) -> Self:
        """Says that these labels have no result."""
        locations, counts = (np.full((len(labels), width), -1) for width in (3, COUNTS))
        return cls([], labels, locations, counts)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        parts: list[str] = []
        locations = [each.located_after(parts) for each in batches]
        arrays = [each.labels for each in batches], locations, [each.counts for each in batches]
        return cls(parts, *map(np.concatenate, arrays))

    @staticmethod
    def results(store: Store, batches: Iterable["Trained"], labels: int) -> Results:
        """In the labels' order. A later batch overrules an earlier one."""
        parts: list[str] = []
        locations = np.full((labels, 3), -1, np.int32)  # A runner holds several copies.
        for batch in batches:
            if batch.locations[:, 1:].sum(axis=1).max(initial=0) >= 2**31:
                locations = locations.astype(np.int64, copy=False)
            locations[batch.labels] = batch.located_after(parts)
        return Results(store, parts, locations)

    @property
    def has_result(self) -> Array:
        return np.asarray(self.locations[:, 2] >= 0)

    def located_after(self, parts: list[str]) -> Array:
        """Add its parts to this list, and give its locations by their numbers there."""
        locations = self.locations + np.array([len(parts), 0, 0])
        parts += self.parts
        return np.asarray(locations)


@dataclass(frozen=True)
class Training:
    """How a job's labels are trained, and where their parts go."""

    loaded: Held[Loaded]
    shards: int | Literal["auto"]
    store: Store
    folder: str
    columns: Held[Array] | None = None  # each label's index in the dataset, unless it is the same
    mirror: int | None = None  # not trained: the opposite of the job's one other label


@dataclass(frozen=True, kw_only=True)
class Batch(Task[tuple[Trained, float]]):
    training: Training
    labels: Array  # indices in the job

    @classmethod
    def of(cls, training: Training, labels: Array, width: int) -> "Batch":
        title, call = f"Training label {labels[0]}", partial(_train, training, labels)
        return cls(title, call, width=width, training=training, labels=labels)

    def pieces(self) -> list["Batch"]:
        step = math.ceil(len(self.labels) / PIECES)
        starts = range(0, len(self.labels), step) if len(self.labels) > 1 else ()
        return [Batch.of(self.training, self.labels[i : i + step], self.width) for i in starts]


def train(
    executor: Executor, training: Training, labels: Array, round_seconds: float
) -> Generator[Trained]:
    """Yield batches as they end. `TasksFailed` names a `Batch` for each label that would not."""
    ordered = executor.run(Task("Ordering the labels", partial(_in_order, training, labels)))
    batches = _Batches(executor, training, ordered, round_seconds)
    with closing(executor.completed(batches)) as ended:
        for _, (trained, seconds) in ended:
            batches.timed(len(trained.labels), seconds)
            yield trained


def _in_order(training: Training, labels: Array) -> list[Stretch]:
    loaded, data = opened(training.loaded)
    if not loaded.corpora:
        return [Stretch(labels)]
    columns = training.columns.get()[labels] if training.columns else labels
    return stretches(loaded.corpora, labels, data.shared["partition_of_label"][columns])


class _Batches(Iterator[Batch]):
    """Each batch is cut when a worker is free for it, by how long the labels so far have taken."""

    def __init__(
        self, executor: Executor, training: Training, ordered: list[Stretch], round_seconds: float
    ) -> None:
        self._workers: Callable[[], int] = lambda: max(executor.workers, 1)
        self._training = training
        self._stretches = deque(ordered)
        self._labels = self._waiting = sum(len(stretch.labels) for stretch in ordered)
        self._worth = int(round_seconds / SHARD_SECONDS)
        self._timed = 0
        self._label_seconds = math.inf

    def timed(self, labels: int, seconds: float) -> None:
        self._timed += labels
        self._label_seconds = max(seconds / labels, 1e-6)

    def __next__(self) -> Batch:
        if not self._waiting:
            raise StopIteration
        labels, least = self._stretches.popleft()
        size = min(max(self._size(), least), len(labels))
        if size < len(labels):
            self._stretches.appendleft(Stretch(labels[size:], least))
        self._waiting -= size
        return Batch.of(self._training, labels[:size], self._width())

    def __length_hint__(self) -> int:
        return self._waiting // self._size()

    def _size(self) -> int:
        """Batches shrink toward the end, so that all workers finish together."""
        workers = self._workers()
        seconds = max(BATCH_SECONDS, workers * SECONDS_PER_WORKER)
        full = min(int(seconds / self._label_seconds), GROWTH * self._timed, MAX_BATCH)
        even = max(self._waiting // (2 * workers), full // 32)
        return max(1, min(full, even))

    def _width(self) -> int:
        """Labels side by side cost no round trips, so shard only what would leave workers idle."""
        if self._training.shards != "auto":
            return self._training.shards
        return max(1, min(self._workers() // self._labels, self._worth))


def _train(training: Training, labels: Array) -> tuple[Trained, float]:
    """Train and store the labels. Return them with the seconds that they took."""
    _, data = opened(training.loaded)
    locations: list[Location] = []
    records: list[bytes] = []
    indices, counts, held = [], [], 0
    began = time.perf_counter()
    for index, result in _results(training, labels):
        if held >= PART_BYTES:
            locations += write_part(training.store, training.folder, records)
            records, held = [], 0
        indices.append(index)
        counts.append(_counts(result, data))
        records.append(record_of(result))
        held += len(records[-1])
    seconds = time.perf_counter() - began
    locations += write_part(training.store, training.folder, records)
    return Trained.of(indices, locations, counts), seconds


def _counts(result: LabelResult, data: TrainingData) -> tuple[int, ...]:
    """What a running job shows of a label: the figures at the thresholds that its search found."""
    label, heldout, confusion = result.label, result.fit.heldout, (0, 0, 0, 0)
    if (thresholds := result.fit.thresholds) is not None:
        folds = data.once(heldout_fold_ids)[heldout.rows]
        said = heldout.scores > thresholds.take(folds, mode="clip").astype("f4")
        y = label.truth(heldout.rows)
        tp, positives, predicted = (int(np.count_nonzero(each)) for each in (y[said], y, said))
        fn = positives - tp + heldout.unlisted_positives
        tn = len(y) - predicted - (positives - tp) + heldout.unlisted_negatives
        confusion = tp, predicted - tp, fn, tn
    return len(label.positives), label.negatives, label.constant, *confusion


def _results(training: Training, labels: Array) -> Iterator[tuple[int, LabelResult]]:
    loaded, data = opened(training.loaded)
    size = None if training.shards == "auto" else training.shards
    shards = shards_of(training.loaded, size)
    columns = training.columns.get() if training.columns else None
    shortlists = bool(loaded.corpora)

    def label(index: int) -> Label:
        column = index if columns is None else int(columns[index])
        return loaded.preparation.label_at(column, shortlists=shortlists)

    for index in labels.tolist():
        checkpoint()
        yield index, train_label(loaded.learner, data, label(index), shards)
        if (mirror := training.mirror) is not None:
            yield mirror, placeholder(label(index).name, label(mirror))
