"""The von Mises-Fisher distribution, and an optimiser for any function on the unit sphere.

The optimiser is the estimation-of-distribution algorithm of Ajimakin and Devi (GECCO 2021).
`sample_into` and `update` are its two halves, compiled so that compiled code can call them.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array

MAX_KAPPA = 1e30  # the estimate from identical points, which is otherwise infinite
_STALE = 1000  # generations without a better candidate end a run, as on a flat or noisy function
_RESTART_SPREAD = 0.1  # radians


def default_population(dimensions: int) -> int:
    """λ = 4 + ⌊3 ln d⌋."""
    return 4 + int(3 * math.log(dimensions))


def selection_weights(population: int) -> Array:
    """The selection probabilities of the ranks, best first. The worse half gets none."""
    weights: Array = np.maximum(0, np.log((1 + population / 2) / np.arange(1, population + 1)))
    weights /= weights.sum()
    return weights


@compiled()
def _cosine_and_sine(
    rng: np.random.Generator, dimensions: int, kappa: float
) -> tuple[float, float]:
    """Wood's rejection sampler for w = μᵀx, with √(1 − w²).

    Everything is written in b and z. The textbook's 1 − x² and 1 − w² cancel for a large κ.
    """
    if dimensions == 1:
        return (1.0 if rng.random() * (1 + math.exp(-2 * kappa)) < 1 else -1.0), 0.0
    m = dimensions - 1.0
    b = m / (2 * kappa + math.hypot(2 * kappa, m))
    while True:
        z = rng.beta(m / 2, m / 2)
        below = (1 - z) + b * z
        w_minus_x = 2 * b * (1 / (1 + b) - z / below)
        if kappa * w_minus_x + m * math.log((1 + b) / (2 * below)) >= math.log(1 - rng.random()):
            return ((1 - z) - b * z) / below, 2 * math.sqrt(b * z * (1 - z)) / below


@compiled(fastmath={"reassoc"})
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@compiled()
def sample_into(rng: np.random.Generator, mean: Array, kappa: float, out: Array) -> None:
    """Fill the rows of `out` with draws from vMF(mean, κ): the paper's Algorithm 1."""
    count, dimensions = out.shape
    for i in range(count):
        point = out[i]
        cosine, sine = _cosine_and_sine(rng, dimensions, kappa)
        for j in range(dimensions):
            point[j] = rng.standard_normal()
        for _ in range(2):  # a draw almost parallel to the mean keeps some of it after one pass
            along = _dot(point, mean)
            for j in range(dimensions):
                point[j] -= along * mean[j]
        length = _dot(point, point)
        across = sine / math.sqrt(length) if length > 0 else 0.0
        for j in range(dimensions):
            point[j] = cosine * mean[j] + across * point[j]


@compiled()
def estimate_into(points: Array, weights: Array, mean: Array) -> float:
    """Write μ̂ = R/r into `mean` and return κ̂ ≈ r(d − r²)/(1 − r²). The weights sum to 1.

    Where the points cancel, κ̂ is 0 and `mean` is left as it was.
    """
    count, dimensions = points.shape
    resultant = np.zeros(dimensions)
    for i in range(count):
        if weights[i] > 0:
            for j in range(dimensions):
                resultant[j] += weights[i] * points[i, j]
    spread = 0.0  # equals 1 − r² for unit vectors, and does not cancel
    for i in range(count):
        if weights[i] > 0:
            for j in range(dimensions):
                spread += weights[i] * (points[i, j] - resultant[j]) ** 2
    r = math.sqrt(_dot(resultant, resultant))
    if r == 0:
        return 0.0
    for j in range(dimensions):
        mean[j] = resultant[j] / r
    return min(r * (dimensions - 1 + spread) / spread, MAX_KAPPA) if spread > 0 else MAX_KAPPA


@compiled()
def update(
    points: Array, fitness: Array, weights: Array, mean: Array, kappa: float, eta: float
) -> float:
    """One generation's step toward higher fitness: move `mean` in place, and return the new κ.

    `weights` are the `selection_weights`. Of two equally fit points, the earlier ranks first.
    """
    count = len(fitness)
    point_weights = np.empty(count)
    for i in range(count):
        rank = 0
        for k in range(count):
            rank += fitness[k] > fitness[i] or (fitness[k] == fitness[i] and k < i)
        point_weights[i] = weights[rank]
    return (1 - eta) * kappa + eta * estimate_into(points, point_weights, mean)


def _unit(mean: ArrayLike) -> Array:
    vector = np.array(mean, dtype=np.float64)
    if vector.ndim != 1 or not 0 < np.linalg.norm(vector) < np.inf:
        raise ValueError("the mean must be a finite vector that is not zero")
    vector /= np.linalg.norm(vector)
    return vector


def _concentration(kappa: float) -> float:
    if not kappa >= 0:
        raise ValueError(f"kappa must be 0 or more, not {kappa}")
    return min(float(kappa), MAX_KAPPA)


def sample(
    mean: ArrayLike, kappa: float, size: int, seed: int | np.random.Generator | None = None
) -> Array:
    """`size` rows drawn from vMF(mean, κ). With κ = 0 they are uniform on the sphere."""
    direction = _unit(mean)
    out = np.empty((size, len(direction)))
    sample_into(np.random.default_rng(seed), direction, _concentration(kappa), out)
    return out


def estimate(points: ArrayLike, weights: ArrayLike | None = None) -> tuple[Array, float]:
    """The mean direction and concentration of rows that are unit vectors."""
    rows = np.array(points, dtype=np.float64, order="C")
    if rows.ndim != 2 or not rows.size or not np.allclose(np.linalg.norm(rows, axis=1), 1):
        raise ValueError("the points must be rows of length 1")
    shares = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=np.float64)
    if shares.shape != (len(rows),) or shares.min() < 0 or not 0 < shares.sum() < np.inf:
        raise ValueError("give one weight per point, none negative and not all zero")
    mean = rows[0].copy()
    return mean, estimate_into(rows, shares / shares.sum(), mean)


