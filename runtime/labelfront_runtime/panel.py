"""Scoring a run of labels at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.kernels import Kernel

TILE = 1024  # the side of one piece of the kernel matrix
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Expansions:
    """The kernel terms of the panel's labels that share one kernel."""

    kernel: Kernel
    labels: Array  # places in the panel
    support: Matrix  # all of the model's support vectors
    used: Array  # the places of those that these labels use
    coefficients: Array  # float64, used × labels

    def scores(self, rows: Matrix) -> Array:
        total = np.zeros((rows.shape[0], len(self.labels)))
        for first in range(0, len(self.used), TILE):
            vectors = self.support[self.used[first : first + TILE]]
            coefficients = self.coefficients[first : first + TILE]
            for top in range(0, len(total), TILE):
                values = self.kernel(rows[top : top + TILE], vectors)
                total[top : top + TILE] += values @ coefficients
        return total


@dataclass(frozen=True)
class Panel:
    """score = bias + the median over the label's voters + the label's kernel expansion"""

    bias: Array  # per label
    voters: Array  # how many each label has; their columns follow one another in `weights`
    weights: Array  # float32, features × voters
    voter_bias: Array
    expansions: list[Expansions]

    def votes(self) -> Iterator[tuple[Array, Array]]:
        """Labels with equally many voters, and those voters' columns as labels × voters."""
        firsts = np.cumsum(self.voters) - self.voters
        for count in np.unique(self.voters[self.voters > 0]):
            labels = np.flatnonzero(self.voters == count)
            yield labels, firsts[labels, None] + np.arange(count)

    def scores(self, rows: Matrix) -> Array:
        """float32, rows × labels. Sums that BLAS may reorder are taken in float64."""
        dense = isinstance(rows, np.ndarray)
        linear = rows @ (self._wide_weights if dense else self.weights) + self.voter_bias
        if (self.voters == 1).all():
            total = linear
        else:
            total = np.tile(self.bias, (len(linear), 1))
            for labels, columns in self.votes():
                single = columns.shape[1] == 1
                ballots = linear[:, columns]
                total[:, labels] = ballots[..., 0] if single else np.median(ballots, axis=2)
        for part in self.expansions:
            total[:, part.labels] += part.scores(rows)
        scores: Array = np.clip(total, -_LARGEST, _LARGEST, out=total).astype(np.float32)
        return scores

    @cached_property
    def _wide_weights(self) -> Array:
        return self.weights.astype(np.float64)
