"""One label's dual problem, its candidates, and the SMO rounds that improve them.

For each C, the front's member maximises λΣα − ½αᵀQα with λ = 1/C, 0 ≤ α ≤ 1 and Σαy = 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelfront.learners.mosvm.smo import smo, violations
from labelfront.learners.mosvm.spaces import Space
from labelfront_runtime.arrays import Array

_SHRINK = 0.2  # a round ends at this share of its worst violation,
_STEPS = 50  # or after this many steps for each row of its working set


@dataclass(frozen=True)
class Candidate:
    c: float
    beta: Array  # αy for each of the label's training rows
    image: Array  # see `spaces`
    outputs: Array  # Kβ for all rows, the held-out ones too
    alpha_sum: float
    quadratic: float
    offset: float | None = None  # the intercept over C, once the solver has accepted the candidate

    @property
    def settled(self) -> bool:
        return self.offset is not None


class Dual:
    """`signs` is +1 or −1 for each row that is trained on, and 0 for the others."""

    def __init__(self, space: Space, signs: Array) -> None:
        self.space = space
        self.rows = np.flatnonzero(signs)
        self.y = signs[self.rows].astype(np.float64)
        self.low = np.minimum(self.y, 0)
        self.positives = int((self.y > 0).sum())
        # How far the rows lie apart in the kernel's space. C is only meaningful against it.
        self.variance = max(float(space.diagonal[self.rows].mean()), 1e-30)
        # The solver gives up on a C after a few times this many rounds.
        self.work_bound = 30 + len(self.rows) // space.working_set

    def candidate(
        self, c: float, beta: Array, image: Array, outputs: Array | None = None
    ) -> Candidate:
        if outputs is None:
            outputs = self.space.outputs(image)
        quadratic = float(beta @ outputs[self.rows])
        return Candidate(c, beta, image, outputs, float(beta @ self.y), quadratic)

    def evaluate(self, c: float, beta: Array) -> Candidate:
        image = np.zeros(self.space.width)
        self.space.add(image, self.rows, beta)
        return self.candidate(c, beta, image)

    def measure(self, betas: Array) -> Array:
        """The two objectives of each row of `betas`, in float32."""
        padded = np.zeros((len(betas), len(self.space.diagonal)), np.float32)
        padded[:, self.rows] = betas
        quadratic = np.einsum("ij,ij->i", padded, self.space.multiply(padded), dtype=np.float64)
        return np.column_stack([np.abs(betas).sum(axis=1, dtype=np.float64), quadratic])

    def slopes(self, c: float, outputs: Array) -> tuple[Array, float]:
        """The dual's slopes, measured from the offset that has the least hinge loss, and that."""
        slope = self.y / c - outputs[self.rows]
        ordered = slope.copy()
        ordered.partition(self.positives)
        offset = float(ordered[: self.positives].max() + ordered[self.positives]) / 2
        slope -= offset
        return slope, offset

    def offset(self, member: Candidate) -> float:
        """The member's intercept over C."""
        return member.offset or self.slopes(member.c, member.outputs)[1]

    def improve(self, start: Candidate, rounds: int) -> Candidate:
        """Up to `rounds` of SMO toward `start.c`, each on the rows that violate most."""
        now = start
        rising, falling = np.empty((2, len(self.rows)))
        for done in range(rounds + 1):
            slope, offset = self.slopes(now.c, now.outputs)
            gap = violations(slope, now.beta, self.low, rising, falling)
            if gap <= self._allowed_gap(now):
                return replace(now, offset=offset)
            if done < rounds:
                now = self._round(now, slope, self._working_set(now, rising, falling))
        return now

    def _allowed_gap(self, now: Candidate) -> float:
        """Where w is small the dual value says little about it, so the quadratic counts too."""
        value = now.alpha_sum / now.c - now.quadratic / 2
        return self.space.tolerance * min(value, 10 * max(now.quadratic, self.negligible(now)))

    def negligible(self, candidate: Candidate) -> float:
        """A `quadratic` that only a C past any front's end would tell from 0."""
        return 1e-5 * self.variance * candidate.alpha_sum

    def _working_set(self, now: Candidate, rising: Array, falling: Array) -> Array:
        """The rows that violate their optimality condition, or are about to."""
        reach = -min(rising.max(), falling.max()) / 2
        rows = np.flatnonzero(np.maximum(rising, falling) >= reach)
        half = self.space.working_set // 2
        if len(rows) <= 2 * half:
            return rows
        gains = np.array([rising[rows], falling[rows]])
        if np.isfinite(gains).all(axis=0).sum() > 1.5 * half:
            # The margin holds more rows than a round can. The worst of them are all alike, and
            # rounds of those alone zigzag: mix in others, by lots that the candidate itself seeds.
            rng = np.random.default_rng(np.float64(now.quadratic).view(np.uint64))
            gains *= rng.uniform(0.01, 1, len(rows)) ** 4
        tops = np.argpartition(gains, -half)[:, -half:]
        return np.asarray(rows[np.unique(tops)])

    def _round(self, now: Candidate, slope: Array, chosen: Array) -> Candidate:
        rows, part = self.rows[chosen], now.beta[chosen]
        gram, indices = self.space.among(rows)
        smo(gram, indices, slope[chosen], part, self.low[chosen], _SHRINK, _STEPS * len(rows))
        beta, image = now.beta.copy(), now.image.copy()
        self.space.add(image, rows, part - beta[chosen])
        beta[chosen] = part
        return self.candidate(now.c, beta, image)


@dataclass(frozen=True)
class ParetoFront:
    """What a search ends with."""

    members: list[Candidate]  # non-dominated, from the widest margin on
    convergence: list[float]  # the hypervolume by generation
    complete: bool = True  # false where the solver's bound on work ended it early

    @property
    def distinct(self) -> int:
        """How many members come before those that repeat the hard margin at a smaller scale."""
        hard = (i for i, m in enumerate(self.members) if m.settled and np.abs(m.beta).max() < 1)
        return next(hard, len(self.members) - 1) + 1


def objectives(candidates: list[Candidate]) -> Array:
    return np.array([(each.alpha_sum, each.quadratic) for each in candidates])
