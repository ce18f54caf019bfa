"""The vMF search over blends of a label's directions.

Several searches run in step: one for each fold, without that fold's rows, and last the model's
own, which sees them all.
"""

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.base import Shards
from labelfront.learners.guided.histograms import Moments, Rows, Shard, place_bins
from labelfront.selection.curves import best_cuts
from labelfront.selection.objective import Goal
from labelfront.sphere import sample_into, selection_weights, update
from labelfront_runtime.arrays import Array

BINS = 64
SMOOTHING = 0.6  # twice a threshold's: the search must not chase single rows
PULL = 4.0  # toward the equal blend: a right angle from it costs PULL / positives
KAPPA_PER_DIRECTION = 4.0  # the first candidates lie about half a radian from the start
_ETA = 0.1
_CONVERGENCE_POINTS = 50


def thin(rows: Rows) -> tuple[Array, Array]:
    """The rows that a search counts, and their weights.

    Those are the positives, the negatives that the equal blend ranks highest, and every k-th of
    the other negatives, which stands for k.
    """
    positives = int(rows.y.sum())
    negatives = np.flatnonzero(rows.y == 0)
    easy = len(negatives) - (2 * positives + 200)
    weights = np.ones(len(rows.y), np.int32)
    if easy > 0:
        blend = np.einsum("ij->i", rows.scores)[negatives]
        rest = negatives[blend <= np.partition(blend, easy - 1)[easy - 1]]
        step = max(1, len(rest) // (positives + 100))
        weights[rest] = 0
        weights[rest[::step]] = np.diff(np.append(np.arange(0, len(rest), step), len(rest)))
    kept = np.flatnonzero(weights)
    return kept, weights[kept]


class Fitness:
    """The fitness of (searches, population, directions) unit vectors, counted by the shards."""

    def __init__(self, goal: Goal, moments: Moments, shares: list[Rows], shards: Shards) -> None:
        self.searches, _, self.directions = moments.means.shape
        self._goal, self._moments, self._shards = goal, moments, shards
        self._pull = PULL / np.maximum(moments.counts[:, 1:], 1)
        self._equal = np.full(self.directions, self.directions**-0.5)
        self._signal = np.ones(self.searches, bool)
        shards.start(Shard, [(rows,) for rows in shares])

    def equal_blends(self) -> Array:
        return np.tile(self._equal, (self.searches, 1))

    def __call__(self, blends: Array) -> Array:
        maps, _, _ = place_bins(blends, self._moments, BINS)
        request = (maps, (2, *blends.shape[:2], BINS))
        histograms = np.asarray(sum(self._shards.ask([request] * self._shards.size)), float)
        fitness, _ = best_cuts(
            self._goal, histograms, self._moments.counts, self._signal, SMOOTHING
        )
        return np.asarray(fitness - self._pull * (1 - blends @ self._equal))


@compiled()
def _ask(rng: np.random.Generator, means: Array, kappas: Array, blends: Array) -> None:
    for s in range(len(means)):
        sample_into(rng, means[s], kappas[s], blends[s])


@compiled()
def _tell(blends: Array, fitness: Array, weights: Array, means: Array, kappas: Array) -> None:
    for s in range(len(means)):
        kappas[s] = update(blends[s], fitness[s], weights, means[s], kappas[s], _ETA)


def starting_points(fitness: Fitness) -> Array:
    """The equal blend, unless one direction, or the way to it, is better by more than the pull."""
    equal = fitness.equal_blends()[0]
    axes = np.eye(fitness.directions)
    points = np.vstack([equal, axes + equal, axes])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points[fitness(np.tile(points, (fitness.searches, 1, 1))).argmax(axis=1)])


def vmf_search(
    fitness: Fitness, generations: int, population: int, rng: np.random.Generator
) -> tuple[Array, list[float]]:
    """Each search's final mean direction, and the last one's best fitness by generation."""
    means = starting_points(fitness) if generations else fitness.equal_blends()
    kappas = np.full(fitness.searches, KAPPA_PER_DIRECTION * fitness.directions)
    weights = selection_weights(population)
    blends = np.empty((fitness.searches, population, fitness.directions))
    convergence = []
    for _ in range(generations):
        _ask(rng, means, kappas, blends)
        values = fitness(blends)
        _tell(blends, values, weights, means, kappas)
        convergence.append(round(float(values[-1].max()), 5))
    return means, convergence[:: max(1, -(-generations // _CONVERGENCE_POINTS))]
