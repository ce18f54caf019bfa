"""The default search: offspring are bred into the front's gaps and improved by SMO."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from labelfront.learners.base import Shards
from labelfront.learners.mosvm import nsga
from labelfront.learners.mosvm.dual import Candidate, Dual, ParetoFront, objectives
from labelfront.learners.mosvm.shards import spread
from labelfront.learners.mosvm.spaces import GramSpace
from labelfront_runtime.arrays import Array

_STRIDE = 2.0  # the ratio of C between the seeds
_TAIL = 1e-3  # the hypervolume that may be left beyond the last member
_BY_AREA = 0.4  # the share of members that are placed for hypervolume, the rest evenly in log C
_STALLED = 0.99  # a seed that keeps this share of the last one's training loss adds nothing
_ROUNDS_PER_ASK = 4


class MemeticSearch:
    def __init__(self, dual: Dual, shards: Shards) -> None:
        self._dual = dual
        self._shards = shards
        # The bound on the solver's work for one seed. An offspring starts far closer.
        self._asks = dual.work_bound

    def run(
        self, size: int, generations: int, max_c: float, rng: np.random.Generator
    ) -> ParetoFront:
        seeds, complete = self._sweep(max_c, rng)
        population = _select(seeds, size)
        slots = _slots(population, size)
        history = [objectives(population)]
        for _ in range(generations):
            pairs, targets, slots = _fill_gaps(population, slots)
            if not pairs:
                break
            population = _select(population + self._breed(pairs, targets), size)
            history.append(objectives(population))
        return ParetoFront(
            population, [nsga.hypervolume(h, history[-1]) for h in history], complete
        )

    def _last_c(self, max_c: float) -> float:
        """`max_c` over the kernel's variance, and a tenth of it at least where float32 allows."""
        variance = self._dual.variance
        return max_c * max(1 / variance, min(0.1, 100 / variance))

    def _settle(self, candidates: list[Candidate], asks: int) -> list[Candidate]:
        candidates = list(candidates)
        per_shard = max(1, 32_768 // len(candidates[0].outputs))
        for _ in range(asks):
            open_ = [i for i, each in enumerate(candidates) if not each.settled]
            tasks = [("improve", candidates[i], _ROUNDS_PER_ASK) for i in open_]
            for i, improved in zip(open_, spread(self._shards, tasks, per_shard), strict=True):
                candidates[i] = improved
        return candidates

    def widest(self, rng: np.random.Generator) -> Candidate:
        """The member with α = 1 all over the smaller class, at the last C for which it is best."""
        dual = self._dual
        classes = [np.flatnonzero(dual.y == sign) for sign in (1, -1)]
        beta = np.zeros(len(dual.y))
        for rows in classes:
            chosen = rng.permutation(rows)[: min(map(len, classes))]
            beta[chosen] = dual.y[chosen]
        tiny_c = 1 / (4 * len(beta) * max(dual.space.diagonal.max(), dual.variance))
        [widest] = self._settle([dual.evaluate(tiny_c, beta)], 2 * self._asks)
        outputs = widest.outputs[dual.rows]
        extent = outputs[widest.beta > 0].max() - outputs[widest.beta < 0].min()
        return replace(widest, c=2 / max(float(extent), 1e-300), offset=None)

    def _sweep(self, max_c: float, rng: np.random.Generator) -> tuple[list[Candidate], bool]:
        """Seeds at doubling C, each warm-started from the last, and whether they reach the end."""
        widest, last_c = self.widest(rng), self._last_c(max_c)
        # Without a Gram matrix the last seeds cost the most, and may change nothing.
        stop_from = np.inf if isinstance(self._dual.space, GramSpace) else max_c / 10
        seeds = [replace(widest, c=min(widest.c, last_c))]
        while (last := seeds[-1]).c < last_c:
            separated = np.abs(last.beta).max() < 1
            if separated and _area_beyond(last, widest) <= _TAIL:
                break
            c = min(_STRIDE * last.c, last_c)
            start = _scaled(last, c, last.c / c if separated else 1.0)
            [seed] = self._settle([start], self._asks)
            if not seed.settled:
                return seeds, False
            seeds.append(seed)
            stalled = _hinge_loss(seed) > _STALLED * _hinge_loss(last) > 0
            if stalled and not separated and c >= stop_from:
                break
        return seeds, True

    def _breed(
        self, pairs: list[tuple[Candidate, Candidate]], targets: list[float]
    ) -> list[Candidate]:
        blends = [self._blend(*pair, c) for pair, c in zip(pairs, targets, strict=True)]
        improved = self._settle(blends, max(2, self._asks // 4))
        # Within the solver's tolerance a child may overtake a parent. Its blend never does.
        return [
            child if _between(wide, child, narrow) else blend
            for (wide, narrow), blend, child in zip(pairs, blends, improved, strict=True)
        ]

    def _blend(self, wide: Candidate, narrow: Candidate, c: float) -> Candidate:
        """Arithmetic crossover. It is feasible, and nearly exact: α is piecewise linear in 1/C."""
        share = (1 / c - 1 / wide.c) / (1 / narrow.c - 1 / wide.c)
        beta = wide.beta + share * (narrow.beta - wide.beta)
        image = wide.image + share * (narrow.image - wide.image)
        outputs = wide.outputs + share * (narrow.outputs - wide.outputs)
        return self._dual.candidate(c, beta, image, outputs)


def _scaled(member: Candidate, c: float, factor: float) -> Candidate:
    beta, image, outputs = factor * member.beta, factor * member.image, factor * member.outputs
    return Candidate(
        c, beta, image, outputs, factor * member.alpha_sum, factor**2 * member.quadratic
    )


def _hinge_loss(member: Candidate) -> float:
    """Σξ, since the primal and dual values of a member on the front are equal."""
    return member.alpha_sum - member.c * member.quadratic


def _area_beyond(last: Candidate, widest: Candidate) -> float:
    """Past the hard margin the front is one classifier, on a parabola that shrinks to α = 0."""
    return (
        (2 / 3 * last.alpha_sum / widest.alpha_sum + 0.1)
        * last.quadratic
        / max(widest.quadratic, 1e-300)
    )


def _slots(seeds: list[Candidate], size: int) -> Array:
    """The values of C between the seeds that bring the front to `size` members."""
    if len(seeds) < 2:
        return np.empty(0)
    c = np.array([seed.c for seed in seeds])
    widths = np.diff(np.log(c))
    sides = np.sqrt(np.abs(np.diff(objectives(seeds), axis=0).prod(axis=1)))
    shares = (1 - _BY_AREA) * widths / widths.sum() + _BY_AREA * sides / sides.sum()
    counts = np.diff(np.rint(np.cumsum(shares) * (size - len(seeds))), prepend=0).astype(int)
    inner = [np.geomspace(c[i], c[i + 1], count + 2)[1:-1] for i, count in enumerate(counts)]
    return np.concatenate(inner)


def _between(wide: Candidate, child: Candidate, narrow: Candidate) -> bool:
    return (
        wide.alpha_sum > child.alpha_sum > narrow.alpha_sum
        and wide.quadratic > child.quadratic > narrow.quadratic
    )


def _fill_gaps(
    population: list[Candidate], slots: Array
) -> tuple[list[tuple[Candidate, Candidate]], list[float], Array]:
    """Neighbours with vacant values of C between them, the middle one of each, and the rest."""
    cuts = np.searchsorted(slots, [member.c for member in population]).tolist()
    gaps = [
        (pair, (start + stop) // 2)
        for pair, (start, stop) in zip(pairwise(population), pairwise(cuts), strict=True)
        if start < stop
    ]
    taken = [slot for _, slot in gaps]
    return [pair for pair, _ in gaps], slots[taken].tolist(), np.delete(slots, taken)


def _select(candidates: list[Candidate], size: int) -> list[Candidate]:
    """NSGA-II's survivors of the first rank, by C. A dominated candidate is no use as a parent."""
    rank = nsga.ranks(*objectives(candidates).T)
    kept = nsga.survivors(rank, np.log([each.c for each in candidates]), size)
    return sorted((candidates[i] for i in kept if rank[i] == 0), key=lambda each: each.c)
