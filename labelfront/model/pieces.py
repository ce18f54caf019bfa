"""A piece of a model: some labels' predictors, which one worker writes for `join`."""

import json
import statistics
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from labelfront.learners.base import Predictor
from labelfront.model.tensors import TensorWriter
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.views.trees import Trees
from labelfront_runtime.weights import SPARSE_BELOW, narrowed

DENSE = -1  # the length of a voter that has a weight for every feature

_LABEL = np.dtype(
    [
        ("bias", "f8"),
        ("voters", "i4"),
        ("kernel", "i4"),
        ("terms", "i4"),
        ("nodes", "i4"),
        ("compressed", "u1"),
    ]
)
_VOTER = np.dtype([("bias", "f8"), ("length", "i4"), ("step", "f4"), ("bytes", "i1")])


def write_piece(path: Path, labels: Iterable[tuple[str, Predictor | None]], features: int) -> None:
    """Holds one label at a time. Of two classes, one may have None: it is the other's opposite."""
    with ExitStack() as stack:
        piece = _Piece(TensorWriter(path, stack), features)
        for name, predictor in labels:
            piece.add(name, predictor)
        piece.finish()


class _Piece:
    def __init__(self, tensors: TensorWriter, features: int) -> None:
        self._tensors = tensors
        self._features = features
        self._names: list[str] = []
        self._opposite: str | None = None
        self._kernels: dict[Kernel, int] = {}
        self._labels: list[tuple[float, int, int, int, int, bool]] = []
        self._voters: list[tuple[float, int, float, int]] = []
        tensors.append("dense", np.zeros((0, features), np.float32))
        tensors.append("sparse.features", np.zeros(0, np.int32))
        tensors.append("sparse.values", np.zeros(0, np.float32))
        tensors.append("expansions.rows", np.zeros(0, np.int64))
        tensors.append("expansions.coefficients", np.zeros(0))
        self._add_trees(Trees.none())

    def add(self, name: str, predictor: Predictor | None) -> None:
        self._names.append(name)
        if predictor is None:
            self._opposite, predictor = name, Predictor(np.zeros(1))
        bias, voters, kernel, terms = 0.0, 0, -1, 0
        if predictor.weights is None:
            bias = statistics.median(predictor.bias.tolist())
        else:
            voters = len(predictor.bias)
            for voter in range(voters):
                self._add_voter(*_entries(predictor.weights, voter), predictor.bias[voter])
        if expansion := predictor.expansion:
            kernel = self._kernels.setdefault(expansion.kernel, len(self._kernels))
            terms = len(expansion.rows)
            self._tensors.append("expansions.rows", expansion.rows)
            self._tensors.append("expansions.coefficients", expansion.coefficients)
        if predictor.trees:
            self._add_trees(predictor.trees)
        nodes = len(predictor.trees or ())
        self._labels.append((bias, voters, kernel, terms, nodes, predictor.compressed))

    def _add_trees(self, trees: Trees) -> None:
        for name, array in trees.arrays().items():
            self._tensors.append(name, array)

    def _add_voter(self, features: Array, weights: Array, bias: float) -> None:
        if len(features) < SPARSE_BELOW * self._features:
            values, step = narrowed(weights)
            self._tensors.append("sparse.features", features)
            self._tensors.append("sparse.values", values)
            self._voters.append((bias, len(features), step, values.itemsize))
        else:
            row = np.zeros((1, self._features), np.float32)
            row[0, features] = weights
            self._tensors.append("dense", row)
            self._voters.append((bias, DENSE, 1.0, 4))

    def finish(self) -> None:
        kernels = [asdict(kernel) for kernel in self._kernels]
        document = {"labels": self._names, "kernels": kernels, "opposite": self._opposite}
        arrays = {"document": encoded(document)}
        for prefix, records in (
            ("labels", np.array(self._labels, _LABEL)),
            ("voters", np.array(self._voters, _VOTER)),
        ):
            arrays |= {f"{prefix}.{name}": records[name] for name in records.dtype.names or ()}
        self._tensors.finish(arrays, {})


def encoded(document: Any) -> Array:
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


def _entries(weights: Matrix, voter: int) -> tuple[Array, Array]:
    """The features on which a voter has a weight, and those weights."""
    if isinstance(weights, np.ndarray):
        features = np.flatnonzero(weights[voter])
        return features, np.asarray(weights[voter, features], np.float32)
    cells = slice(*weights.indptr[voter : voter + 2])
    kept = weights.data[cells] != 0
    return weights.indices[cells][kept], np.asarray(weights.data[cells][kept], np.float32)
