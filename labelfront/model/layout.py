"""Turning weights that arrive label by label into tables that are laid out by feature."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelfront.learners.voters import DENSE, VALUE_TYPES
from labelfront_runtime.arrays import Array
from labelfront_runtime.tensors import TensorFile
from labelfront_runtime.weights import SPARSE_VOTERS

# A table's weights are limited, because it is held in memory while it is transposed.
DENSE_WEIGHTS, SPARSE_WEIGHTS = 2**24, 2**26
_BATCH_ENTRIES = 2**21


def tables(pieces: Sequence[TensorFile], features: int) -> Iterator[dict[str, Array]]:
    """Each table's tensors. They depend on the voters and their order, not on the pieces' sizes."""
    lengths, steps, sizes, dense, indices, values = (
        _Joined(pieces, name)
        for name in (
            *("voters.length", "voters.step", "voters.bytes"),
            *("dense", "sparse.features", "sparse.values"),
        )
    )
    every = lengths.whole()
    voters = np.flatnonzero(every == DENSE).astype(np.int32)
    step = max(1, DENSE_WEIGHTS // max(features, 1))
    for first in range(0, len(voters), step):
        table_voters = voters[first : first + step]
        yield {"voters": table_voters, "dense": dense.part(first, first + len(table_voters)).T}

    voters = np.flatnonzero(every != DENSE).astype(np.int32)
    starts = np.concatenate([[0], np.cumsum(every[voters], dtype=np.int64)])
    for first, stop in _runs(starts, SPARSE_WEIGHTS, SPARSE_VOTERS):
        table_voters = voters[first:stop]
        kind = VALUE_TYPES[sizes.whole()[table_voters].max()]
        table = _transposed(starts[first : stop + 1], indices, values, kind, features)
        yield table | {"voters": table_voters, "steps": steps.whole()[table_voters]}


def _transposed(
    starts: Array, indices: "_Joined", values: "_Joined", kind: type, features: int
) -> dict[str, Array]:
    """A counting sort by feature, a batch of voters at a time."""
    batches = list(_runs(starts, _BATCH_ENTRIES, SPARSE_VOTERS))
    counts = np.zeros(features, np.int64)
    for first, stop in batches:
        counts += np.bincount(indices.part(starts[first], starts[stop]), minlength=features)
    bounds = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    table_voters, transposed = np.empty(bounds[-1], np.uint16), np.empty(bounds[-1], kind)
    free = bounds[:-1].copy()
    for first, stop in batches:
        batch_starts = starts[first : stop + 1]
        parts = (
            values.part(batch_starts[0], batch_starts[-1]),
            indices.part(batch_starts[0], batch_starts[-1]),
            batch_starts - batch_starts[0],
        )
        batch = sparse.csr_array(parts, (stop - first, features)).tocsc()
        lengths = np.diff(batch.indptr)
        targets = np.repeat(free - batch.indptr[:-1], lengths) + np.arange(batch.nnz)
        table_voters[targets], transposed[targets] = batch.indices + first, batch.data
        free += lengths
    return {"starts": bounds, "places": table_voters, "values": transposed}


def _runs(starts: Array, entries: int, voters: int) -> Iterator[tuple[int, int]]:
    """Consecutive voters, as many as both limits allow, and one at least."""
    first = 0
    while first < len(starts) - 1:
        fits = int(np.searchsorted(starts, starts[first] + entries, "right")) - 1
        stop = max(first + 1, min(fits, first + voters))
        yield first, stop
        first = stop


class _Joined:
    """The pieces' tensors of one name, which read as one along their first axis."""

    def __init__(self, pieces: Sequence[TensorFile], name: str) -> None:
        self._pieces = pieces
        self._name = name
        self._starts = np.cumsum([0, *(len(piece[name]) for piece in pieces)]).tolist()

    def part(self, first: int, stop: int) -> Array:
        parts = [self._pieces[0][self._name][:0]]
        for piece, (start, end) in zip(self._pieces, pairwise(self._starts), strict=True):
            if max(first, start) < min(stop, end):
                parts.append(piece[self._name][max(first - start, 0) : stop - start].copy())
        return np.concatenate(parts)

    def whole(self) -> Array:
        return self.part(0, self._starts[-1])
