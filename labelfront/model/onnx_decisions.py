"""`Decisions` as ONNX operators. It follows `Decided` step by step, in double precision."""

import numpy as np

from labelfront.model.onnx_graph import Graph
from labelfront_runtime.arrays import LARGEST_SCORE
from labelfront_runtime.decisions import LEAST_MARGIN, NEVER, UNOPPOSED, Decisions


def decide(graph: Graph, raw: str, rule: Decisions) -> tuple[str, str]:
    """The names of the final scores and of the probabilities."""
    logs = _log_expit(graph, graph.op("Add", graph.op("Mul", raw, rule.slopes), rule.intercepts))
    margins = graph.op("Sub", raw, rule.finite_thresholds.astype(float))
    if len(rule.never):
        margins = graph.op("Where", np.isinf(rule.thresholds), NEVER, margins)
    if rule.least_probabilities is not None:
        ratios = graph.op("Sub", graph.op("LogSoftmax", logs, axis=1), rule.log_least)
        margins = graph.op("Where", rule.by_probability, ratios, margins)
    scores = _compete(graph, margins, logs, rule) if rule.exclusive else margins
    if rule.exclusive and rule.complete:
        probabilities = graph.op("Softmax", logs, axis=1)
    else:
        probabilities = graph.op("Exp", logs)
    return _ban(graph, _lift(graph, scores, rule), rule), _lift(graph, probabilities, rule)


def _ban(graph: Graph, scores: str, rule: Decisions) -> str:
    if rule.banned is None:
        return scores
    if rule.exclusive:
        scores = graph.op(
            "Where", graph.op("Greater", scores, LARGEST_SCORE / 2), UNOPPOSED, scores
        )
    return graph.op("Where", rule.is_banned, NEVER, scores)


def _log_expit(graph: Graph, logits: str) -> str:
    tail = graph.op("Exp", graph.op("Neg", graph.op("Abs", logits)))
    # ONNX has no log1p, and 1 + a tiny tail would round to 1, making a tie of two sure classes.
    tiny = graph.op("Less", tail, 1e-8)
    log1p = graph.op("Where", tiny, tail, graph.op("Log", graph.op("Add", tail, 1.0)))
    return graph.op("Sub", graph.op("Min", logits, 0.0), log1p)


def _compete(graph: Graph, margins: str, logs: str, rule: Decisions) -> str:
    scores = logs if rule.offsets is None else graph.op("Add", logs, rule.offsets)
    if rule.banned is not None:
        scores = graph.op("Where", rule.is_banned, -LARGEST_SCORE, scores)
    if rule.abstains:
        exemption = np.broadcast_to(rule.exemption, len(rule.slopes)).astype(float)
        entries = graph.op("Add", margins, exemption)
        competes = graph.op("Greater", entries, 0.0)
        scores = graph.op("Where", competes, scores, -LARGEST_SCORE)
    classes = np.arange(len(rule.calibration))
    wins = graph.op("Equal", graph.op("ArgMax", scores, axis=1), classes)
    behind = graph.op("Sub", scores, graph.op("ReduceMax", scores, axes=[1]))
    second = graph.op("ReduceMax", graph.op("Where", wins, -LARGEST_SCORE, behind), axes=[1])
    leads = graph.op("Where", wins, graph.op("Max", graph.op("Neg", second), LEAST_MARGIN), behind)
    if rule.abstains:
        return graph.op("Where", competes, graph.op("Min", entries, leads), margins)
    return leads


def _lift(graph: Graph, values: str, rule: Decisions) -> str:
    """Parents with about equally many descendants go together, each padded with itself."""
    if not rule.hierarchical:
        return values
    starts, counts = rule.below.indptr, np.diff(rule.below.indptr)
    _, bits = np.frexp(counts)
    parts = []
    for each in np.unique(bits[counts > 0]):
        parents = np.flatnonzero(bits == each)
        ranks = np.arange(counts[parents].max() + 1)
        descendants = rule.below.indices.take(starts[parents, None] + ranks, mode="clip")
        family = np.where(ranks < counts[parents, None], descendants, parents[:, None])
        highest = graph.op("ReduceMax", graph.columns(values, family), axes=[2], keepdims=0)
        parts.append((parents, highest))
    return graph.replaced(values, len(counts), parts)
