"""What every learner is given and what it gives back. Nothing here knows of Ray."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from scipy import sparse

from labelfront.splits.split import Split
from labelfront.views.base import Layout
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import Notice
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.views.numbers import select
from labelfront_runtime.views.trees import Trees

T = TypeVar("T")


@dataclass(frozen=True)
class TrainingData:
    """A job's preprocessed rows. All arrays are read-only."""

    # All dense or all CSR. Indexing may fetch a block from another node, and all blocks together
    # may not fit in memory: take one at a time, and keep none.
    blocks: Sequence[Matrix]
    starts: Array  # block b holds rows starts[b] to starts[b + 1]
    features: int
    sparse: bool
    stored: int  # values held in all blocks
    split: Split
    positives_per_label: float  # the mean over the dataset's labels, not only the job's
    seed: int
    shared: Mapping[str, Array] = field(default_factory=dict)  # from `Learner.share`
    # int8 CSC, rows × all of the dataset's labels: 1, or -1 for a missing value.
    labels: Matrix = None
    # Ascending rows that leave every label's value out. They have no cell in `labels`.
    unlabelled: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    views: Layout | None = None  # None where all features are the linear view's
    # The `Corpus` of each partition of the rare labels. As with blocks, keep none.
    corpora: Sequence[Any] = ()

    @property
    def layout(self) -> Layout:
        return self.views or Layout.linear(self.features)

    @property
    def rows(self) -> int:
        return int(self.starts[-1])

    def once(self, make: Callable[["TrainingData"], T]) -> T:
        """`make(self)`, kept for the labels that follow."""
        made: dict[object, T] = vars(self).setdefault("_made", {})
        if make not in made:
            made[make] = make(self)
        return made[make]

    def by_block(self, rows: Array) -> Iterator[tuple[Matrix, Array]]:
        """Each block that has some of these ascending rows, and their indices in it."""
        cuts = np.searchsorted(rows, self.starts)
        for index in np.flatnonzero(np.diff(cuts)).tolist():
            yield self.blocks[index], rows[cuts[index] : cuts[index + 1]] - self.starts[index]

    def pieces(self, rows: Array, features: Array | None = None) -> Iterator[Matrix]:
        """Some rows, or some features of them, a block at a time. Both must ascend."""
        for block, block_rows in self.by_block(rows):
            piece = block[block_rows] if len(block_rows) < block.shape[0] else block
            yield piece if features is None else select(piece, features)

    def take(self, rows: Array, features: Array | None = None) -> Matrix:
        """A copy of their `pieces`, in one."""
        parts = list(self.pieces(rows, features))
        if not self.sparse:
            return np.concatenate(parts)
        joined = sparse.vstack(parts, format="csr")
        joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
        return joined


def heldout_fold_ids(data: TrainingData) -> Array:
    return data.split.heldout_folds.ids


def held_rows(data: TrainingData) -> Array:
    """The labelled rows of the hold-out."""
    return np.setdiff1d(np.flatnonzero(data.split.holdout), data.unlabelled)


@dataclass(frozen=True)
class Label:
    """One binary problem."""

    name: str
    rows: int
    positives: Array  # ascending rows
    missing: Array  # ascending rows that leave the value out
    # Further rows, which leave every label's value out. Shortlists only count them, so that such a
    # row costs no label anything. `y` has them as 0.
    unlabelled: int = 0
    column: int = field(default=0, compare=False)  # among the dataset's labels, while it trains
    by_name: bool = False  # It has no positives, and is suggested by its name.

    @classmethod
    def of(cls, name: str, y: Array) -> Self:
        return cls(name, len(y), np.flatnonzero(y == 1), np.flatnonzero(y < 0))

    @classmethod
    def in_column(cls, name: str, labels: Matrix, column: int, unlabelled: int) -> Self:
        """The label in one column of `TrainingData.labels`."""
        cells = slice(labels.indptr[column], labels.indptr[column + 1])
        rows, values = labels.indices[cells].astype(np.int64), labels.data[cells]
        return cls(name, labels.shape[0], rows[values > 0], rows[values < 0], unlabelled, column)

    def listing(self, unlabelled: Array) -> Self:
        """The same label, with the unlabelled rows listed among its `missing` ones."""
        missing = np.union1d(self.missing, unlabelled) if len(self.missing) else unlabelled
        return replace(self, missing=missing, unlabelled=0)

    @cached_property
    def y(self) -> Array:
        """int8 per row: 1, 0, or -1 where the value is missing."""
        y = np.zeros(self.rows, np.int8)
        y[self.positives], y[self.missing] = 1, -1
        y.flags.writeable = False
        return y

    def truth(self, rows: Array) -> Array:
        """int8 for each of these rows: 1 where it is positive, and otherwise 0."""
        after = self.positives.searchsorted(rows, "right")
        return (after - self.positives.searchsorted(rows)).astype(np.int8)

    @property
    def negatives(self) -> int:
        return self.rows - len(self.positives) - len(self.missing) - self.unlabelled

    @property
    def constant(self) -> bool:
        """Whether the label lacks positives or negatives, and has nothing else to go by."""
        return not (self.by_name or (len(self.positives) and self.negatives))

    @property
    def log_odds(self) -> float:
        """The log odds of a row about which nothing is known, by Laplace's rule."""
        return float(np.log((len(self.positives) + 1) / (self.negatives + 1)))

    def rng(self, seed: int) -> np.random.Generator:
        """The label's own stream, which no other label and no order of labels can change."""
        digest = hashlib.sha256(self.name.encode()).digest()
        return np.random.default_rng([seed, int.from_bytes(digest)])

    def seed(self, seed: int) -> int:
        """63 bits of the label's own, for compiled code. It costs a tenth of `rng`."""
        return int.from_bytes(hashlib.sha256(f"{seed} {self.name}".encode()).digest()[:8]) >> 1


