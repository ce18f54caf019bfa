"""Another threshold for a trained label, from its stored held-out scores and with no training."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from labelfront.learners.base import LabelFit
from labelfront.learners.mosvm.members import with_own_choice
from labelfront.learners.result import LabelResult
from labelfront.learners.thresholded import NO_SIGNAL, is_silent, silenced, unsilenced
from labelfront.selection.calibration import calibrate
from labelfront.selection.crossfit import CLEARANCE, Parts
from labelfront.selection.objective import Goal, goal_of
from labelfront.selection.params import Wish
from labelfront.selection.signal import has_signal
from labelfront.selection.split import Split
from labelfront.selection.thresholds import assurable_precision, choose_thresholds, rows_to_promise
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import shown

BROUGHT_ALONG = Notice(
    code="brought_along",
    message="A label is also predicted below the probability that it was given, wherever a label "
    "under it is. Give those the same probability to prevent that.",
)

_BY_DESCENDANTS = (
    "the labels under it bring it along on too many rows where it is wrong; give them the promise "
    "too, or it another wish"
)


class WishUnmet(InputError):
    """The label cannot take the threshold that was asked for."""

    @classmethod
    def of(cls, label: str, wish: Wish, reason: str) -> "WishUnmet":
        return cls("wish_unmet", f"{shown(label)} cannot be given {wish}: {reason}.")


class _HeldOut(NamedTuple):
    rows: Array
    scores: Array  # all against the model's present threshold
    y: Array
    parts: Parts
    offsets: Array  # each part's present threshold


def rethreshold(
    result: LabelResult, wish: Wish, split: Split, *, named: bool, brought: Array | None = None
) -> LabelResult:
    """The label with the threshold that `wish` asks for, and cross-fitted held-out scores.

    Its probabilities stay as they were. Raises `WishUnmet`, except that a label which was not
    `named` answers a promise that it cannot keep as in training: by predicting nothing.
    On the held-out rows that are `brought`, a descendant predicts it whatever its threshold.
    """
    ranking = _ranking(result, wish)
    fit, (slope, intercept) = ranking.fit, ranking.calibration
    held = _held_out(ranking, split)
    if not len(held.rows) and not (fit.shortlist and wish.metric in (None, "recall_at_precision")):
        raise WishUnmet.of(result.name, wish, "it has no held-out scores")
    notices = [notice for notice in fit.notices if notice != BROUGHT_ALONG]
    judged = held if brought is None else _on_top(brought, held, result, split)
    if wish.probability is not None:
        thresholds = _for_probability(ranking, wish, held)
    else:
        thresholds, signal = _for_metric(ranking, wish, judged, split)
        notices = [notice for notice in notices if notice != NO_SIGNAL]
        notices += [] if signal else [NO_SIGNAL]
    # A part that may see no other keeps the threshold that it had.
    alone = (held.parts.sees @ held.parts.class_counts(held.y)).sum(axis=1)[:-1] == 0
    if wish.metric is not None or not fit.shortlist:
        kept = alone & np.isfinite(thresholds[:-1])
        thresholds[:-1][kept] = held.offsets[kept]

    unmet = bool(np.isinf(thresholds[-1]))
    if unmet and named:
        reason = _shortfall(wish, held) if brought is None else _BY_DESCENDANTS
        raise WishUnmet.of(result.name, wish, reason)
    if unmet and fit.shortlist:  # its held-out rows keep their probabilities too
        thresholds[:] = 0
    shift = 0.0 if unmet else float(thresholds[-1])
    by_part = held.parts.finite(thresholds, held.scores)
    fit = replace(
        _with_scores(fit, held.rows, held.scores - by_part[held.parts.of_row]),
        predictor=replace(fit.predictor, bias=fit.predictor.bias - shift),
        details={**fit.details, "wish": wish.asked},
        arrays={**fit.arrays, "offsets": by_part - shift},
        notices=notices,
        calibration=(slope, intercept + slope * shift),
    )
    return result.with_fit(silenced(fit, result.label, forward=split.forward) if unmet else fit)


def _ranking(result: LabelResult, wish: Wish) -> LabelResult:
    """The label's model and scores, also where an unmet promise has withheld them."""
    if result.constant:
        raise WishUnmet.of(result.name, wish, "all its training rows are of one class")
    result = replace(result, fit=with_own_choice(result.fit))
    if not is_silent(result.fit):
        return result
    if ranking := unsilenced(result):
        return ranking
    reason = "release 0.1.0 kept no model of a label whose promise was unmet; train it again"
    raise WishUnmet.of(result.name, wish, reason)


