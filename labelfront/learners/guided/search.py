"""The vMF search over blends of a label's directions.

Several searches run in step: one for each fold, without that fold's rows, and last the model's
own, which sees them all.
"""

import numpy as np
from scipy.optimize import nnls

from labelfront.compiled import compiled
from labelfront.learners.base import Shards
from labelfront.learners.guided.histograms import ScoredRows, ScoreMoments, Shard, place_bins
from labelfront.selection.curves import best_cuts
from labelfront.selection.objective import Goal
from labelfront.sphere import sample_into, selection_weights, update
from labelfront_runtime.arrays import Array

BINS = 64
SMOOTHING = 0.6  # twice a threshold's: the search must not chase single rows
PULL = 4.0  # toward the centre: a right angle from it costs PULL / positives
VIEWS_PULL = 8.0  # where the centre follows the views' merit, it deserves more trust
EQUAL_ROWS = 100.0  # the rows of the rarer class at which such a centre is half-way from equal
KAPPA_PER_DIRECTION = 4.0  # the first candidates lie about half a radian from the start
_ETA = 0.1
_CONVERGENCE_POINTS = 50


def thin(rows: ScoredRows) -> tuple[Array, Array]:
    """The rows that a search counts, and their weights.

    Those are the positives, the negatives that the equal blend ranks highest, and the other
    negatives at even steps along their weights, each of which stands for its step.
    """
    positives = int(rows.y.sum())
    negatives = np.flatnonzero(rows.y == 0)
    easy = len(negatives) - (2 * positives + 200)
    weights = rows.weights.copy()
    if easy > 0:
        blend = np.einsum("ij->i", rows.scores)[negatives]
        rest = negatives[blend <= np.partition(blend, easy - 1)[easy - 1]]
        ends = weights[rest].cumsum()
        steps = np.arange(0, ends[-1], max(1, ends[-1] // (positives + 100)))
        weights[rest] = 0
        np.add.at(weights, rest[ends.searchsorted(steps, "right")], np.diff(steps, append=ends[-1]))
    kept = np.flatnonzero(weights)
    return kept, weights[kept]


def discriminants(moments: ScoreMoments) -> Array:
    """Each search's centre: Fisher's discriminant of the directions, with no negative weight.

    It rests on all rows, where a metric rests on the few near its threshold. Ridge regression
    draws it toward the equal blend, the more the fewer rows the rarer class has.
    """
    size = moments.means.shape[-1]
    centres = np.ones((len(moments.counts), size))
    for centre, counts, means, covariances in zip(centres, *moments, strict=True):
        scatter, gap = covariances.mean(axis=0), means[1] - means[0]
        equal = max(gap.sum(), 0) / (scatter.sum() + 1e-9)
        ridge = EQUAL_ROWS / max(counts.min(), 1) * np.trace(scatter) / size + 1e-6
        root = np.linalg.cholesky(scatter + ridge * np.eye(size))
        weights, _ = nnls(root.T, np.linalg.solve(root, gap + ridge * equal), maxiter=100 * size)
        if weights.any():
            centre[:] = weights
    return np.asarray(centres / np.linalg.norm(centres, axis=1, keepdims=True))


class Fitness:
    """The fitness of (searches, population, directions) unit vectors, counted by the shards."""

    def __init__(
        self,
        goal: Goal,
        moments: ScoreMoments,
        shares: list[ScoredRows],
        shards: Shards,
        views: bool = False,
        per_row: float = 1.0,
    ) -> None:
        """`views` says whether the directions come from several views, and so differ in merit.

        In `shares`, a weight of `per_row` counts as one row.
        """
        self._per_row = per_row
        self.searches, _, self.directions = moments.means.shape
        self._goal, self._moments, self._shards = goal, moments, shards
        self._pull = (VIEWS_PULL if views else PULL) / np.maximum(moments.counts[:, 1:], 1)
        self.centres = discriminants(moments) if views else self.equal_blends()
        self._signal = np.ones(self.searches, bool)
        shards.start(Shard, [(rows,) for rows in shares])

    def equal_blends(self) -> Array:
        return np.full((self.searches, self.directions), self.directions**-0.5)

    def __call__(self, blends: Array) -> Array:
        maps, _, _ = place_bins(blends, self._moments, BINS)
        request = (maps, (2, *blends.shape[:2], BINS))
        histograms = np.asarray(sum(self._shards.ask([request] * self._shards.size)), float)
        histograms /= self._per_row
        fitness, _ = best_cuts(
            self._goal, histograms, self._moments.counts, self._signal, SMOOTHING
        )
        return np.asarray(fitness - self._pull * (1 - (blends @ self.centres[..., None])[..., 0]))


@compiled()
def _ask(rng: np.random.Generator, means: Array, kappas: Array, blends: Array) -> None:
    for s in range(len(means)):
        sample_into(rng, means[s], kappas[s], blends[s])


@compiled()
def _tell(blends: Array, fitness: Array, weights: Array, means: Array, kappas: Array) -> None:
    for s in range(len(means)):
        kappas[s] = update(blends[s], fitness[s], weights, means[s], kappas[s], _ETA)


def starting_points(fitness: Fitness) -> Array:
    """The centre, unless one direction, or the way to it, is better by more than the pull."""
    centres = fitness.centres[:, None]
    axes = np.tile(np.eye(fitness.directions), (fitness.searches, 1, 1))
    points = np.concatenate([centres, axes + centres, axes], axis=1)
    points /= np.linalg.norm(points, axis=2, keepdims=True)
    return np.asarray(points[np.arange(fitness.searches), fitness(points).argmax(axis=1)])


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
