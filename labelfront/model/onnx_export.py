"""A model as an ONNX graph, preprocessing included. It follows `Panel.scores` step by step."""

import json
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from labelfront_runtime.arrays import Array
from labelfront_runtime.messages import listed
from labelfront_runtime.model_file import FORMAT_VERSION, ModelFile
from labelfront_runtime.panel import Expansions, Panel
from labelfront_runtime.views.numbers import LARGEST, NumberMap

MAX_BYTES = 2**25  # of parameters; the graph is built in memory
OPSET, IR_VERSION = 17, 8


def obstacle(model: ModelFile) -> str | None:
    """Why the model cannot be exported, if it cannot."""
    if columns := [part.column for part in model.preprocessor.terms]:
        return f"ONNX export takes numeric features, and these are not: {listed(columns)}."
    if model.size > MAX_BYTES:
        return (
            f"Its parameters would take {model.size / 2**20:,.0f} MiB, and the limit for ONNX "
            f"export is {MAX_BYTES // 2**20} MiB."
        )
    return None


def to_onnx(model: ModelFile) -> bytes:
    """Input `X`: float32, rows × the number columns, NaN where missing. Output `scores`."""
    schema = model.preprocessor.input_schema
    graph = _Graph()
    panel = model.panel(0, len(model.labels))
    rows = _preprocess(graph, model.preprocessor.input_numbers)
    total = graph.op("Add", _votes(graph, rows, panel), panel.bias)
    for part in panel.expansions:
        spread = _spread(graph, [(part.labels, _expansion(graph, rows, part))], len(panel.bias))
        total = graph.op("Add", total, spread)
    graph.nodes.append(helper.make_node("Cast", [total], ["scores"], to=TensorProto.FLOAT))

    inputs = helper.make_tensor_value_info("X", TensorProto.FLOAT, ["rows", schema.number_count])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", len(panel.bias)])
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "labelfront", [inputs], [scores], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="labelfront",
        model_version=FORMAT_VERSION,
    )
    described = {"labels": model.labels, "calibration": model.calibration.tolist()}
    if schema.width is None:
        described["columns"] = schema.number_names
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items()})
    return bytes(proto.SerializeToString())


class _Graph:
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

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _preprocess(graph: _Graph, numbers: NumberMap) -> str:
    raw = graph.op("Gather", "X", numbers.columns, axis=1)
    filled = graph.op("Where", graph.op("IsNaN", raw), numbers.fill, graph.double(raw))
    scaled = graph.op("Mul", graph.op("Sub", filled, numbers.offset), numbers.factor)
    single = graph.op("Cast", scaled, to=TensorProto.FLOAT)
    return graph.double(graph.op("Clip", single, np.float32(-LARGEST), np.float32(LARGEST)))


def _votes(graph: _Graph, rows: str, panel: Panel) -> str:
    """Each label's median voter, or 0 where it has none."""
    if not panel.voters.any():
        return _spread(graph, [], len(panel.bias))
    linear = graph.op("MatMul", rows, graph.double(panel.weights))
    linear = graph.op("Add", linear, panel.voter_bias)
    if (panel.voters == 1).all():
        return linear
    medians = []
    for labels, columns in panel.votes():
        count = columns.shape[1]
        ranked = graph.op("TopK", graph.op("Gather", linear, columns, axis=1), [count], axis=2)
        middle = (graph.op("Gather", ranked, at, axis=2) for at in ((count - 1) // 2, count // 2))
        medians.append((labels, graph.op("Mul", graph.op("Add", *middle), 0.5)))
    return _spread(graph, medians, len(panel.bias))


def _expansion(graph: _Graph, rows: str, part: Expansions) -> str:
    kernel, vectors = part.kernel, part.support[part.used]
    vectors = vectors if isinstance(vectors, np.ndarray) else vectors.toarray()
    products = graph.op("MatMul", rows, graph.double(vectors.T))
    # Factors are vectors: ONNX Runtime would fold a scalar into the product, in single precision.
    if kernel.kind == "poly":
        scaled = graph.op("Mul", products, np.full(len(vectors), kernel.gamma))
        values = graph.op("Pow", graph.op("Add", scaled, float(kernel.coef0)), float(kernel.degree))
    else:
        own = graph.op("ReduceSum", graph.op("Mul", rows, rows), [1])
        squares = graph.op("Add", own, np.square(vectors, dtype=np.float64).sum(axis=1))
        closeness = graph.op("Sub", graph.op("Add", products, products), squares)
        values = graph.op("Exp", graph.op("Mul", closeness, np.full(len(vectors), kernel.gamma)))
    return graph.op("MatMul", values, part.coefficients)


def _spread(graph: _Graph, parts: list[tuple[Array, str]], width: int) -> str:
    """A column for every label: from the part that has that label, or else zeros."""
    shape = graph.op("Concat", graph.op("Shape", "X", end=1), [1], axis=0)
    zeros = graph.op("ConstantOfShape", shape, value=numpy_helper.from_array(np.zeros(1)))
    sources, first = np.zeros(width, dtype=np.int64), 1
    for labels, _ in parts:
        sources[labels] = first + np.arange(len(labels))
        first += len(labels)
    joined = graph.op("Concat", zeros, *(name for _, name in parts), axis=1)
    return graph.op("Gather", joined, sources, axis=1)