def _held_out(result: LabelResult, split: Split) -> _HeldOut:
    fit, parts = result.fit, _parts(split)
    if listed := fit.shortlist:
        rows, scores = listed.rows, listed.scores
        y = np.isin(rows, result.label.positives).astype(np.int8)
    else:
        usable = np.isfinite(fit.heldout) & (result.y >= 0)
        if "offsets" not in fit.arrays:  # format 1 has -1 all over a part that kept no promise
            usable &= np.isin(parts.of_row, np.unique(parts.of_row[usable & (fit.heldout != -1)]))
        rows = np.flatnonzero(usable)
        scores, y = fit.heldout[rows], result.y[rows]
    parts, offsets = parts.take(rows), fit.arrays.get("offsets", np.zeros(parts.count))
    return _HeldOut(rows, scores + offsets[parts.of_row], y, parts, offsets)


def _parts(split: Split) -> Parts:
    return split.by_part if split.holdout.any() else split.by_fold


def _on_top(brought: Array, held: _HeldOut, result: LabelResult, split: Split) -> _HeldOut:
    """With these rows above all others."""
    rows = np.union1d(held.rows, brought)
    scores = np.full(len(rows), held.scores.max(initial=0) + 1)
    scores[~np.isin(rows, brought)] = held.scores[~np.isin(held.rows, brought)]
    y = np.isin(rows, result.label.positives).astype(np.int8)
    return _HeldOut(rows, scores, y, _parts(split).take(rows), held.offsets)


def _for_probability(result: LabelResult, wish: Wish, held: _HeldOut) -> Array:
    if result.calibration[0] <= 0:
        raise WishUnmet.of(result.name, wish, "it gives every row the same probability")
    sigmoids = np.tile(result.calibration, (held.parts.choices, 1))
    for part in range(0 if result.fit.shortlist else held.parts.count):
        if (seen := held.parts.seen_by(part)).any():
            sigmoids[part] = calibrate(held.scores[seen], held.y[seen])
    slopes, intercepts = sigmoids.T
    margins = logit(wish.probability) - intercepts
    return np.asarray(np.divide(margins, slopes, np.full(len(slopes), np.inf), where=slopes > 0))


def _for_metric(
    result: LabelResult, wish: Wish, held: _HeldOut, split: Split
) -> tuple[Array, bool]:
    params, listed, scores = wish.params, result.fit.shortlist, held.scores[None]
    goal = Goal.plain(params) if split.holdout.any() else goal_of(params, split)
    if not goal.objective.is_promise and not held.y.any():
        raise WishUnmet.of(result.name, wish, "its held-out scores are those of 0 positives")
    if not listed:
        signal = has_signal(scores, held.y, held.parts)
        cuts = choose_thresholds(goal, scores[None], held.y, held.parts, signal)
        return cuts.thresholds[:, 0], bool(signal[-1])
    if goal.objective.is_promise and held.y.sum() < rows_to_promise(params.min_precision):
        return np.full(held.parts.choices, np.inf), True
    signal, unlisted = np.ones(held.parts.choices, bool), _unlisted(result, split, held)
    cuts = choose_thresholds(goal, scores[None], held.y, held.parts, signal, unlisted)
    # Nothing is known of the rows that score below the list.
    return np.maximum(cuts.thresholds[:, 0], held.scores.min() - CLEARANCE), True


def _unlisted(result: LabelResult, split: Split, held: _HeldOut) -> Array:
    """The held-out rows that a shortlist leaves out, by part and class. Parts are about equal."""
    listed, positives = result.fit.shortlist, result.label.positives
    assert listed is not None
    own = split.by_part.of_row[positives[split.holdout[positives]]]
    missed = np.bincount(own, minlength=held.parts.count) - held.parts.class_counts(held.y)[:, 1]
    others = (listed.negatives - np.count_nonzero(held.y == 0)) / held.parts.count
    return np.column_stack([np.full(len(missed), others), missed])


def _with_scores(fit: LabelFit, rows: Array, scores: Array) -> LabelFit:
    if fit.shortlist:
        return replace(fit, shortlist=replace(fit.shortlist, scores=scores.astype(np.float32)))
    heldout = np.full(len(fit.heldout), np.nan, np.float32)
    heldout[rows] = scores
    return replace(fit, heldout=heldout)


def _shortfall(wish: Wish, held: _HeldOut) -> str:
    needed, positives = rows_to_promise(wish.min_precision), int(held.y.sum())
    if positives < needed:
        return f"that takes at least {needed:,} held-out positives, and it has {positives:,}"
    best = assurable_precision(held.scores, held.y)
    return f"its held-out rows assure a precision of {np.floor(100 * best) / 100:g} at most"
