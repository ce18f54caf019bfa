"""Writing `model.safetensors` a label at a time. docs/results.md describes the format."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from labelfront.learners.base import Predictor
from labelfront.model.tensors import TensorWriter
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.model_file import FORMAT, FORMAT_VERSION
from labelfront_runtime.views.preprocessor import Preprocessor


class ModelWriter:
    """Keeps a few numbers per label in memory, and one flag per training row."""

    def __init__(self, path: Path, preprocessor: Preprocessor, rows: int, stack: ExitStack) -> None:
        self._preprocessor = preprocessor
        self._tensors = TensorWriter(path, stack)
        self._labels: list[str] = []
        self._kernels: dict[Kernel, int] = {}
        self._supports = np.zeros(rows, dtype=bool)
        self._per_label: list[tuple[float, float, float, int, int, int]] = []
        self._add_voters(np.zeros((0, preprocessor.features)), np.zeros(0))
        self._add_terms(np.zeros(0), np.zeros(0))

    def add(self, name: str, predictor: Predictor, calibration: tuple[float, float]) -> None:
        bias, voters, kernel, terms = 0.0, 0, -1, 0
        if predictor.weights is None:
            bias = float(np.median(predictor.bias))
        else:
            voters = len(predictor.bias)
            self._add_voters(predictor.weights, predictor.bias)
        if expansion := predictor.expansion:
            kernel = self._kernels.setdefault(expansion.kernel, len(self._kernels))
            terms = len(expansion.rows)
            self._supports[expansion.rows] = True
            self._add_terms(expansion.rows, expansion.coefficients)
        self._labels.append(name)
        self._per_label.append((bias, *calibration, voters, kernel, terms))

    def finish(self, blocks: Iterable[RawBlock], job: Mapping[str, Any]) -> None:
        """`blocks` are the training rows, which are read only if some are support vectors."""
        preprocessing, arrays = self._preprocessor.state()
        document = {
            "labels": self._labels,
            "kernels": [asdict(kernel) for kernel in self._kernels],
            "preprocessing": preprocessing,
            "job": dict(job),
        }
        table = np.array(self._per_label)
        arrays |= {
            "document": np.frombuffer(json.dumps(document).encode(), np.uint8),
            "labels.bias": table[:, 0],
            "labels.calibration": table[:, 1:3],
            "labels.voters": table[:, 3].astype(np.int64),
            "labels.kernel": table[:, 4].astype(np.int64),
            "labels.terms": table[:, 5].astype(np.int64),
            "support.rows": np.flatnonzero(self._supports),
        }
        if self._supports.any():
            self._add_support(blocks)
        self._tensors.finish(arrays, {"format": FORMAT, "format_version": str(FORMAT_VERSION)})

    def _add_voters(self, weights: Array, bias: Array) -> None:
        self._tensors.append("voters.weights", np.asarray(weights, np.float32))
        self._tensors.append("voters.bias", np.asarray(bias, np.float64))

    def _add_terms(self, rows: Array, coefficients: Array) -> None:
        self._tensors.append("expansions.rows", np.asarray(rows, np.int64))
        self._tensors.append("expansions.coefficients", np.asarray(coefficients, np.float64))

    def _add_support(self, blocks: Iterable[RawBlock]) -> None:
        start = 0
        for block in blocks:
            chosen = np.flatnonzero(self._supports[start : start + block.rows])
            start += block.rows
            vectors = self._preprocessor.transform(block)[chosen]
            if self._preprocessor.sparse:
                self._tensors.append("support.values", vectors.data)
                self._tensors.append("support.features", vectors.indices.astype(np.int32))
                self._tensors.append("support.lengths", np.diff(vectors.indptr).astype(np.int64))
            else:
                self._tensors.append("support.vectors", vectors)
