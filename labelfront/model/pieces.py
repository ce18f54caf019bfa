"""A piece of a model: some labels' predictors, which one worker writes for `lay_out`."""

import json
import statistics
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from labelfront.learners.columns import ResultColumns
from labelfront.learners.opposites import OPPOSITE
from labelfront.learners.voters import Voters
from labelfront.model.tensors import TensorWriter
from labelfront_runtime.arrays import Array
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.views.trees import Trees


def write_piece(path: Path, batches: Iterable[ResultColumns], features: int) -> None:
    """Holds one batch at a time."""
    with ExitStack() as stack:
        piece = _Piece(TensorWriter(path, stack), features)
        for results in batches:
            piece.add(results)
        piece.finish()


class _Piece:
    def __init__(self, tensors: TensorWriter, features: int) -> None:
        self._tensors = tensors
        self._features = features
        self._names: list[str] = []
        self._opposite: int | None = None
        self._kernels: dict[Kernel, int] = {}
        tensors.append("expansions.rows", np.zeros(0, np.int64))
        tensors.append("expansions.coefficients", np.zeros(0))
        self._append(Trees.none().arrays())

    def add(self, results: ResultColumns) -> None:
        opposite, by_label = results.has_detail(OPPOSITE), results.cells("voters")
        for index in np.flatnonzero(opposite).tolist():
            self._opposite, by_label[index] = len(self._names) + index, ()
        self._names += results.cells("name")
        counts, bias = np.fromiter(map(len, by_label), np.int32), np.zeros(len(results))
        for index in np.flatnonzero((counts == 0) & ~opposite).tolist():
            bias[index] = statistics.median(results.bias.at(index).tolist())
        voters = Voters.of([voter for label in by_label for voter in label], self._features)
        self._append(
            {
                "labels.bias": bias,
                "labels.voters": counts,
                "labels.compressed": results.column("compressed").astype(np.uint8),
                "voters.bias": results.bias.values[(counts > 0).repeat(results.bias.lengths)],
                "voters.length": voters.lengths,
                "voters.step": voters.steps,
                "voters.bytes": voters.value_bytes,
                "dense": voters.dense,
                "sparse.features": voters.features,
                "sparse.values": voters.values,
            }
        )
        self._add_extras(results)

    def _add_extras(self, results: ResultColumns) -> None:
        terms, nodes = np.zeros((2, len(results)), np.int32)
        kernels = np.full(len(results), -1, np.int32)
        for index in compress(range(len(results)), results.cells("extras")):
            expansion, trees, _ = results.labels[index].unpacked_extras()
            if expansion:
                kernels[index] = self._kernels.setdefault(expansion.kernel, len(self._kernels))
                terms[index] = len(expansion.rows)
                self._tensors.append("expansions.rows", expansion.rows)
                self._tensors.append("expansions.coefficients", expansion.coefficients)
            if trees:
                nodes[index] = len(trees)
                self._append(trees.arrays())
        self._append({"labels.kernel": kernels, "labels.terms": terms, "labels.nodes": nodes})

    def _append(self, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            self._tensors.append(name, array)

    def finish(self) -> None:
        kernels = [asdict(kernel) for kernel in self._kernels]
        document = {"labels": self._names, "kernels": kernels, "opposite": self._opposite}
        self._tensors.finish({"document": encoded(document)})


def encoded(document: Any) -> Array:
    return np.frombuffer(json.dumps(document).encode(), np.uint8)
