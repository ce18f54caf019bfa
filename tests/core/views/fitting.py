"""Fitting views to blocks in memory."""

from itertools import accumulate

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from labelfront.model.onnx_graph import Graph
from labelfront.views.linear import fit_linear
from labelfront.views.summary import merge, summarise, term_columns


def summary_of(schema, blocks):
    blocks = list(blocks)
    *starts, rows = accumulate((block.rows for block in blocks), initial=0)
    kinds = term_columns(schema, None)
    pairs = zip(blocks, starts, strict=True)
    return merge([summarise(block, kinds, start, rows)[0] for block, start in pairs if block.rows])


def fit_blocks(schema, blocks, scale=True, without=None):
    blocks = list(blocks)
    summary, numbers = summary_of(schema, blocks), [block.numbers for block in blocks]
    labelled = np.arange(len(summary.sample.rows))
    return fit_linear(schema, summary, labelled, numbers, scale=scale, without=without)


def through_onnx(build, X):
    """Runs the graph that `build(graph, "X")` makes, whose result has doubles."""
    graph = Graph()
    out = helper.make_tensor_value_info(build(graph, "X"), TensorProto.DOUBLE, None)
    given = helper.make_tensor_value_info("X", TensorProto.FLOAT, ["rows", X.shape[1]])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "test", [given], [out], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)],
        ir_version=8,
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": X})[0]
