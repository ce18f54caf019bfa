"""What every fitted view has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.counts import Counts


class Graph(Protocol):
    """An ONNX graph that is being built. An input that is no name becomes a constant."""

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str: ...

    def double(self, value: Any) -> str: ...

    def single(self, value: Any) -> str: ...


@dataclass(frozen=True)
class ViewInput:
    """A block of rows, with what the linear view has made of them."""

    block: RawBlock
    schema: Schema  # with which the block was read
    counts: Mapping[str, Counts]  # by category or text column
    linear: Matrix
    vectors: Mapping[str, Array]  # by text column: the encoder's, where they are already known


class FeatureMap(ABC):
    """A view's features. It is a frozen dataclass of arrays and plain values, which are stored."""

    view: ClassVar[str]
    sparse: ClassVar[bool] = False  # whether its features are too many for a dense matrix

    @property
    @abstractmethod
    def features(self) -> int: ...

    @abstractmethod
    def transform(self, rows: ViewInput) -> Matrix:
        """float32, dense or CSR. No row depends on any other."""

    @abstractmethod
    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """Put each of some scores' addends, which are of its features, down to their sources."""

    @abstractmethod
    def check(self, linear_features: int, texts: list[str]) -> None:
        """Raises `ValueError` unless it holds together, and fits a model with these inputs."""

    def to_onnx(self, graph: Graph, linear: str) -> str:
        """Its features from the linear view's, both as doubles. Views of text have no graph."""
        raise NotImplementedError

    def state(self, prefix: str) -> tuple[dict[str, Any], dict[str, Array]]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        plain = {name: v for name, v in values.items() if not isinstance(v, np.ndarray)}
        return plain, {prefix + name: v for name, v in values.items() if name not in plain}

    @classmethod
    def from_state(cls, plain: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str) -> Self:
        names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        stored = {name: arrays[prefix + name] for name in names if prefix + name in arrays}
        return cls(**stored | {name: plain[name] for name in names if name in plain})


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def as_csr(matrix: Matrix) -> Matrix:
    """`csr_array(matrix)`, without the detour and the checks that would dwarf one row's work."""
    if sparse.issparse(matrix):
        return matrix
    count, width = matrix.shape
    cells = np.flatnonzero(matrix != 0)
    starts = np.searchsorted(cells, np.arange(count + 1) * width)
    return csr(matrix.ravel()[cells], cells % max(width, 1), starts, width)


def side_by_side(parts: list[Matrix], as_sparse: bool) -> Matrix:
    parts = [part for part in parts if part.shape[1]] or parts[:1]
    if not as_sparse:
        return np.hstack([dense(part) for part in parts]) if parts[1:] else dense(parts[0])
    parts = [as_csr(part) for part in parts]
    if len(parts) == 1 or parts[0].shape[0] != 1:
        return sparse.hstack(parts, format="csr") if parts[1:] else parts[0]
    firsts = list(accumulate((part.shape[1] for part in parts), initial=0))
    values = np.concatenate([part.data for part in parts])
    indices = np.concatenate([p.indices + first for p, first in zip(parts, firsts, strict=False)])
    return csr(values, indices, np.array([0, len(values)]), firsts[-1])
