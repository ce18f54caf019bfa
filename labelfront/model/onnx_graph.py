"""Building an ONNX graph one operator at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from labelfront_runtime.arrays import Array


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its first output. An input that is no name becomes a constant."""
        name = f"{kind}_{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [name, f"{name}_indices"] if kind == "TopK" else [name]
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return name

    def double(self, value: Any) -> str:
        return self.op("Cast", value, to=TensorProto.DOUBLE)

    def single(self, value: Any) -> str:
        return self.op("Cast", value, to=TensorProto.FLOAT)

    def columns(self, matrix: str, indices: Any) -> str:
        return self.op("Gather", matrix, indices, axis=1)

    def replaced(self, matrix: str, width: int, parts: list[tuple[Array, str]]) -> str:
        """The matrix with these columns taken from these parts instead."""
        sources, first = np.arange(width), width
        for indices, _ in parts:
            sources[indices] = first + np.arange(len(indices))
            first += len(indices)
        return self.columns(
            self.op("Concat", matrix, *(name for _, name in parts), axis=1), sources
        )

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
