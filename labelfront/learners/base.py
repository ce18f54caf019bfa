"""What every learner is given and what it gives back. Nothing here knows of Ray."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from labelfront.selection.split import Split
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import Notice
from labelfront_runtime.kernels import Kernel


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

    @property
    def rows(self) -> int:
        return int(self.starts[-1])


@dataclass(frozen=True)
class Label:
    """One binary problem."""

    name: str
    y: Array  # int8 per row: 1, 0, or -1 where the value is missing

    def rng(self, seed: int) -> np.random.Generator:
        """The label's own stream, which no other label and no order of labels can change."""
        digest = hashlib.sha256(self.name.encode()).digest()
        return np.random.default_rng([seed, int.from_bytes(digest)])


@dataclass(frozen=True)
class Expansion:
    """Σ coefficient · k(x, training row)."""

    kernel: Kernel
    rows: Array  # int64, ascending: the support vectors' places among all training rows
    coefficients: Array  # float64


@dataclass(frozen=True)
class Predictor:
    """score = median over voters of (x · weights + bias), plus the expansion. Above 0 is a yes."""

    bias: Array  # float64 (voters,)
    weights: Array | None = None  # float32 (voters, features); None for no linear part
    expansion: Expansion | None = None


@dataclass(frozen=True)
class LabelFit:
    """A trained label."""

    predictor: Predictor
    # float32 per row, on the predictor's scale: a score from a model, blend and threshold that
    # the row had no part in choosing. NaN where the row has none.
    heldout: Array
    # Small and JSON-ready: `convergence` (fitness by generation), `front`, `chosen`, …
    details: Mapping[str, Any] = field(default_factory=dict)
    # What `reselect` needs to build another member's fit without training.
    arrays: Mapping[str, Array] = field(default_factory=dict)
    # Messages name no label: the job groups equal notices and adds the labels' names.
    notices: Sequence[Notice] = ()


# A shard's side of a fitness evaluation: one request in, one answer out.
Evaluator = Callable[[Any], Any]


class Crew(Protocol):
    """The shards that evaluate one label's fitness, in this process or on other workers."""

    @property
    def size(self) -> int: ...

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        """Give shard i the evaluator `make(data, *arguments[i])`, in place of any before it."""

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        """Put request i to shard i, all at once. Raises if the job has been cancelled."""


class LocalCrew:
    """Shards that take turns in this process."""

    def __init__(self, data: TrainingData, size: int = 1) -> None:
        self.size = size
        self._data = data
        self._evaluators: list[Evaluator] = []

    def start(self, make: Callable[..., Evaluator], arguments: Sequence[tuple[Any, ...]]) -> None:
        self._evaluators = [make(self._data, *own) for own in arguments]

    def ask(self, requests: Sequence[Any]) -> list[Any]:
        pairs = zip(self._evaluators, requests, strict=True)
        return [evaluate(request) for evaluate, request in pairs]


class Learner(Protocol):
    """A method with its parameters. It keeps no state, and can be pickled."""

    @property
    def version(self) -> str:
        """Changes whenever the same data, spec and seed would give another model."""

    @property
    def holdout(self) -> float:
        """The share of rows that `Split.holdout` must mark."""

    @property
    def scale(self) -> bool:
        """Whether preprocessing scales the features."""

    def notices(self, data: TrainingData) -> list[Notice]:
        """What the job should say about this data, from its shape alone."""

    def round_seconds(self, data: TrainingData) -> float:
        """Roughly one core's time for one `Crew.ask`, from the shape: is sharding worth it?"""

    def share(self, data: TrainingData) -> dict[str, Array]:
        """Work done once for all labels, such as a Gram matrix. It becomes `data.shared`."""

    def fit(self, data: TrainingData, label: Label, crew: Crew) -> LabelFit:
        """Train one label that has both classes. The crew's size never changes the result."""
