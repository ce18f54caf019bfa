"""The slides' search: NSGA-II with uniform crossover and random mutation."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from labelfront.learners.base import Shards
from labelfront.learners.mosvm import nsga
from labelfront.learners.mosvm.dual import Candidate, Dual, ParetoFront, objectives
from labelfront.learners.mosvm.shards import spread
from labelfront_runtime.arrays import Array

# Offspring are multiplied by the kernel this many at a time. The last bits of a product depend on
# its shape, so the number must not depend on the shards.
BATCH = 25
_RECORDED = 50  # generations whose hypervolume is reported


class SlidesSearch:
    def __init__(self, dual: Dual, shards: Shards) -> None:
        self._dual = dual
        self._shards = shards

    def run(self, size: int, generations: int, rng: np.random.Generator) -> ParetoFront:
        shape = (size, len(self._dual.y))
        density = np.linspace(0, 1, size + 1, dtype=np.float32)[1:, None]
        alphas = rng.random(shape, np.float32) * (rng.random(shape, np.float32) < density)
        alphas = self._repair(alphas)
        points = self._measure(alphas)
        history = []
        for generation in range(generations):
            offspring = self._repair(_vary(alphas, _tournament(points, 2 * size, rng), rng))
            points = np.vstack([points, self._measure(offspring)])
            kept = nsga.survivors(nsga.ranks(*points.T), _log_c(points), size)
            alphas, points = np.vstack([alphas, offspring])[kept], points[kept]
            if (generations - 1 - generation) % -(-generations // _RECORDED) == 0:
                history.append(points)
        members = self._members(alphas[nsga.ranks(*points.T) == 0])
        return ParetoFront(members, [nsga.hypervolume(past, points) for past in history])

    def _repair(self, alphas: Array) -> Array:
        """Restore Σαy = 0 in place, by scaling down the class whose α add up to more."""
        positive = self._dual.y > 0
        for rows in (positive, ~positive):  # a class without weight would take the other's away
            alphas[np.ix_(~alphas[:, rows].any(axis=1), rows)] = 0.5
        sums = np.column_stack([alphas[:, rows].sum(axis=1) for rows in (~positive, positive)])
        alphas *= (sums.min(axis=1, keepdims=True) / sums)[:, positive.astype(np.intp)]
        return alphas

    def _measure(self, alphas: Array) -> Array:
        betas = alphas * self._dual.y.astype(np.float32)
        tasks = [("measure", betas[i : i + BATCH]) for i in range(0, len(betas), BATCH)]
        return np.vstack(spread(self._shards, tasks, max(1, 8192 // alphas.shape[1])))

    def _members(self, alphas: Array) -> list[Candidate]:
        """The last front, measured again in float64, each member with its equivalent C."""
        betas = self._repair(alphas.astype(np.float64)) * self._dual.y
        members = spread(self._shards, [("evaluate", 1.0, beta) for beta in betas], 4)
        first = np.flatnonzero(nsga.ranks(*objectives(members).T) == 0)
        placed = [replace(members[i], c=equivalent_c(self._dual, members[i])) for i in first]
        return sorted(placed, key=lambda member: -member.alpha_sum)


def equivalent_c(dual: Dual, member: Candidate) -> float:
    """The C at which the member's duality gap is the smallest share of its primal value."""
    quadratic = max(member.quadratic, dual.negligible(member))

    def gap(log_c: float) -> float:
        slope, _ = dual.slopes(np.exp(log_c), member.outputs)
        primal = quadratic / 2 + np.maximum(dual.y * slope, 0).sum()
        return float(1 - (member.alpha_sum / np.exp(log_c) - quadratic / 2) / primal)

    highest = np.log(2 * member.alpha_sum / quadratic)  # where the dual value reaches 0
    return float(np.exp(minimize_scalar(gap, bounds=(highest - 8, highest), method="bounded").x))


def _log_c(points: Array) -> Array:
    """Σα / αᵀQα, the C at which scaling α gains nothing, stands in for C during the search."""
    return np.asarray(np.log(points[:, 0] / np.maximum(points[:, 1], 1e-200)))


def _tournament(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Of two members drawn at random, the one with the lower rank, or else the less crowded."""
    rank, log_c = nsga.ranks(*points.T), _log_c(points)
    room = np.empty(len(rank))
    for each in range(rank.max() + 1):
        room[rank == each] = nsga.crowding(log_c[rank == each])
    best_first = np.lexsort((-room, rank))
    return np.asarray(best_first[rng.integers(len(rank), size=(2, count)).min(axis=0)])


def _vary(alphas: Array, parents: Array, rng: np.random.Generator) -> Array:
    """Uniform crossover. Then one α per child, on average, becomes 0, 1 or a value between."""
    mothers, fathers = np.split(parents, 2)
    offspring: Array = np.where(
        rng.integers(2, size=alphas.shape, dtype=bool), alphas[mothers], alphas[fathers]
    )
    indices = rng.integers(offspring.size, size=len(offspring))
    offspring.flat[indices] = np.clip(rng.uniform(-1, 2, len(indices)), 0, 1)
    return offspring
