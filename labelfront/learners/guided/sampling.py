"""The rows on which a label's linear models train, where most rows are easy negatives.

An easy negative hardly moves a model. So the negatives that look most like the positives all
count, and a few of the others stand for the rest.
"""

import numpy as np

from labelfront.learners.base import TrainingData
from labelfront.learners.guided.batches import count_values
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array

_HARD = (60, 2)  # The negatives that all count: a constant, and so many for each positive.
_CHEAP_VALUES = 80_000  # Short rows cost little, so at least as many count as hold these values.
_MOST_SHARE = 0.7  # of the rows: a larger sample saves too little


def row_weights(data: TrainingData, y: Array, rng: np.random.Generator) -> Array | None:
    """float32: how much weight each row stands for, or None where each stands for itself.

    Past the hard negatives, the chance of the k-th falls as 1/k, and grows with its weight. A
    period of time may not depend on later labels, so a split by time takes all rows.
    """
    positives, negatives = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    hard = max(
        _HARD[0] + _HARD[1] * len(positives), _CHEAP_VALUES * data.rows / max(data.stored, 1)
    )
    chances = np.minimum(hard / np.arange(1, len(negatives) + 1), 1)
    sampled = (len(positives) + chances.sum()) / (len(positives) + len(negatives))
    if not data.sparse or data.split.forward or sampled > _MOST_SHARE:
        return None
    likeness = _likeness(data, positives)[negatives]
    ranked = negatives[np.lexsort((rng.random(len(negatives)), -likeness))]
    given = or_ones(data.split.weights_of(), data.rows)
    chances = np.minimum(hard * given[ranked].astype(float) / given[ranked].cumsum(dtype=float), 1)
    # Even steps along the ranking leave less to chance than a draw for each row.
    drawn = np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0) > 0
    weights: Array = (y == 1) * given
    weights[ranked[drawn]] = given[ranked[drawn]] / chances[drawn]
    return weights


def _likeness(data: TrainingData, positives: Array) -> Array:
    """Each row's product with the positives' sum, in the features that are commoner among them."""
    sums, holding = np.zeros((2, data.features))
    for piece in data.pieces(positives):
        sums += np.bincount(piece.indices, piece.data, data.features)
        holding += np.bincount(piece.indices, minlength=data.features)
    held = np.flatnonzero(holding)
    expected = count_values(data)["value_counts"][held] * len(positives) / data.rows
    direction = np.zeros(data.features, np.float32)
    direction[held] = sums[held] * np.log1p(holding[held] / (expected + 0.1))
    return np.concatenate([data.blocks[index] @ direction for index in range(len(data.blocks))])
