"""Evaluates candidates on one label's rows, which the shards hold as whole blocks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.paper.fitness import judge
from labelfront.learners.paper.histograms import BINS, fill, place_bins
from labelfront.learners.paper.projection import frozen, project, tiled
from labelfront.selection.objective import Objective
from labelfront_runtime.arrays import Array, Matrix, freeze

SAMPLE_PER_CLASS = 32  # rows that place the bins
VALIDATES, UNUSED = 2, -1  # a row's role, where it is not a training row of class 0 or 1


class Count(NamedTuple):
    """Asks for the histograms of the training rows."""

    candidates: int
    tiles: Array
    bins: Array


class Validate(NamedTuple):
    """Asks for the validation rows' projections on one candidate, by block."""

    weights: Array


@dataclass(frozen=True)
class _Rows:
    training: Array
    classes: Array
    validation: Array


class Shard:
    def __init__(self, data: TrainingData, roles: dict[int, Array]) -> None:
        self._blocks = data.blocks
        self._rows = {}
        for block, own in roles.items():
            training = np.flatnonzero((own == 0) | (own == 1))
            self._rows[block] = _Rows(training, own[training], np.flatnonzero(own == VALIDATES))

    def __call__(self, request: Count | Validate) -> Any:
        if isinstance(request, Validate):
            tiles = tiled(request.weights[None])
            return {
                block: project(self._blocks[block], rows.validation, tiles)[0, :, 0].copy()
                for block, rows in self._rows.items()
                if len(rows.validation)
            }
        counts = np.zeros((2, request.candidates, BINS), np.int32)
        for block, rows in self._rows.items():
            if len(rows.training):
                matrix = self._blocks[block]
                fill(matrix, rows.training, rows.classes, request.tiles, request.bins, counts)
        return counts


class ShardedRows:
    """The trainer's side. `roles` has 0, 1, VALIDATES or UNUSED for each row."""

    def __init__(
        self, data: TrainingData, roles: Array, shards: Shards, rng: np.random.Generator
    ) -> None:
        self._shards = shards
        self._sample = freeze(_gather(data, _sample_rows(roles, rng)))
        self._sampled = np.arange(self._sample.shape[0])
        shards.start(
            Shard, [(hand,) for hand in deal(np.split(roles, data.starts[1:-1]), shards.size)]
        )

    def evaluate(self, candidates: Array, objective: Objective) -> tuple[Array, Array]:
        """Each candidate's fitness on the training rows, and its decision point."""
        tiles = frozen(tiled(candidates))
        bins = frozen(place_bins(project(self._sample, self._sampled, tiles)))
        first, *others = self._shards.ask([Count(len(candidates), tiles, bins)] * self._shards.size)
        return judge(objective, sum(others, first), bins)

    def validate(self, weights: Array) -> Array:
        """The projections of the validation rows, in order."""
        answers = self._shards.ask([Validate(weights)] * self._shards.size)
        found = {block: values for answer in answers for block, values in answer.items()}
        return np.concatenate([np.empty(0, np.float32), *(found[b] for b in sorted(found))])


def deal(roles: list[Array], shards: int) -> list[dict[int, Array]]:
    """Share out the blocks, fullest first, each to the shard with the fewest training rows."""
    costs = [np.count_nonzero((own == 0) | (own == 1)) for own in roles]
    hands: list[list[int]] = [[] for _ in range(shards)]
    loads = np.zeros(shards, np.int64)
    for block in sorted(range(len(roles)), key=lambda block: -costs[block]):
        lightest = loads.argmin()
        hands[lightest].append(block)
        loads[lightest] += costs[block]
    return [{block: roles[block] for block in sorted(hand)} for hand in hands]


def _sample_rows(roles: Array, rng: np.random.Generator) -> Array:
    """As many of each class, so that the finest bins lie between the two."""
    classes = [np.flatnonzero(roles == side) for side in (0, 1)]
    drawn = [rng.choice(rows, min(len(rows), SAMPLE_PER_CLASS), replace=False) for rows in classes]
    return np.sort(np.concatenate(drawn))


def _gather(data: TrainingData, rows: Array) -> Matrix:
    homes = np.searchsorted(data.starts, rows, side="right") - 1
    parts = [data.blocks[b][rows[homes == b] - data.starts[b]] for b in np.unique(homes).tolist()]
    if not data.sparse:
        return np.concatenate(parts)
    joined = sparse.vstack(parts, format="csr")
    joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
    return joined
