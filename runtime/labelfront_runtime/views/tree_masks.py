"""Scores a few rows on many trees, with a bit for each leaf: QuickScorer (Lucchese et al. 2015).

Every split that sends a row to the right rules out the leaves to its left, and the row ends in the
first leaf that remains.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from labelfront_runtime.arrays import Array

_CELLS = 2**17  # splits × rows at a time: they stay in the CPU's cache


class TreeMasks(NamedTuple):
    """Trees of like size. Each has a column, which splits that never apply fill up."""

    trees: Array
    inputs: Array  # splits × trees: places among the features that are used
    thresholds: Array  # splits × trees × 1
    masks: Array  # the same: a bit for each leaf to the left of the split
    values: Array  # trees × leaves

    @classmethod
    def by_size(
        cls, starts: Array, inputs: Array, threshold: Array, right: Array, value: Array
    ) -> Iterator[Self]:
        """Group the arrays of `Trees` by the trees' size.

        `inputs` has each split's feature, and is -1 at a leaf.
        """
        leaf, sizes = inputs < 0, np.diff(starts)
        tree, first_leaf = leaf_numbers(starts, leaf)
        widths = 4 * -(-(sizes + 1) // 8)  # leaves, rounded up
        for width in np.unique(widths).tolist():
            trees, inside = np.flatnonzero(widths == width), widths[tree] == width
            splits, leaves = np.flatnonzero(inside & ~leaf), np.flatnonzero(inside & leaf)
            kind = np.min_scalar_type(2**width - 1)
            parts = (np.zeros((width - 1, len(trees)), t) for t in (np.intp, np.float32, kind))
            features, thresholds, masks = parts
            low, middle = first_leaf[splits], first_leaf[splits + right[splits]]
            at = middle - 1, np.searchsorted(trees, tree[splits])
            features[at], thresholds[at] = inputs[splits], threshold[splits]
            masks[at] = (1 << middle) - (1 << low)
            values = np.zeros((len(trees), width), np.float32)
            values[np.searchsorted(trees, tree[leaves]), first_leaf[leaves]] = value[leaves]
            yield cls(trees, features, thresholds[..., None], masks[..., None], values)

    def fill(self, columns: Array, reached: Array) -> None:
        """Write the leaves' values into trees × rows. `columns` is features × rows."""
        splits, count = self.inputs.shape
        step = max(1, _CELLS // (splits * columns.shape[1]))
        for first in range(0, count, step):
            batch = slice(first, min(first + step, count))
            right = columns.take(self.inputs[:, batch], axis=0) > self.thresholds[:, batch]
            out = np.bitwise_or.reduce(right * self.masks[:, batch], axis=0)
            leaves = np.bitwise_count(out & ~(out + 1))
            indices = leaves + (splits + 1) * np.arange(batch.start, batch.stop)[:, None]
            reached[self.trees[batch]] = self.values.take(indices)


def leaf_numbers(starts: Array, leaf: Array) -> tuple[Array, Array]:
    """Each node's tree, and the number there of the leftmost leaf under it."""
    tree = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    before = np.append(0, np.cumsum(leaf))
    return tree, before[:-1] - before[starts[tree]]
