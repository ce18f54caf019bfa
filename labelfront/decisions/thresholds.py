"""One label's thresholds, from its held-out scores: one for each fold, and last the model's."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from labelfront.learners.base import HeldOutScores, Label
from labelfront.learners.columns import Ragged, ResultColumns
from labelfront.learners.result import LabelResult
from labelfront.selection.objective import Goal, goal_of
from labelfront.selection.params import MetricParams
from labelfront.selection.signal import has_signal
from labelfront.selection.thresholds import (
    CLEARANCE,
    assurable_precision,
    choose_thresholds,
    rows_to_promise,
)
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array


def as_trained(results: ResultColumns, split: Split, params: MetricParams) -> tuple[Array, Array]:
    """Each label's thresholds for the job's metric, and whether its scores show a signal.

    They are those that the learner's search found, if it found any.
    """
    found, signal = Ragged.of(results.cells("thresholds"), np.float32), results.column("signal")
    fits, lengths = np.arange(split.heldout_folds.fits), found.lengths[:, None]
    # A single threshold serves every fit, and a label without any takes the last value, 0.
    indices = np.where(lengths, found.starts[:-1, None] + np.minimum(fits, lengths - 1), -1)
    thresholds = settled(np.append(found.values, 0)[indices], split)
    for index in np.flatnonzero((found.lengths == 0) & (results.listed.lengths > 0)).tolist():
        each = results.labels[index]
        thresholds[index], signal[index] = for_metric(each.label(), each.heldout(), split, params)
    return thresholds, signal


def settled(thresholds: Array, split: Split) -> Array:
    """A threshold for each fit, as the table keeps them.

    Where the model predicts nothing, neither do the folds. Periods of time keep their own
    thresholds, on which later rows have no say.
    """
    every = np.empty((*thresholds.shape[:-1], split.heldout_folds.fits), np.float32)
    every[:] = thresholds
    if not split.forward:
        every[np.isinf(every[..., -1])] = np.inf
    return every


def for_metric(
    label: Label, heldout: HeldOutScores, split: Split, params: MetricParams
) -> tuple[Array, bool]:
    """The thresholds that serve the metric best, and whether the scores show a signal."""
    y, folds, scores = (
        label.truth(heldout.rows),
        split.heldout_folds.take(heldout.rows),
        heldout.scores,
    )
    goal = Goal.plain(params) if split.holdout.any() else goal_of(params, split)
    if goal.objective.is_promise and y.sum() < rows_to_promise(params.min_precision):
        return settled(np.full(1, np.inf), split), True
    if heldout.lists_all:
        signal = has_signal(scores[None], y, folds)
        cuts = choose_thresholds(goal, scores[None, None], y, folds, signal)
        return settled(cuts.thresholds[:, 0], split), bool(signal[-1])
    held = label.positives[split.holdout[label.positives]]
    missed = np.bincount(split.heldout_folds.ids[held], split.weights_of(held), folds.count)
    missed = (missed - folds.class_counts(y, folds.weights)[:, 1]).clip(0)
    negatives = heldout.unlisted_negatives * _unlisted_weight(label, heldout, split)
    # The folds are about equal, so they share the unlisted negatives evenly.
    unlisted = np.c_[np.full(folds.count, negatives / folds.count), missed]
    signal = np.ones(folds.fits, bool)
    cuts = choose_thresholds(goal, scores[None, None], y, folds, signal, unlisted)
    # Nothing is known of the rows that score below the list.
    return settled(np.maximum(cuts.thresholds[:, 0], scores.min() - CLEARANCE), split), True


def _unlisted_weight(label: Label, heldout: HeldOutScores, split: Split) -> float:
    """The mean weight of the held-out negatives that the label does not list."""
    if not len(split.weights):
        return 1.0
    unlisted = split.holdout & (split.weights > 0)
    unlisted[np.concatenate([heldout.rows, label.positives, label.missing])] = False
    return float(split.weights[unlisted].mean()) if unlisted.any() else 1.0


def for_probability(calibration: Array, probability: float) -> Array:
    """The raw score at which each sigmoid passes the probability. A flat sigmoid never does."""
    slopes, intercepts = calibration[..., 0], calibration[..., 1]
    never = np.full(slopes.shape, np.inf)
    return np.asarray(np.divide(logit(probability) - intercepts, slopes, never, where=slopes > 0))


def with_implied(label: Label, heldout: HeldOutScores, implied: Array) -> HeldOutScores:
    """The scores with these rows above all others, since no threshold takes them away."""
    added = np.setdiff1d(implied, np.union1d(heldout.rows, label.missing))
    added = added[:0] if heldout.lists_all else added
    rows = np.union1d(heldout.rows, added)
    scores = np.full(len(rows), heldout.scores.max(initial=0) + 1, np.float32)
    scores[~np.isin(rows, implied)] = heldout.scores[~np.isin(heldout.rows, implied)]
    positives = int(label.truth(added).sum())
    return replace(
        heldout,
        rows=rows,
        scores=scores,
        unlisted_negatives=heldout.unlisted_negatives - (len(added) - positives),
        unlisted_positives=heldout.unlisted_positives - positives,
    )


def shortfall(result: LabelResult, min_precision: float, split: Split) -> str:
    """Why the label's held-out rows assure no such precision."""
    heldout = result.fit.heldout
    y, needed = result.label.truth(heldout.rows), rows_to_promise(min_precision)
    if y.sum() < needed:
        return f"that takes at least {needed:,} held-out positives, and it has {y.sum():,}"
    best = assurable_precision(min_precision, heldout.scores, y, split.weights_of(heldout.rows))
    return f"its held-out rows assure a precision of {np.floor(100 * best) / 100:g} at most"
