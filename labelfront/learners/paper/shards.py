"""Draws a generation's candidates and evaluates them on one label's rows, over the shards.

Shards divide the candidates where they can: each draws its own from a seed, holds every row, and
answers with their fitness, so that hardly any work is left to the trainer. Where the candidates are
few or the rows are many, shards divide the blocks and answer with histograms. Both ways give the
same numbers.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.lanes import LANES
from labelfront.learners.paper.fitness import judge
from labelfront.learners.paper.histograms import BINS, fill, place_bins
from labelfront.learners.paper.params import PaperParams
from labelfront.learners.paper.projection import frozen, project, tiled
from labelfront.selection.objective import Objective
from labelfront.sphere import sample_into
from labelfront_runtime.arrays import Array, Matrix, freeze

SAMPLE_PER_CLASS = 32  # rows that place the bins
VALIDATES, UNUSED = 2, -1  # a row's role, where it is not a training row of class 0 or 1
VALUES_IN_EVERY_SHARD = 2**26  # up to 512 MiB


class Draw(NamedTuple):
    """Asks for some of a generation's candidates, and their fitness."""

    mean: Array
    kappa: float
    seed: int
    population: int
    runs: range  # the population comes in runs of up to LANES, each from a stream of its own

    def candidates(self) -> Array:
        ends = np.arange(self.runs.start, self.runs.stop + 1) * self.population
        ends = ends // run_count(self.population)
        ends -= ends[0]
        drawn = np.empty((ends[-1], len(self.mean)))
        if len(self.mean) == 1:  # a sphere of two points: sampling could miss the better one
            for start, stop in pairwise(ends):
                drawn[start:stop, 0] = np.resize([1, -1], stop - start)
            return drawn.astype(np.float32)
        for run, (start, stop) in zip(self.runs, pairwise(ends), strict=True):
            rng = np.random.default_rng([self.seed, run])
            sample_into(rng, frozen(self.mean), self.kappa, drawn[start:stop])
        return drawn.astype(np.float32)


class Count(NamedTuple):
    """Asks for the histograms of the training rows."""

    candidates: int
    tiles: Array
    bins: Array


class Validate(NamedTuple):
    """Asks for the validation rows' projections on one candidate, by block."""

    weights: Array
    blocks: list[int]


def run_count(population: int) -> int:
    return -(-population // LANES)


@dataclass(frozen=True)
class Judge:
    """The steps before and after the counting, for whoever holds the candidates."""

    objective: Objective
    class_margin: float
    sample: Matrix

    def question(self, candidates: Array) -> Count:
        tiles = frozen(tiled(candidates))
        bins = place_bins(project(self.sample, np.arange(self.sample.shape[0]), tiles))
        return Count(len(candidates), tiles, frozen(bins))

    def verdict(self, question: Count, counts: Array) -> tuple[Array, Array]:
        return judge(self.objective, self.class_margin, counts, question.bins)


@dataclass(frozen=True)
class _BlockRows:
    training: Array
    classes: Array
    validation: Array


class Shard:
    def __init__(self, data: TrainingData, roles: dict[int, Array], judge: Judge) -> None:
        self._blocks, self._judge = data.blocks, judge
        self._rows = {}
        for block, block_roles in roles.items():
            training = np.flatnonzero((block_roles == 0) | (block_roles == 1))
            self._rows[block] = _BlockRows(
                training, block_roles[training], np.flatnonzero(block_roles == VALIDATES)
            )

    def __call__(self, request: Draw | Count | Validate) -> Any:
        if isinstance(request, Draw):
            candidates = request.candidates()
            question = self._judge.question(candidates)
            return candidates, *self._judge.verdict(question, self._count(question))
        if isinstance(request, Count):
            return self._count(request)
        tiles = tiled(request.weights[None])
        return {
            block: project(self._blocks[block], rows, tiles)[0, :, 0].copy()
            for block in request.blocks
            if len(rows := self._rows[block].validation)
        }

    def _count(self, request: Count) -> Array:
        counts = np.zeros((2, request.candidates, BINS), np.int32)
        for block, rows in self._rows.items():
            if len(rows.training):
                matrix = self._blocks[block]
                fill(matrix, rows.training, rows.classes, request.tiles, request.bins, counts)
        return counts


class ShardedRows:
    """The trainer's side. `roles` has 0, 1, VALIDATES or UNUSED for each row."""

    def __init__(
        self,
        data: TrainingData,
        roles: Array,
        shards: Shards,
        params: PaperParams,
        population: int,
        rng: np.random.Generator,
    ) -> None:
        self._shards, self._population, self._rng = shards, population, rng
        sample = freeze(data.take(_sample_rows(roles, rng)))
        self._judge = Judge(Objective.of(params), params.class_margin, sample)
        by_block = np.split(roles, data.starts[1:-1])
        shares = deal(by_block, shards.size)
        self._blocks = [list(share) for share in shares]
        self._by_candidate = (
            run_count(population) >= shards.size and data.stored <= VALUES_IN_EVERY_SHARD
        )
        if self._by_candidate:
            shares = [dict(enumerate(by_block))] * shards.size
        shards.start(Shard, [(share, self._judge) for share in shares])

    def generation(self, mean: Array, kappa: float) -> tuple[Array, Array, Array]:
        """float32 candidates from vMF(mean, κ), their fitness and their decision points."""
        runs, size = run_count(self._population), self._shards.size
        draw = Draw(mean, kappa, int(self._rng.integers(2**63)), self._population, range(runs))
        if not self._by_candidate:
            candidates = draw.candidates()
            return candidates, *self.evaluate(candidates)
        shares = [range(runs * i // size, runs * (i + 1) // size) for i in range(size)]
        answers = self._shards.ask([draw._replace(runs=share) for share in shares])
        candidates, fitness, thresholds = map(np.concatenate, zip(*answers, strict=True))
        return candidates, fitness, thresholds

    def evaluate(self, candidates: Array) -> tuple[Array, Array]:
        """Each candidate's fitness and decision point, from shards that divide the blocks."""
        question = self._judge.question(candidates)
        first, *others = self._shards.ask([question] * self._shards.size)
        return self._judge.verdict(question, sum(others, first))

    def validate(self, weights: Array) -> Array:
        """The projections of the validation rows, in order."""
        answers = self._shards.ask([Validate(weights, blocks) for blocks in self._blocks])
        found = {block: values for answer in answers for block, values in answer.items()}
        return np.concatenate([np.empty(0, np.float32), *(found[b] for b in sorted(found))])


def deal(roles: list[Array], shards: int) -> list[dict[int, Array]]:
    """Share out the blocks, fullest first, each to the shard with the fewest training rows."""
    costs = [np.count_nonzero((block_roles == 0) | (block_roles == 1)) for block_roles in roles]
    shares: list[list[int]] = [[] for _ in range(shards)]
    loads = np.zeros(shards, np.int64)
    for block in sorted(range(len(roles)), key=lambda block: -costs[block]):
        lightest = loads.argmin()
        shares[lightest].append(block)
        loads[lightest] += costs[block]
    return [{block: roles[block] for block in sorted(share)} for share in shares]


def _sample_rows(roles: Array, rng: np.random.Generator) -> Array:
    """Draw as many rows of each class, so that the finest bins lie between the two."""
    classes = [np.flatnonzero(roles == side) for side in (0, 1)]
    drawn = [rng.choice(rows, min(len(rows), SAMPLE_PER_CLASS), replace=False) for rows in classes]
    return np.sort(np.concatenate(drawn))
