"""The kernel view: Nyström features of an RBF kernel, on which a linear model is a kernel model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import exprel

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.base import FeatureMap, Graph, ViewInput, dense, require
from labelfront_runtime.views.numbers import select


@dataclass(frozen=True)
class KernelMap(FeatureMap):
    """exp(−γ‖x − landmark‖²) @ basis − centre, where x is a row's linear features `inputs`."""

    view = "kernel"

    inputs: Array  # int64, ascending
    landmarks: Array  # float32, landmarks × inputs
    basis: Array  # float32, landmarks × features
    centre: Array
    gamma: float

    @property
    def features(self) -> int:
        return len(self.centre)

    def transform(self, rows: ViewInput) -> Array:
        return self.of(select(rows.linear, self.inputs))

    def of(self, points: Matrix) -> Array:
        """Sums that BLAS may reorder are taken in float64."""
        return np.asarray(self.closeness(points) @ self._basis - self.centre, np.float32)

    def closeness(self, points: Matrix) -> Array:
        points = points.astype(np.float64)
        values = np.asarray(points @ self._landmarks.T)
        values *= 2
        values -= _squared_lengths(points)[:, None]
        values -= self._squares
        values *= self.gamma
        return np.asarray(np.exp(np.minimum(values, 0, out=values), out=values))

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """Integrated gradients from the row of zeros, along which each exponent moves evenly."""
        points = dense(select(rows.linear[addends.rows], self.inputs)).astype(np.float64)
        weights = dense(csr(addends.weights, addends.features, addends.starts, self.features))
        of_landmarks, start = weights @ self._basis.T, -self.gamma * self._squares
        way = self.gamma * (2 * points @ self._landmarks.T - (points * points).sum(axis=1)[:, None])
        slopes = of_landmarks * np.exp(np.maximum(start, start + way)) * exprel(-np.abs(way))
        gradients = 2 * slopes @ self._landmarks - slopes.sum(axis=1)[:, None] * points
        steps = sparse.csr_array(self.gamma * points * gradients)
        columns = sources.of_feature[self.inputs][steps.indices]
        base = of_landmarks @ np.exp(start) - weights @ self.centre
        return Attribution(csr(steps.data, columns, steps.indptr, sources.count), base)

    def check(self, linear_features: int, texts: list[str]) -> None:
        steps = np.diff(self.inputs, prepend=-1, append=linear_features)
        require(self.inputs.dtype == np.int64 and (steps > 0).all(), "a kernel's input is missing")
        count = len(self.landmarks)
        require(self.landmarks.shape == (count, len(self.inputs)), "a landmark is not whole")
        require(self.basis.shape == (count, self.features), "a kernel's basis is not whole")

    def to_onnx(self, graph: Graph, linear: str) -> str:
        points = graph.op("Gather", linear, self.inputs, axis=1)
        products = graph.op("MatMul", points, graph.double(self.landmarks.T))
        point_squares = graph.op("ReduceSum", graph.op("Mul", points, points), [1])
        apart = graph.op(
            "Sub",
            graph.op("Add", products, products),
            graph.op("Add", point_squares, self._squares),
        )
        # A vector: ONNX Runtime would fold a scalar into the product, in single precision.
        values = graph.op("Exp", graph.op("Mul", apart, np.full(len(self.landmarks), self.gamma)))
        features = graph.op("MatMul", values, graph.double(self.basis))
        return graph.double(graph.single(graph.op("Sub", features, self.centre)))

    @cached_property
    def _landmarks(self) -> Array:
        """By column, or SciPy would copy it for each product with sparse rows."""
        return self.landmarks.astype(np.float64, order="F")

    @cached_property
    def _basis(self) -> Array:
        return self.basis.astype(np.float64)

    @cached_property
    def _squares(self) -> Array:
        return np.asarray(np.square(self.landmarks, dtype=np.float64).sum(axis=1))


def _squared_lengths(points: Matrix) -> Array:
    if isinstance(points, np.ndarray):
        return np.asarray((points * points).sum(axis=1))
    rows = np.arange(points.shape[0]).repeat(np.diff(points.indptr))
    return np.bincount(rows, np.square(points.data), points.shape[0])
