"""Boosted trees on a row's features, scored with array operations alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.base import Graph, dense, require
from labelfront_runtime.views.numbers import select

LEAF = -1
MOST_LEAVES = 32  # of one tree: a bit each
_ROWS, _CELLS = 512, 2**17  # rows, and splits × rows, at a time: they stay in the CPU's cache


@dataclass(frozen=True)
class Trees:
    """Nodes in preorder, tree after tree. A row scores the sum of its leaves' values.

    At a split, a row whose feature is at most the threshold goes on to the next node, and any
    other to the node `right` places on. A split's value is the mean of its training rows' scores.
    """

    feature: Array  # int32, or LEAF
    threshold: Array  # float32
    right: Array  # uint8
    value: Array  # float32

    def __len__(self) -> int:
        return len(self.feature)

    @classmethod
    def none(cls) -> "Trees":
        return cls(*(np.zeros(0, kind) for kind in (np.int32, np.float32, np.uint8, np.float32)))

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        own = [part.arrays().values() for part in (cls.none(), *parts)]
        return cls(*map(np.concatenate, zip(*own, strict=True)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Trees":
        return cls(*(arrays[f"trees.{field.name}"] for field in fields(cls)))

    def arrays(self) -> dict[str, Array]:
        return {f"trees.{field.name}": getattr(self, field.name) for field in fields(self)}

    def part(self, start: int, stop: int) -> "Trees":
        return Trees(*(array[start:stop] for array in self.arrays().values()))

    def times(self, factor: float) -> "Trees":
        return Trees(self.feature, self.threshold, self.right, self.value * np.float32(factor))

    @cached_property
    def starts(self) -> Array:
        """Each tree's first node, and the end. A tree ends when its leaves outnumber its splits."""
        surplus = np.cumsum(np.where(self.feature == LEAF, 1, -1))
        whole = np.maximum.accumulate(np.append(0, surplus))
        return np.append(0, np.flatnonzero(np.diff(whole)) + 1)

    def contributions(self, row: Matrix) -> tuple[Array, Array, float]:
        """Of one row: features, what each adds on the way to the leaves, and the base value."""
        nodes = self.starts[:-1]
        base = float(self.value[nodes].sum(dtype=np.float64))
        used = np.unique(self.feature[self.feature != LEAF])
        values, amounts = dense(select(row, used))[0], np.zeros(len(used))
        while len(nodes := nodes[self.feature[nodes] != LEAF]):
            places = np.searchsorted(used, self.feature[nodes])
            after = nodes + np.where(values[places] > self.threshold[nodes], self.right[nodes], 1)
            steps = self.value[after].astype(np.float64) - self.value[nodes]
            amounts += np.bincount(places, steps, len(used))
            nodes = after
        return used, amounts, base


class _Group(NamedTuple):
    """Trees of like size. Each has a column, which splits that never apply fill up."""

    trees: Array
    inputs: Array  # splits × trees: places among the features that are used
    thresholds: Array  # splits × trees × 1
    masks: Array  # the same: a bit for each leaf to the left of the split
    values: Array  # trees × leaves


