"""Scores many rows on a run of trees, with a bit for each row: one operation serves 64 of them.

Number a tree's leaves from left to right. Each split lies between two of them, and a row is *past*
the split if it ends to the right of there. That holds if it is past the right end of the split's
subtree, or else if it is past the left end and the split's test sends it right. The ends are those
of ancestors, so the splits are settled level by level. A row's leaf is the number that it is past.
"""

from typing import NamedTuple, Self

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.tree_masks import leaf_numbers

WORD_ROWS = 64
_NONE, _ALL = 0, 1  # the rows that are past a whole tree's right end, and its left


class _Level(NamedTuple):
    """The splits at one depth. They take the next places among the rows of bits."""

    tests: Array
    lefts: Array  # the places of their subtrees' ends
    rights: Array


class TreeBits(NamedTuple):
    levels: list[_Level]
    between: Array  # (leaves - 1) × trees: the place of the split after each leaf
    values: Array  # trees × leaves

    @classmethod
    def of(cls, starts: Array, tests: Array, right: Array, value: Array) -> Self:
        """Build it from the arrays of `Trees`.

        `tests` numbers each split's test, and is -1 at a leaf.
        """
        leaf, sizes = tests < 0, np.diff(starts)
        tree, first_leaf = leaf_numbers(starts, leaf)
        values = np.zeros((len(sizes), first_leaf.max() + 1), np.float32)
        values[tree[leaf], first_leaf[leaf]] = value[leaf]
        between = np.full((values.shape[1] - 1, len(sizes)), _NONE)
        nodes, lefts, rights = starts[:-1], np.full(len(sizes), _ALL), np.full(len(sizes), _NONE)
        levels, taken = [], _ALL + 1
        while (splits := ~leaf[nodes]).any():
            nodes, lefts, rights = nodes[splits], lefts[splits], rights[splits]
            levels.append(_Level(tests[nodes], lefts, rights))
            node_rows = np.arange(taken, taken := taken + len(nodes))
            between[first_leaf[nodes + right[nodes]] - 1, tree[nodes]] = node_rows
            nodes = np.append(nodes + 1, nodes + right[nodes])
            lefts, rights = np.append(lefts, node_rows), np.append(node_rows, rights)
        return cls(levels, between, values)

    def scores(self, passed: Array) -> Array:
        """Each row's sum over the trees. `passed` is uint64, tests × words: who goes right."""
        count = sum(len(level.tests) for level in self.levels)
        past, taken = np.empty((count + _ALL + 1, passed.shape[1]), np.uint64), _ALL + 1
        past[_NONE], past[_ALL] = 0, ~np.uint64(0)
        for tests, lefts, rights in self.levels:
            level_bits = past[taken : (taken := taken + len(tests))]
            np.bitwise_and(passed.take(tests, axis=0), past.take(lefts, axis=0), out=level_bits)
            level_bits |= past.take(rights, axis=0)
        past, (trees, width) = past.take(self.between, axis=0), self.values.shape
        leaves = np.zeros((trees, passed.shape[1] * WORD_ROWS // 8), np.uint64)  # a byte a row
        for bit in range(len(past).bit_length()):  # it flips at every 2ᵇ-th split
            flips = np.bitwise_xor.reduce(past[2**bit - 1 :: 2**bit], axis=0)
            leaves |= np.unpackbits(flips.view(np.uint8), axis=1).view(np.uint64) << np.uint64(bit)
        indices = leaves.view(np.uint8) + np.arange(0, trees * width, width)[:, None]
        return np.asarray(self.values.take(indices).sum(axis=0, dtype=np.float64))
