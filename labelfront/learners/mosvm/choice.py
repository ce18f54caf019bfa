"""Each member's figures, and the choice of member and threshold on the held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelfront.learners.mosvm.dual import Candidate, Dual
from labelfront.learners.mosvm.thresholds import tune
from labelfront.selection.objective import RECALL_AT_PRECISION, Objective, value
from labelfront_runtime.arrays import Array

_PARTS = 5  # of the held-out rows, for cross-fitting


@dataclass(frozen=True)
class Review:
    """How one member does."""

    figures: dict[str, Any]
    offset: float  # the intercept over C, in the space's own origin
    gained: Array  # the training rows that it gets right and the member before it does not
    heldout: Array  # its score on each held-out row, less a threshold tuned without that row
    merit: Array  # what it is chosen by: without each part of the held-out rows, then with all


class Jury:
    """Reviews a front's members, in order."""

    def __init__(self, dual: Dual, objective: Objective, held: Array, y: Array) -> None:
        self._dual, self._objective, self._held = dual, objective, held
        self._y = y[held] == 1
        self._part = np.empty(len(held), np.int64)
        self._part[np.argsort(self._y, kind="stable")] = np.arange(len(held)) % _PARTS
        self._positive = dual.y > 0
        self._diagonal = dual.space.diagonal[dual.rows]
        self._was_right = np.ones(len(dual.rows), bool)
        self.can_choose = 0 < self._y.sum() < len(held)

    def review(self, member: Candidate) -> Review:
        dual = self._dual
        offset = member.offset or dual.slopes(member.c, member.outputs)[1]
        scores = member.c * (member.outputs + offset)
        trained, held = scores[dual.rows], scores[self._held]
        right = (trained > 0) == self._positive
        gained, self._was_right = dual.rows[right & ~self._was_right], right
        if self.can_choose:
            thresholds, merit = tune(self._objective, held, self._y, self._part, _PARTS).T
        else:
            promise = self._objective.metric == RECALL_AT_PRECISION
            thresholds = np.full(_PARTS + 1, np.inf if promise else 0.0)
            merit = np.full(_PARTS + 1, self._estimate(member, trained))
        quadratic = max(member.quadratic, 0.0)
        figures = {
            "alpha_sum": member.alpha_sum,
            "quadratic": quadratic,
            "C": member.c,
            "margin": 1 / max(member.c * quadratic**0.5, 1e-30),
            "support_vectors": int(np.count_nonzero(member.beta)),
            "threshold": float(thresholds[-1]) if thresholds[-1] < np.inf else None,
            "train_error": 1 - int(np.count_nonzero(right)) / len(right),
            **self._holdout_figures(held, thresholds[-1]),
        }
        crossed = held - thresholds[self._part]
        return Review(figures, offset, gained, np.where(crossed > -np.inf, crossed, -1.0), merit)

    def choose(self, reviews: list[Review], distinct: int) -> tuple[int, Array]:
        """The best of the first `distinct` members, and the held-out rows' cross-fitted scores.

        Each part of those rows is scored by the member that the other parts would have chosen.
        """
        merits = np.array([review.merit for review in reviews[:distinct]])
        *by_part, selected = (_middle_best(column) for column in merits.T)
        heldout = np.empty(len(self._held))
        for part, member in enumerate(by_part):
            rows = self._part == part
            scores = reviews[member].heldout
            heldout[rows] = scores[rows] * _scale(scores, reviews[selected].heldout)
        return selected, heldout

    def _holdout_figures(self, scores: Array, threshold: float) -> dict[str, float | None]:
        if not len(scores):
            return dict.fromkeys(("holdout_error", "holdout_f1", "holdout_metric"))
        tp, fp, positives, negatives = _counts(scores > threshold, self._y)
        return {
            "holdout_error": int(np.count_nonzero((scores > 0) != self._y)) / len(scores),
            "holdout_f1": 2 * tp / (positives + tp + fp) if tp else 0.0,
            "holdout_metric": value(self._objective, tp, fp, positives, negatives),
        }

    def _estimate(self, member: Candidate, scores: Array) -> float:
        """The metric with each training row's own term taken out of its score.

        That is Jaakkola and Haussler's leave-one-out bound. A row on the margin counts half, since
        the others there would make up for part of it. The training metric breaks ties.
        """
        own = np.where(np.abs(member.beta) < 1, member.beta / 2, member.beta) * self._diagonal
        left_out = scores - member.c * own
        estimate = value(self._objective, *_counts(left_out > 0, self._positive))
        return estimate + 1e-9 * value(self._objective, *_counts(scores > 0, self._positive))


def _counts(predicted: Array, y: Array) -> tuple[float, float, float, float]:
    tp, positives = float(np.count_nonzero(predicted & y)), float(np.count_nonzero(y))
    return tp, float(np.count_nonzero(predicted)) - tp, positives, len(y) - positives


def _middle_best(merit: Array) -> int:
    """Of members that tie, the middle one is furthest from both underfitting and overfitting."""
    tied = np.flatnonzero(merit == merit.max())
    return int(tied[(len(tied) - 1) // 2])


def _scale(scores: Array, like: Array) -> float:
    """The factor that gives one member's scores the spread of another's."""
    if len(scores) < 2 or not scores.std() or not like.std():
        return 1.0
    return float(like.std() / scores.std())