@dataclass(frozen=True)
class Forest:
    """The trees of all labels. Label i has `nodes[i]` nodes.

    Scoring follows QuickScorer (Lucchese et al. 2015): every split that sends a row to the right
    rules out the leaves to its left, and the row ends in the first leaf that remains.
    """

    trees: Trees
    nodes: Array

    @cached_property
    def labels(self) -> Array:
        """Those that have trees."""
        return np.flatnonzero(self.nodes)

    def of(self, label: int) -> Trees:
        start = int(self.nodes[:label].sum())
        return self.trees.part(start, start + int(self.nodes[label]))

    def check(self, features: int) -> None:
        trees = self.trees
        kinds = [(array.dtype, array.shape) for array in trees.arrays().values()]
        expected = [(array.dtype, (self.nodes.sum(),)) for array in Trees.none().arrays().values()]
        require(kinds == expected and self.nodes.min() >= 0, "the trees' nodes are not whole")
        require(LEAF <= trees.feature.min() <= trees.feature.max() < features, "no such feature")
        sizes = np.diff(trees.starts)
        require(np.isin(np.cumsum(self.nodes), trees.starts).all(), "a tree is cut short")
        require(sizes.max() < 2 * MOST_LEAVES, "a tree has too many leaves")
        room = np.repeat(trees.starts[1:], sizes) - np.arange(len(trees))
        sound = (trees.feature == LEAF) | ((trees.right > 1) & (trees.right < room))
        require(sound.all(), "a split leads out of its tree")

    def scores(self, rows: Matrix) -> Array:
        """float64, rows × `labels`."""
        columns = select(rows, self._used)
        total = np.empty((rows.shape[0], len(self.labels)))
        step = max(1, min(_ROWS, 2**21 // len(self._owners)))
        for top in range(0, len(total), step):
            values = np.ascontiguousarray(dense(columns[top : top + step]).T)
            reached = np.empty((len(self._owners), values.shape[1]), np.float32)
            for group in self._groups:
                for own, leaves in _leaves(group, values):
                    reached[group.trees[own]] = group.values.take(leaves)
            sums = np.add.reduceat(reached, self._firsts, dtype=np.float64)
            total[top : top + step] = sums.T
        return total

    def to_onnx(self, graph: Graph, features: str) -> str:
        """Doubles, rows × `labels`."""
        trees, sizes = self.trees, np.diff(self.trees.starts)
        tree = np.repeat(np.arange(len(sizes)), sizes)
        node, leaf = np.arange(len(trees)) - trees.starts[tree], trees.feature == LEAF
        scores = graph.op(
            "TreeEnsembleRegressor",
            graph.single(features),
            domain="ai.onnx.ml",
            n_targets=len(self.labels),
            nodes_treeids=tree.tolist(),
            nodes_nodeids=node.tolist(),
            nodes_featureids=np.maximum(trees.feature, 0).tolist(),
            nodes_values=trees.threshold.tolist(),
            nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_truenodeids=np.where(leaf, 0, node + 1).tolist(),
            nodes_falsenodeids=np.where(leaf, 0, node + trees.right).tolist(),
            target_treeids=tree[leaf].tolist(),
            target_nodeids=node[leaf].tolist(),
            target_ids=self._owners[tree[leaf]].tolist(),
            target_weights=trees.value[leaf].tolist(),
        )
        return graph.double(scores)

    @cached_property
    def _used(self) -> Array:
        """The features of the splits, and feature 0 for the splits that fill up."""
        return np.flatnonzero(np.bincount(np.append(0, np.maximum(self.trees.feature, 0))))

    @cached_property
    def _owners(self) -> Array:
        """Each tree's place in `labels`."""
        ends = np.cumsum(self.nodes[self.labels])
        return np.searchsorted(ends, self.trees.starts[:-1], side="right")

    @cached_property
    def _firsts(self) -> Array:
        return np.searchsorted(self._owners, np.arange(len(self.labels)))

    @cached_property
    def _groups(self) -> list[_Group]:
        trees, sizes = self.trees, np.diff(self.trees.starts)
        leaf = trees.feature == LEAF
        tree = np.repeat(np.arange(len(sizes)), sizes)
        leaves_before = np.append(0, np.cumsum(leaf))
        first_leaf = leaves_before[:-1] - leaves_before[trees.starts[tree]]
        widths = 4 * -(-(sizes + 1) // 8)  # leaves, rounded up
        groups = []
        for width in np.unique(widths).tolist():
            own, inside = np.flatnonzero(widths == width), widths[tree] == width
            splits, leaves = np.flatnonzero(inside & ~leaf), np.flatnonzero(inside & leaf)
            kind = np.min_scalar_type(2**width - 1)
            parts = (np.zeros((width - 1, len(own)), t) for t in (np.intp, np.float32, kind))
            inputs, thresholds, masks = parts
            low, middle = first_leaf[splits], first_leaf[splits + trees.right[splits]]
            at = middle - 1, np.searchsorted(own, tree[splits])
            inputs[at] = np.searchsorted(self._used, trees.feature[splits])
            thresholds[at], masks[at] = trees.threshold[splits], (1 << middle) - (1 << low)
            values = np.zeros((len(own), width), np.float32)
            values[np.searchsorted(own, tree[leaves]), first_leaf[leaves]] = trees.value[leaves]
            groups.append(_Group(own, inputs, thresholds[..., None], masks[..., None], values))
        return groups


def _leaves(group: _Group, values: Array) -> Iterator[tuple[slice, Array]]:
    """For runs of the group's trees: trees × rows, the places in `group.values` of the leaves."""
    splits, count = group.inputs.shape
    step = max(1, _CELLS // (splits * values.shape[1]))
    for first in range(0, count, step):
        own = slice(first, min(first + step, count))
        right = values.take(group.inputs[:, own], axis=0) > group.thresholds[:, own]
        out = np.bitwise_or.reduce(right * group.masks[:, own], axis=0)
        leaves = np.bitwise_count(out & ~(out + 1))
        yield own, leaves + (splits + 1) * np.arange(own.start, own.stop)[:, None]
