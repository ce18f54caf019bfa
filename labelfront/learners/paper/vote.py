"""The vote of the candidates that did best on the validation rows."""

from dataclasses import dataclass

import numpy as np

from labelfront.selection.objective import Goal, values
from labelfront.selection.signal import has_signal
from labelfront.selection.thresholds import choose_thresholds, counts_above
from labelfront.splits.folds import Folds
from labelfront_runtime.arrays import Array

# With fewer rows of a class, validation would favour whichever candidate floods.
MIN_CLASS_ROWS = 3


@dataclass(frozen=True)
class Voter:
    generation: int
    weights: Array
    bias: float
    fitness: float  # on the training rows
    scores: Array  # of the validation rows


class Election:
    """Keeps the best voters for each fit: those of the model, and those that score a fold."""

    def __init__(self, goal: Goal, size: int, y: Array, folds: Folds) -> None:
        self._goal, self._size, self._y, self._folds = goal, size, y, folds
        self._counts = folds.sees @ folds.class_counts(y)
        self._best: list[list[tuple[float, Voter]]] = [[] for _ in range(folds.fits)]

    def offer(self, voter: Voter) -> None:
        for best, metric in zip(self._best, self._metrics(voter.scores), strict=True):
            best.append((metric, voter))
            best.sort(key=lambda entry: (entry[0], entry[1].fitness), reverse=True)
            del best[self._size :]

    def voters(self, fit: int = -1) -> list[Voter]:
        """An odd number, so that the sign of their median is their majority."""
        best = self._best[fit]
        return [voter for _, voter in best[: len(best) - 1 + len(best) % 2]]

    def count(self) -> tuple[Array, Array, bool]:
        """Cross-fitted votes on the rows, each fit's threshold, and whether there is a signal.

        The voters have set their own intercepts. Only a promise moves the vote's threshold from 0,
        or the lack of a signal, which raises it.
        """
        y, folds = self._y, self._folds
        votes = np.array(
            [np.median([v.scores for v in self.voters(c)], axis=0) for c in range(folds.fits)]
        )
        unseen = votes[-1] = folds.out_of_fold(votes)
        signal = has_signal(unseen[None], y, folds)
        thresholds = choose_thresholds(self._goal, votes[:, None], y, folds, signal).thresholds
        if not self._goal.objective.is_promise:
            thresholds = np.where(signal[:, None], 0, np.maximum(thresholds, 0))
        return unseen, thresholds[:, 0], bool(signal[-1]) or not len(y)

    def _metrics(self, scores: Array) -> Array:
        rows, fits = (self._y, self._folds), self._folds.fits
        thresholds = np.zeros((fits, 1))
        if self._goal.objective.is_promise:  # its threshold is set afterwards
            signal = np.ones(fits, bool)
            thresholds = choose_thresholds(self._goal, scores[None, None], *rows, signal).thresholds
        tp, fp = counts_above(scores[None], thresholds, *rows)
        metrics = values(self._goal.objective, tp, fp, self._counts)[:, 0]
        return np.where(self._counts.min(axis=1) < MIN_CLASS_ROWS, 0.0, metrics)
