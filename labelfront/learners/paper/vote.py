"""The vote of the five candidates that did best on the validation rows."""

from dataclasses import dataclass

import numpy as np

from labelfront.selection.objective import RECALL_AT_PRECISION, Objective, best_threshold, value
from labelfront_runtime.arrays import Array

VOTERS = 5
PARTS = 5
# With fewer rows of a class, validation would favour whichever candidate floods.
MIN_CLASS_ROWS = 3


@dataclass(frozen=True)
class Voter:
    generation: int
    weights: Array
    bias: float
    fitness: float  # on the training rows
    scores: Array  # of the validation rows


class Ballot:
    """Keeps the voters that are best on some of the validation rows."""

    def __init__(self, objective: Objective, y: Array, rows: Array) -> None:
        self._objective = objective
        self._rows = np.flatnonzero(rows)
        self._y = y[rows]
        self._positives = np.count_nonzero(self._y)
        self._negatives = len(self._y) - self._positives
        self._best: list[tuple[float, Voter]] = []

    def offer(self, voter: Voter) -> None:
        self._best.append((self._metric(voter.scores[self._rows]), voter))
        self._best.sort(key=lambda entry: (entry[0], entry[1].fitness), reverse=True)
        del self._best[VOTERS:]

    @property
    def voters(self) -> list[Voter]:
        """An odd number, so that the sign of their median is their majority."""
        count = len(self._best)
        return [voter for _, voter in self._best[: count if count % 2 else count - 1]]

    def _metric(self, scores: Array) -> float:
        if min(self._positives, self._negatives) < MIN_CLASS_ROWS:
            return 0.0
        if self._objective.metric == RECALL_AT_PRECISION:  # its threshold is set afterwards
            return best_threshold(self._objective, scores, self._y)[1]
        said = self._y[scores > 0]
        tp = float(np.count_nonzero(said))
        counts = tp, len(said) - tp, float(self._positives), float(self._negatives)
        return value(self._objective, *counts)


class Election:
    """The model's ballot, and for each part of the validation rows one that never sees it."""

    def __init__(self, objective: Objective, y: Array, folds: Array) -> None:
        self._objective = objective
        self._y = y
        self.final = Ballot(objective, y, np.ones(len(y), dtype=bool))
        self._without = [(part, Ballot(objective, y, ~part)) for part in _parts(y, folds)]

    def offer(self, voter: Voter) -> None:
        self.final.offer(voter)
        for _, ballot in self._without:
            ballot.offer(voter)

    def cross_fitted(self, *, threshold: bool = False) -> Array:
        """Each validation row's score from a vote that it had no part in choosing.

        With `threshold`, the other rows also set the vote's threshold.
        """
        scores = np.empty(len(self._y))
        for part, ballot in self._without:
            vote = np.median([voter.scores for voter in ballot.voters], axis=0)
            cut = (
                best_threshold(self._objective, vote[~part], self._y[~part])[0] if threshold else 0
            )
            scores[part] = vote[part] - cut if np.isfinite(cut) else -1
        return scores


def _parts(y: Array, folds: Array) -> list[Array]:
    """Masks. The job's folds keep related rows together, unless one fold has most of the rows."""
    if len(y) and np.unique(folds, return_counts=True)[1].max() > 2 / 3 * len(y):
        folds = np.argsort(np.argsort(y, kind="stable")) % PARTS
    return [folds == fold for fold in np.unique(folds)]