@dataclass(frozen=True)
class Expansion:
    """Σ coefficient · k(x, training row)."""

    kernel: Kernel
    rows: Array  # int64, ascending: the support vectors' indices among all training rows
    coefficients: Array  # float64


@dataclass(frozen=True)
class Predictor:
    """raw score = median over voters of (x · weights + bias), + expansion + trees."""

    bias: Array  # float64 (voters,)
    weights: Matrix | None = None  # (voters, features), dense or CSR; None for no linear part
    expansion: Expansion | None = None
    trees: Trees | None = None
    compressed: bool = False  # whether that sum goes through the runtime's `compress`


@dataclass(frozen=True)
class HeldOutScores:
    """A label's raw scores of held-out rows, each from a model that the row had no part in.

    A learner may list every held-out row, or only those on which the label is at all likely. The
    others then lie below any threshold. A row's truth has no part in whether it is listed, except
    that a row whose value is missing never is.
    """

    rows: Array  # ascending
    scores: Array  # float32, on the predictor's scale
    unlisted_negatives: int = 0
    unlisted_positives: int = 0

    @classmethod
    def of(cls, scores: Array, y: Array) -> Self:
        """From a score for each training row, which is NaN where the row was not held out."""
        rows = np.flatnonzero(np.isfinite(scores) & (y >= 0))
        return cls(rows, scores[rows].astype(np.float32))

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.float32))

    @property
    def lists_all(self) -> bool:
        return not (self.unlisted_negatives or self.unlisted_positives)


@dataclass(frozen=True)
class LabelFit:
    """A trained label: a raw scorer and its held-out scores. The stage `decide` does the rest."""

    predictor: Predictor
    heldout: HeldOutScores
    # A search may find a threshold for each fold, without that fold's rows, and last one for the
    # model. A threshold is infinite where none serves the metric.
    thresholds: Array | None = None
    signal: bool = True  # whether that search found the scores any better than chance
    # The slope and intercept, where the label shares them with others and fits none of its own.
    calibration: tuple[float, float] | None = None
    # Small and JSON-ready: `convergence` (fitness by generation), `views`, `front`, …
    details: Mapping[str, Any] = field(default_factory=dict)
    # What `reselect` needs to build another member's fit without training.
    arrays: Mapping[str, Array] = field(default_factory=dict)
    # Messages name no label: the job groups equal notices and adds the labels' names.
    notices: Sequence[Notice] = ()


# A shard's side of a fitness evaluation: one request in, one answer out.
Evaluator = Callable[[Any], Any]


class Shards(Protocol):
    """The shards that evaluate one label's fitness, in this process or on other workers."""

    @property
    def size(self) -> int: ...

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        """Give shard i the evaluator `make(data, *arguments[i])`, in place of any before it."""

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        """Put request i to shard i, all at once. Raises if the job has been cancelled."""


class LocalShards:
    """Shards that take turns in this process."""

    def __init__(self, data: TrainingData, size: int = 1) -> None:
        self.size = size
        self._data = data
        self._evaluators: list[Evaluator] = []

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        self._evaluators = [make(self._data, *shard_arguments) for shard_arguments in arguments]

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        pairs = zip(self._evaluators, requests, strict=True)
        return [evaluate(request) for evaluate, request in pairs]


class Learner(ABC):
    """A method with its parameters. It keeps no state, and can be pickled."""

    version: ClassVar[str]  # It changes whenever the same data and spec would give another model.

    @property
    def pieces(self) -> int:
        """The pieces in which the shared work goes on after `share`, on several workers."""
        return 0

    @property
    def holdout(self) -> float:
        """The share of rows that `Split.holdout` must mark. With none, the folds validate."""
        return 0.0

    @property
    def features(self) -> FeatureSettings:
        """What becomes of a row."""
        return FeatureSettings()

    def notices(self, data: TrainingData) -> list[Notice]:
        """What the job should say about this data, from its shape alone."""
        return []

    def round_seconds(self, data: TrainingData) -> float:
        """Roughly one core's time for one `Shards.ask`, from the shape: is sharding worth it?"""
        return 0.0

    def share(self, data: TrainingData) -> dict[str, Array]:
        """Work done once for all labels, such as a Gram matrix. It becomes `data.shared`."""
        return {}

    def share_piece(self, data: TrainingData, index: int) -> Any:
        """`data.shared` has what `share` gave, and `data.corpora` are there."""
        raise NotImplementedError

    def join_pieces(
        self, data: TrainingData, pieces: list[Any], shards: Shards
    ) -> dict[str, Array]:
        """More arrays for `data.shared`."""
        raise NotImplementedError

    @abstractmethod
    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        """Train one label that has both classes. The number of shards never changes the result."""
