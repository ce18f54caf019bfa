"""Follows rows down trees, and puts each change in the mean score down to the split's feature."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.numbers import select

_CELLS = 2**15  # rows × trees at a time: they stay in the CPU's cache


class TreePaths(NamedTuple):
    roots: Array
    firsts: Array  # each label's first tree, and the end
    used: Array  # the features of the splits
    inputs: Array  # each split's index in `used`, and -1 at a leaf
    threshold: Array
    right: Array
    value: Array

    def contributions(self, rows: Matrix, labels: Array) -> tuple[Matrix, Array]:
        columns, counts = select(rows, self.used), np.diff(self.firsts)[labels]
        step = 1 + _CELLS // max(counts.max(), len(self.used))
        runs = (slice(top, top + step) for top in range(0, len(labels), step))
        parts = [self._walk(dense(columns[run]), labels[run], counts[run]) for run in runs]
        steps = sparse.vstack([amounts for amounts, _ in parts], format="csr")
        amounts = csr(steps.data, self.used[steps.indices], steps.indptr, rows.shape[1])
        return amounts, np.concatenate([bases for _, bases in parts])

    def _walk(self, values: Array, labels: Array, counts: Array) -> tuple[Matrix, Array]:
        rows = np.arange(len(labels)).repeat(counts)
        trees = (self.firsts[labels] - (np.cumsum(counts) - counts))[rows] + np.arange(len(rows))
        nodes, offsets = self.roots[trees], rows * values.shape[1]
        before = self.value.take(nodes).astype(np.float64)
        bases, amounts = np.bincount(rows, before, len(labels)), np.zeros(values.size)
        flat = values.ravel()
        while len(going := np.flatnonzero((inputs := self.inputs.take(nodes)) >= 0)):
            if len(going) < len(nodes):
                nodes, offsets, before, inputs = (
                    each.take(going) for each in (nodes, offsets, before, inputs)
                )
            cells = offsets + inputs
            passes = flat.take(cells) > self.threshold.take(nodes)
            nodes += np.maximum(self.right.take(nodes) * passes, 1)
            after = self.value.take(nodes).astype(np.float64)
            amounts += np.bincount(cells, after - before, len(amounts))
            before = after
        return sparse.csr_array(amounts.reshape(values.shape)), bases
