"""Blends in a fine-tuned encoder, whose scores are honest only on the hold-out.

The other views are blended on the other rows first, which are many more. The search then weighs
that blend against the encoder on the hold-out. Where the hold-out has few positives, the weights
lean on equal ones, and the threshold and the calibration on those of the first blend.
"""

from dataclasses import replace

import numpy as np

from labelfront.learners.base import Shards, TrainingData
from labelfront.learners.guided.blend import Blender, Blends, Search
from labelfront.selection.calibration import calibrate
from labelfront.selection.objective import Goal
from labelfront_runtime.arrays import Array

HALF_SAY = 25  # With so many positives, the hold-out has as much say as what it leans on.


def blend_on_holdout(
    data: TrainingData,
    y: Array,
    scores: Array,
    tuned: int,
    goal: Goal,
    shards: Shards,
    search: Search,
    rng: np.random.Generator,
) -> tuple[Blends, tuple[float, float] | None]:
    """The last `tuned` directions are the encoder's. Also gives the model's calibration."""
    split, others, folds = data.split, scores.shape[1] - tuned, data.split.heldout_folds
    # The means of directions that the search weighs.
    means = np.zeros((scores.shape[1], 2), np.float32)
    means[others:, 1], first = 1 / max(tuned, 1), None
    if others:
        rest = replace(split.cv_folds, ids=np.where(split.holdout, np.int8(-1), split.folds))
        first = Blender.of(data, y, goal, shards, rest).blend(scores[:, :others], search, rng)
        means[:others, 0] = first.coefficients[-1]
    means = means[:, means.any(axis=0)]
    counts = folds.sees @ folds.take(held := split.holdout & (y >= 0)).class_counts(y[held])
    positives = counts.min(axis=1)  # or the negatives, if they are fewer
    # Micro-F1 counts for as much as on all rows. Later periods may have no say in that.
    weights = goal.micro_weights[-1:] / split.holdout.mean() * (not split.forward)
    blender = Blender.of(data, y, Goal(goal.objective, weights), shards, folds)
    pair = scores @ means
    blends = blender.blend(pair, search, rng, positives / (positives + HALF_SAY))
    blends = blender.keep_promise(pair, blends)
    blends = replace(blends, coefficients=blends.coefficients @ means.T)
    if first is None or not (y[rest.ids >= 0] >= 0).any():  # No other rows can judge it.
        return blends, None

    def calibration(blend: Blends, scores: Array, folds: Array) -> Array:
        rows = np.flatnonzero((folds >= 0) & (y >= 0) & np.isfinite(scores[:, 0]))
        if not len(rows):
            return np.array([0.0, 0.0])
        projected = blend.project(scores[rows], folds[rows])
        return np.array(calibrate(projected, y[rows], split.weights_of(rows)))

    # The first blend's threshold is a guide only as far as the two blends are alike.
    likeness = _shared_variance(pair[held, 0], scores[held] @ blends.coefficients.T)
    say = positives / (positives + HALF_SAY * likeness + 1e-9)
    sigmoid = say[-1] * calibration(blends, scores, folds.ids)
    sigmoid += (1 - say[-1]) * calibration(first, scores[:, :others], rest.ids)
    if not goal.objective.is_promise:
        thresholds = say * blends.thresholds + (1 - say) * first.thresholds[-1]
        blends = replace(blends, thresholds=thresholds, signal=blends.signal or first.signal)
    return blends, (float(sigmoid[0]), float(sigmoid[1]))


def _shared_variance(scores: Array, blends: Array) -> Array:
    """The squared correlation of the scores with each column, where it is positive."""
    scored = np.isfinite(scores)
    if not scored.any():
        return np.ones(blends.shape[1])
    scores, blends = (each[scored] - each[scored].mean(axis=0) for each in (scores, blends))
    spreads = np.linalg.norm(scores) * np.linalg.norm(blends, axis=0)
    return np.asarray((scores @ blends / (spreads + 1e-12)).clip(min=0) ** 2)