class Maximum(NamedTuple):
    """The best candidate of all runs."""

    point: Array
    value: float
    evaluations: int
    runs: int
    converged: bool  # false where the evaluations ran out while restarts still gained


class SphereOptimizer:
    """Maximises a function of unit vectors: `ask` for candidates, then `tell` their fitness.

    The defaults are the paper's. `eta` is κ's learning rate, and is multiplied by `eta_growth`
    after each generation, up to 1. A `mean` matters only with a `kappa` above 0.
    """

    def __init__(
        self,
        dimensions: int,
        *,
        mean: ArrayLike | None = None,
        kappa: float = 0.0,
        population: int | None = None,
        eta: float = 0.01,
        eta_growth: float = 1.004,
        seed: int | np.random.Generator | None = None,
    ) -> None:
        if dimensions < 1:
            raise ValueError("a sphere needs at least one dimension")
        self.population = default_population(dimensions) if population is None else population
        if self.population < 3:
            raise ValueError("the population must be at least 3, so that two are selected")
        if not (0 < eta <= 1 and eta_growth > 0):
            raise ValueError("eta must be in (0, 1], and eta_growth above 0")
        self.mean = _unit(np.ones(dimensions) if mean is None else mean)
        if len(self.mean) != dimensions:
            raise ValueError(f"the mean has {len(self.mean)} entries, not {dimensions}")
        self.kappa = _concentration(kappa)
        self.eta = float(eta)
        self.eta_growth = eta_growth
        self.generation = 0
        self._weights = selection_weights(self.population)
        self._rng = np.random.default_rng(seed)

    @property
    def spread(self) -> float:
        """About the angle between a candidate and the mean, in radians, once that is small."""
        return math.sqrt(max(len(self.mean) - 1, 1) / self.kappa) if self.kappa else math.inf

    @property
    def collapsed(self) -> bool:
        """Whether candidates are so alike that a smooth function can hardly tell them apart.

        In a narrow valley that happens far from the optimum. `maximize` then starts again.
        """
        return self.spread < 1e-7

    def ask(self) -> Array:
        """A generation of candidates, one unit vector per row."""
        if len(self.mean) == 1:  # a sphere of two points: sampling could miss the better one
            return np.resize([1.0, -1.0], (self.population, 1))
        candidates = np.empty((self.population, len(self.mean)))
        sample_into(self._rng, self.mean, self.kappa, candidates)
        return candidates

    def tell(self, candidates: ArrayLike, fitness: ArrayLike) -> None:
        """Move the distribution toward the candidates of higher fitness."""
        points = np.ascontiguousarray(candidates, dtype=np.float64)
        values = np.ascontiguousarray(fitness, dtype=np.float64)
        if points.shape != (self.population, len(self.mean)) or values.shape != (len(points),):
            raise ValueError(f"tell takes the {self.population} candidates, and a fitness for each")
        if np.isnan(values).any():
            raise ValueError("a fitness is NaN")
        self.kappa = update(points, values, self._weights, self.mean, self.kappa, self.eta)
        self.eta = min(1.0, self.eta * self.eta_growth)
        self.generation += 1

    def maximize(
        self,
        function: Callable[[Array], ArrayLike],
        *,
        evaluations: int = 2_000_000,
        tolerance: float = 1e-6,
    ) -> Maximum:
        """Search until the distribution collapses, then again with twice the population.

        `function` takes a generation, one unit vector per row, and returns each one's fitness. A
        restart begins around the best point so far, and its `eta` does not grow, since that growth
        is what makes a run collapse early. The search ends when two restarts in a row gain at most
        `tolerance` times the first generation's range of fitness, or before it would pass
        `evaluations`. The optimiser is left with the best point as its `mean`.
        """
        if evaluations < self.population:
            raise ValueError(f"evaluations must allow one generation of {self.population}")
        eta, best, value, spent, scale = self.eta, self.mean, -math.inf, 0, 0.0
        runs = idle = 0
        while True:
            before, runs = value, runs + 1
            for candidates, fitness in self._run(function, evaluations - spent):
                if not spent and np.isfinite(fitness).any():
                    scale = float(np.ptp(fitness[np.isfinite(fitness)]))
                spent += len(fitness)
                if fitness.max() > value:
                    best, value = candidates[fitness.argmax()], float(fitness.max())
            self.mean = best.copy()
            if spent + 2 * self.population > evaluations:
                return Maximum(best, value, spent, runs, converged=False)
            idle = 0 if value - before > tolerance * scale else idle + 1
            if idle == 2:
                return Maximum(best, value, spent, runs, converged=True)
            self.population *= 2
            self._weights = selection_weights(self.population)
            self.kappa, self.eta, self.eta_growth = len(best) / _RESTART_SPREAD**2, eta, 1.0

    def _run(
        self, function: Callable[[Array], ArrayLike], evaluations: int
    ) -> Iterator[tuple[Array, Array]]:
        """Each generation's candidates and fitness, until the run has nothing more to find."""
        top, stale = -math.inf, 0
        for _ in range(evaluations // self.population):
            candidates = self.ask()
            fitness = np.asarray(function(candidates), np.float64)
            self.tell(candidates, fitness)
            yield candidates, fitness
            top, stale = (fitness.max(), 0) if fitness.max() > top else (top, stale + 1)
            if self.collapsed or stale == _STALE:
                return
