"""One trained label, as it is stored between the trainer and the artifacts."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.learners.earlier_results import upgraded
from labelfront.learners.packed import Packed
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown

FORMAT_VERSION = 3


@dataclass(frozen=True)
class LabelResult:
    label: Label
    fit: LabelFit

    @property
    def name(self) -> str:
        return self.label.name

    @classmethod
    def of(cls, packed: Packed) -> Self:
        return cls(packed.label(), packed.fit())

    def packed(self) -> Packed:
        return Packed.of(self.label, self.fit)

    def to_bytes(self) -> bytes:
        return pack((FORMAT_VERSION, *self.packed()), {})

    @classmethod
    def from_bytes(cls, content: bytes, folds: Array | None = None) -> Self:
        return cls.of(read_packed(content, folds))


def read_packed(content: bytes, folds: Array | None = None) -> Packed:
    """Only the results of earlier formats need each row's fold: see `upgraded`."""
    document, arrays = unpack(content)
    version = document["format_version"] if isinstance(document, dict) else document[0]
    if version > FORMAT_VERSION:
        raise InputError(
            "newer_format",
            f"This label is stored in format {version}, and this version "
            f"of Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
        )
    if version < FORMAT_VERSION:
        return Packed.of(*upgraded(document, arrays, folds))
    return Packed._make(document[1:])


class PackedResults(Sequence[LabelResult]):
    """Results that can be had without unpacking each."""

    @abstractmethod
    def packed(self) -> Iterator[Packed]: ...


def packed(results: Sequence[LabelResult]) -> Iterator[Packed]:
    if isinstance(results, PackedResults):
        return results.packed()
    return (result.packed() for result in results)


def train_label(learner: Learner, data: TrainingData, label: Label, shards: Shards) -> LabelResult:
    """A label with one class gets a constant predictor."""
    if label.constant:
        bias = np.array([1.0 if len(label.positives) else -1.0])
        return LabelResult(label, LabelFit(Predictor(bias), HeldOutScores.none()))
    fit = learner.fit(data, label, shards)
    if not _is_finite(fit.predictor):
        raise FloatingPointError(f"The model of {shown(label.name)} is not finite.")
    return LabelResult(label, fit)


def _is_finite(predictor: Predictor) -> bool:
    coefficients = predictor.expansion.coefficients if predictor.expansion else None
    weights: Matrix = predictor.weights
    parts = (predictor.bias, weights.data if sparse.issparse(weights) else weights, coefficients)
    leaves = predictor.trees.value if predictor.trees else None
    return all(part is None or np.isfinite(part).all() for part in (*parts, leaves))
