"""Boosted trees on a row's features, scored with array operations alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.base import Graph, dense, require
from labelfront_runtime.views.numbers import select
from labelfront_runtime.views.tree_bits import WORD_ROWS, TreeBits
from labelfront_runtime.views.tree_masks import TreeMasks
from labelfront_runtime.views.tree_paths import TreePaths

LEAF = -1
MOST_LEAVES = 32  # A tree's leaves are limited, because each takes one bit of a mask.
_FEW_ROWS = 48  # from here on, a bit for each row is quicker than a bit for each leaf
_ROWS, _RUN_TREES = 2048, 128  # at a time, so that they stay in the CPU's cache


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
        arrays = [part.arrays().values() for part in (cls.none(), *parts)]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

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


@dataclass(frozen=True)
class Forest:
    """The trees of all labels. Label i has `nodes[i]` nodes."""

    trees: Trees
    nodes: Array

    @cached_property
    def labels(self) -> Array:
        """The labels that have trees."""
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
        splits = np.flatnonzero(trees.feature != LEAF)
        children = np.append(splits + 1, splits + trees.right[splits])
        require(np.bincount(children).max(initial=0) <= 1, "a node has two parents")

    def scores(self, rows: Matrix) -> Array:
        """float64, rows × `labels`."""
        columns = select(rows, self._used)
        total = np.empty((rows.shape[0], len(self.labels)))
        for top in range(0, len(total), _ROWS):
            values = dense(columns[top : top + _ROWS])
            score = self._few_rows if len(values) < _FEW_ROWS else self._many_rows
            total[top : top + _ROWS] = score(values).T
        return total

    def contributions(self, rows: Matrix, labels: Array) -> tuple[Matrix, Array]:
        """For row i and the label `labels[i]`: what each feature adds on the way to the leaves, as
        CSR, and the sum of the roots' values."""
        return self._paths.contributions(rows, labels)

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

    def _few_rows(self, rows: Array) -> Array:
        """Labels × rows, as is `_many_rows`."""
        columns = np.ascontiguousarray(rows.T)
        reached = np.empty((len(self._owners), len(rows)), np.float32)
        for group in self._groups:
            group.fill(columns, reached)
        return np.add.reduceat(reached, self._firsts, dtype=np.float64)

    def _many_rows(self, rows: Array) -> Array:
        count, (thresholds, cuts, _) = len(rows), self._tests
        columns = np.ascontiguousarray(np.pad(rows, [(0, -count % WORD_ROWS), (0, 0)]).T)
        passed = np.empty((len(thresholds), columns.shape[1] // 8), np.uint8)
        for column, (start, stop) in zip(columns, pairwise(cuts), strict=True):
            passed[start:stop] = np.packbits(column > thresholds[start:stop, None], axis=1)
        total = np.zeros((len(self.labels), columns.shape[1]))
        for label, run in self._runs:
            total[label] += run.scores(passed.view(np.uint64))
        return total[:, :count]

    @cached_property
    def _used(self) -> Array:
        """The features of the splits, and feature 0 for the splits that fill up."""
        return np.flatnonzero(np.bincount(np.append(0, np.maximum(self.trees.feature, 0))))

    def _inputs(self) -> Array:
        """Each split's place in `_used`, and -1 at a leaf."""
        feature = self.trees.feature
        return np.where(feature == LEAF, -1, np.searchsorted(self._used, feature))

    @cached_property
    def _owners(self) -> Array:
        """Each tree's place in `labels`."""
        ends = np.cumsum(self.nodes[self.labels])
        return np.searchsorted(ends, self.trees.starts[:-1], side="right")

    @cached_property
    def _firsts(self) -> Array:
        return np.searchsorted(self._owners, np.arange(len(self.labels)))

    @cached_property
    def _paths(self) -> TreePaths:
        trees = self.trees
        firsts = np.searchsorted(trees.starts, np.append(0, np.cumsum(self.nodes)))
        parts = self._inputs(), trees.threshold, trees.right, trees.value
        return TreePaths(trees.starts[:-1], firsts, self._used, *parts)

    @cached_property
    def _groups(self) -> list[TreeMasks]:
        trees = self.trees
        parts = trees.starts, self._inputs(), trees.threshold, trees.right, trees.value
        return list(TreeMasks.by_size(*parts))

    @cached_property
    def _tests(self) -> tuple[Array, list[int], Array]:
        """The distinct tests' thresholds, where each feature's begin, and each node's test."""
        splits = self.trees.feature != LEAF
        keys = self._inputs()[splits] << 32 | self.trees.threshold[splits].view(np.uint32)
        distinct, indices = np.unique(keys, return_inverse=True)
        tests = np.full(len(splits), -1)
        tests[splits] = indices
        cuts = np.searchsorted(distinct >> 32, np.arange(len(self._used) + 1))
        return distinct.astype(np.uint32).view(np.float32), cuts.tolist(), tests

    @cached_property
    def _runs(self) -> list[tuple[int, TreeBits]]:
        """Each with its label's place in `labels`."""
        trees, runs = self.trees, []
        for label, (first, end) in enumerate(pairwise([*self._firsts, len(self._owners)])):
            for top in range(first, end, _RUN_TREES):
                starts = trees.starts[top : min(top + _RUN_TREES, end) + 1]
                run_arrays = (
                    a[starts[0] : starts[-1]] for a in (self._tests[2], trees.right, trees.value)
                )
                runs.append((label, TreeBits.of(starts - starts[0], *run_arrays)))
        return runs
