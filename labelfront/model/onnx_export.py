"""A model as an ONNX graph, preprocessing included."""

import json

import numpy as np
from onnx import TensorProto, helper

from labelfront.model.onnx_decisions import decide
from labelfront.model.onnx_graph import Graph
from labelfront_runtime.arrays import Array
from labelfront_runtime.model_file import FORMAT_VERSION, ModelFile
from labelfront_runtime.scorer import FLOOR, KNEE, ORIGIN, RISE, SLOPE, Expansions, Scorer
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.preprocessor import Preprocessor

OPSET, IR_VERSION = 17, 8
_ML_OPSET = helper.make_opsetid("ai.onnx.ml", 3)


def to_onnx(model: ModelFile) -> bytes:
    """Input `X`: float32, rows × the number columns, NaN where missing.

    Outputs, each rows × labels: `scores`, `predictions` (0 or 1) and `probabilities`.
    """
    schema = model.preprocessor.input_schema
    graph = Graph()
    raw = _raw_scores(graph, model.preprocessor, model.scorer)
    scores, probabilities = decide(graph, raw, model.decisions)
    outputs = []
    for name, value, kind in (
        ("scores", scores, TensorProto.FLOAT),
        ("predictions", graph.op("Greater", graph.single(scores), np.float32(0)), TensorProto.INT8),
        ("probabilities", probabilities, TensorProto.FLOAT),
    ):
        graph.nodes.append(helper.make_node("Cast", [value], [name], to=kind))
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows", len(model.labels)]))

    inputs = helper.make_tensor_value_info("X", TensorProto.FLOAT, ["rows", schema.number_count])
    opsets = [helper.make_opsetid("", OPSET)]
    if model.scorer.forest or model.preprocessor.rates:
        opsets.append(_ML_OPSET)
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "labelfront", [inputs], outputs, graph.constants),
        opset_imports=opsets,
        ir_version=IR_VERSION,
        producer_name="labelfront",
        model_version=FORMAT_VERSION,
    )
    rule = model.decisions
    # The sigmoids are described for the graph's scores, which are less their thresholds.
    sigmoids = np.c_[rule.slopes, rule.intercepts + rule.slopes * rule.finite_thresholds]
    described = {"labels": model.labels, "calibration": sigmoids.tolist()}
    if schema.width is None:
        described["columns"] = schema.number_names
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items()})
    return bytes(proto.SerializeToString())


def _raw_scores(graph: Graph, preprocessor: Preprocessor, scorer: Scorer) -> str:
    """It follows `Scorer.scores` step by step."""
    rows, parts = preprocessor.to_onnx(graph, "X"), []
    for table in scorer.tables:
        weights = dense(table.select(np.arange(preprocessor.features)))
        parts.append(graph.op("Add", _product(graph, rows, preprocessor, weights), table.bias))
    if len(scorer.fixed):
        shape = graph.op("Concat", graph.op("Shape", "X", end=1), [1], axis=0)
        parts.append(graph.op("Expand", scorer.bias[None, scorer.fixed], shape))
    linear = graph.op("Concat", *parts, axis=1)
    changed = []
    for labels, columns in scorer.ensembles:
        count = columns.shape[1]
        ranked = graph.op("TopK", graph.columns(linear, columns), [count], axis=2)
        middle = (graph.op("Gather", ranked, at, axis=2) for at in ((count - 1) // 2, count // 2))
        changed.append((labels, graph.op("Mul", graph.op("Add", *middle), 0.5)))
    width = len(scorer.bias)
    total = graph.replaced(graph.columns(linear, scorer.columns), width, changed)
    for part in scorer.expansions:
        added = graph.op("Add", graph.columns(total, part.labels), _expansion(graph, rows, part))
        total = graph.replaced(total, width, [(part.labels, added)])
    if forest := scorer.forest:
        added = graph.op("Add", graph.columns(total, forest.labels), forest.to_onnx(graph, rows))
        total = graph.replaced(total, width, [(forest.labels, added)])
    if scorer.opposite is not None:
        negated = graph.op("Neg", graph.columns(total, [1 - scorer.opposite]))
        total = graph.replaced(total, width, [(np.array([scorer.opposite]), negated)])
    if scorer.compressed is not None:
        labels = np.flatnonzero(scorer.compressed)
        curved = _compress(graph, graph.columns(total, labels))
        total = graph.replaced(total, width, [(labels, curved)])
    return graph.double(graph.single(total))


def _compress(graph: Graph, scores: str) -> str:
    above = graph.op("Sub", scores, FLOOR)
    seen = graph.op("Max", above, 0.0)
    rise = graph.op("Div", graph.op("Mul", seen, RISE), graph.op("Add", seen, KNEE))
    return graph.op("Add", rise, graph.op("Add", graph.op("Mul", above, SLOPE), ORIGIN))


def _product(graph: Graph, rows: str, preprocessor: Preprocessor, weights: Array) -> str:
    """All features times their weights. Those of `rates` are not in `rows`, and are looked up."""
    if not (rates := preprocessor.rates):
        return graph.op("MatMul", rows, graph.double(weights))
    others, of_rates = np.split(weights, [preprocessor.spans[rates.view].start])
    # An unknown value has the feature -1, which gets a last row of zeros.
    table = graph.double(np.pad(of_rates * np.float32(rates.factor), [(0, 1), (0, 0)]))
    features = rates.features_to_onnx(graph, "X", preprocessor.input_schema)
    added = graph.op("ReduceSum", graph.op("Gather", table, features), [1], keepdims=0)
    return graph.op("Add", graph.op("MatMul", rows, graph.double(others)), added)


def _expansion(graph: Graph, rows: str, part: Expansions) -> str:
    kernel, vectors = part.kernel, dense(part.support[part.used])
    products = graph.op("MatMul", rows, graph.double(vectors.T))
    # Factors are vectors: ONNX Runtime would fold a scalar into the product, in single precision.
    if kernel.kind == "poly":
        scaled = graph.op("Mul", products, np.full(len(vectors), kernel.gamma))
        values = graph.op("Pow", graph.op("Add", scaled, float(kernel.coef0)), float(kernel.degree))
    else:
        row_squares = graph.op("ReduceSum", graph.op("Mul", rows, rows), [1])
        squares = graph.op("Add", row_squares, np.square(vectors, dtype=np.float64).sum(axis=1))
        closeness = graph.op("Sub", graph.op("Add", products, products), squares)
        values = graph.op("Exp", graph.op("Mul", closeness, np.full(len(vectors), kernel.gamma)))
    return graph.op("MatMul", values, dense(part.coefficients))
