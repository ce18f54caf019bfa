"""Each member's figures, and the choice of member and threshold on the held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.learners.mosvm.dual import Candidate, Dual, ParetoFront
from labelfront.selection.objective import ACCURACY, Goal, Objective, value, values
from labelfront.selection.signal import has_signal
from labelfront.selection.thresholds import choose_thresholds, counts_above
from labelfront.splits.folds import Folds
from labelfront_runtime.arrays import Array


@dataclass(frozen=True)
class MemberChoice:
    """How the members do, and which is best."""

    figures: list[dict[str, Any]]
    offsets: Array  # each member's intercept over C, in the space's own origin
    gained: list[Array]  # the training rows that each gets right and the member before it does not
    by_member: Array  # the decision values, as (members, held-out rows)
    selected: int
    # Each fold's scores and threshold are those of the member that is chosen without its rows.
    heldout: Array
    thresholds: Array
    tuned: bool  # whether the held-out rows have both classes
    signal: bool


def choose(
    dual: Dual, front: ParetoFront, goal: Goal, held: Array, y: Array, folds: Folds
) -> MemberChoice:
    """`y` and `folds` are those of the rows `held`."""
    objective, members = goal.objective, front.members
    scores = np.empty((len(members), len(held)), np.float32)
    offsets, estimates = np.empty((2, len(members)))
    figures, gained, was_right = [], [], np.ones(len(dual.rows), bool)
    for m, member in enumerate(members):
        checkpoint()
        offsets[m] = dual.offset(member)
        decisions = member.c * (member.outputs + offsets[m])
        trained, scores[m] = decisions[dual.rows], decisions[held]
        right = (trained > 0) == (dual.y > 0)
        gained.append(dual.rows[right & ~was_right])
        was_right = right
        estimates[m] = _leave_one_out(dual, objective, member, trained)
        figures.append(_training_figures(member, right))

    counts = folds.sees @ folds.class_counts(y)
    tuned = counts.min(axis=1) > 0
    signal = has_signal(scores[: front.distinct], y, folds)
    thresholds = choose_thresholds(goal, scores[None], y, folds, signal).thresholds
    if not objective.is_promise:
        thresholds[~tuned[:, None] | _boundary_will_do(objective, scores, thresholds, y, folds)] = 0
    thresholds = thresholds.astype(np.float32)  # A model keeps them so.
    tp, fp = counts_above(scores, thresholds, y, folds)
    merits = values(objective, tp, fp, counts)
    for m, member_figures in enumerate(figures):
        member_figures["threshold"] = (
            float(thresholds[-1, m]) if thresholds[-1, m] < np.inf else None
        )
        member_figures |= _holdout_figures(scores[m], y, tp[-1, m], fp[-1, m], merits[-1, m])
    merits[~tuned] = estimates
    *fold_members, selected = (_middle_best(merit[: front.distinct]) for merit in merits)

    # Each fold's member is given the mean and spread of the selected one, and predicts as before.
    factors = np.array([_factor(scores[member], scores[selected]) for member in fold_members])
    means = scores.sum(axis=1, dtype=np.float64) / max(len(held), 1)
    shifts = means[selected] - factors * means[fold_members]
    by_fold = factors * thresholds[range(folds.count), fold_members] + shifts
    return MemberChoice(
        figures=figures,
        offsets=offsets,
        gained=gained,
        by_member=scores,
        selected=selected,
        heldout=folds.out_of_fold(factors[:, None] * scores[fold_members] + shifts[:, None]),
        thresholds=np.append(by_fold, thresholds[-1, selected]),
        tuned=bool(tuned[-1]),
        signal=bool(signal[-1]),
    )


def _training_figures(member: Candidate, right: Array) -> dict[str, Any]:
    quadratic = max(member.quadratic, 0.0)
    return {
        "alpha_sum": member.alpha_sum,
        "quadratic": quadratic,
        "C": member.c,
        "margin": 1 / max(member.c * quadratic**0.5, 1e-30),
        "support_vectors": int(np.count_nonzero(member.beta)),
        "train_error": 1 - int(np.count_nonzero(right)) / len(right),
    }


def _holdout_figures(
    scores: Array, y: Array, tp: float, fp: float, metric: float
) -> dict[str, float | None]:
    if not len(scores):
        return dict.fromkeys(("holdout_error", "holdout_f1", "holdout_metric"))
    return {
        "holdout_error": int(np.count_nonzero((scores > 0) != y)) / len(scores),
        "holdout_f1": float(2 * tp / (np.count_nonzero(y) + tp + fp)) if tp else 0.0,
        "holdout_metric": float(metric),
    }


def _boundary_will_do(
    objective: Objective, scores: Array, thresholds: Array, y: Array, folds: Folds
) -> Array:
    """Where the SVM's own boundary is as good as the threshold, and does not flood."""
    counts = folds.sees @ folds.class_counts(y)
    tuned = counts_above(scores, thresholds, y, folds)
    at_boundary = counts_above(scores, np.zeros_like(thresholds), y, folds)
    gain = values(objective, *tuned, counts) - values(objective, *at_boundary, counts)
    said, said_at_boundary = np.add(*tuned), np.add(*at_boundary)
    if objective.metric == ACCURACY:  # the boundary aims at that: leave it on McNemar's evidence
        gain -= (
            2 * np.sqrt(np.abs(said - said_at_boundary)) / np.fmax(counts.sum(axis=1), 1)[:, None]
        )
    return np.asarray((gain <= 0) & (said_at_boundary <= np.maximum(said, counts[:, 1:])))


def _leave_one_out(dual: Dual, objective: Objective, member: Candidate, scores: Array) -> float:
    """The metric with each training row's own term taken out of its score.

    That is Jaakkola and Haussler's leave-one-out bound. A row on the margin counts half, since
    the others there would make up for part of it. The training metric breaks ties.
    """
    self_weights = np.where(np.abs(member.beta) < 1, member.beta / 2, member.beta)
    left_out = scores - member.c * self_weights * dual.space.diagonal[dual.rows]
    positives, negatives = float(dual.positives), float(len(scores) - dual.positives)

    def metric(said: Array) -> float:
        tp = float(np.count_nonzero(said & (dual.y > 0)))
        return value(objective, tp, np.count_nonzero(said) - tp, positives, negatives)

    return metric(left_out > 0) + 1e-9 * metric(scores > 0)


def _middle_best(merit: Array) -> int:
    """Of members that tie, the middle one is furthest from both underfitting and overfitting."""
    tied = np.flatnonzero(merit == merit.max())
    return int(tied[(len(tied) - 1) // 2])


def _factor(scores: Array, like: Array) -> float:
    if len(scores) < 2:
        return 1.0
    spread, wanted = scores.std(dtype=np.float64), like.std(dtype=np.float64)
    return float(wanted / spread) if spread and wanted else 1.0
