"""A label's linear weights as they are stored: in as few bytes as the model file takes for them."""

from collections.abc import Sequence
from itertools import compress, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.weights import SPARSE_BELOW, narrowed

DENSE = -1  # the length of a voter that has a weight for every feature
VALUE_TYPES = {1: np.int8, 2: np.int16, 4: np.float32}  # by their bytes

# Its length, its step, the bytes of a value, its values, the lower 16 bits of the gaps between its
# features, and the index and the upper bits of each gap that has any.
PackedVoter = tuple[int, float, int, bytes, bytes, bytes]


def packed_voters(weights: Matrix) -> list[PackedVoter]:
    width = weights.shape[1]
    if isinstance(weights, np.ndarray):
        return [_packed(np.arange(width, dtype=np.int32), row, width) for row in weights]
    return [
        _packed(weights.indices[start:stop], weights.data[start:stop], width)
        for start, stop in pairwise(weights.indptr.tolist())
    ]


def _packed(features: Array, weights: Array, width: int) -> PackedVoter:
    weights = weights.astype(np.float32, copy=False)
    if np.count_nonzero(weights) < len(weights):
        features, weights = features[weights != 0], weights[weights != 0]
    if len(features) >= SPARSE_BELOW * width:
        row = np.zeros(width, np.float32)
        row[features] = weights
        return DENSE, 1.0, 4, row.tobytes(), b"", b""
    values, step = narrowed(weights)
    gaps = features.astype(np.int32)
    gaps[1:] -= features[:-1]
    upper = gaps >> 16
    (wide,) = upper.nonzero()
    jumps = np.array([wide, upper[wide]], np.int32).tobytes("F") if len(wide) else b""
    return len(gaps), step, values.itemsize, values.tobytes(), gaps.astype("u2").tobytes(), jumps


class Voters(NamedTuple):
    """The voters of any number of labels, one after another."""

    lengths: Array
    steps: Array
    value_bytes: Array
    dense: Array  # a row for each voter that is `DENSE`
    features: Array  # of the others
    values: Array  # float32: a weight is its value times its voter's step

    @classmethod
    def of(cls, voters: Sequence[PackedVoter], width: int) -> Self:
        lengths, steps, sizes, values, gaps, jumps = list(zip(*voters, strict=True)) or [()] * 6
        counts = np.array(lengths, np.int32)
        is_dense = counts == DENSE
        dense = np.frombuffer(b"".join(compress(values, is_dense.tolist())), np.float32)
        runs = groupby(compress(zip(sizes, values, strict=True), ~is_dense), itemgetter(0))
        parts = [
            np.frombuffer(b"".join(map(itemgetter(1), run)), VALUE_TYPES[size])
            for size, run in runs
        ]
        return cls(
            counts,
            np.array(steps, np.float32),
            np.array(sizes, np.int8),
            dense.reshape(np.count_nonzero(is_dense), width),
            _features(counts.clip(min=0), gaps, jumps),
            np.concatenate([np.zeros(0, np.float32), *parts]),
        )

    def weights(self, *, sparse: bool) -> Matrix:
        """Voters × features."""
        lengths, width = self.lengths.clip(min=0), self.dense.shape[1]
        values = self.values * self.steps.repeat(lengths)
        listed = csr(values, self.features, np.append(0, lengths.cumsum()), width)
        if sparse and not len(self.dense):
            return listed
        every = listed.toarray()
        every[self.lengths == DENSE] = self.dense
        return type(listed)(every) if sparse else every


def _features(lengths: Array, gaps: Sequence[bytes], jumps: Sequence[bytes]) -> Array:
    """All gaps are added up at once. An overflow cancels when the earlier voters' sum goes."""
    sums = np.frombuffer(b"".join([bytes(2), *gaps]), np.uint16).astype(np.int32)
    starts = lengths.cumsum() - lengths
    indices, upper = np.frombuffer(b"".join(jumps), np.int32).reshape(-1, 2).T
    sums[1 + indices + starts.repeat(np.fromiter(map(len, jumps), int) // 8)] += upper << 16
    sums.cumsum(out=sums)
    return np.asarray(sums[1:] - sums[starts].repeat(lengths))
