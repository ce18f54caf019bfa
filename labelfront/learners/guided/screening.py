"""A cheap trial of the views, on some rows and some of the dataset's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.guided.batches import count_values
from labelfront.learners.guided.families import fit_families
from labelfront.splits.split import FOLDS, Split
from labelfront.splits.weights import or_ones
from labelfront.views.base import Layout, Survey
from labelfront.views.registry import view as view_named
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.preprocessor import Preprocessor

MOST_LABELS = 12
FEWEST_ROWS = 2000
MOST_CELLS = 24_000  # rows × labels
SAVING = 8  # the trial is run only where the dataset has this many times its rows × labels
# A view is kept if it may add MEAN_GAIN to the mean average precision of all labels, or surely adds
# SINGLE_GAIN to that of one.
MEAN_GAIN, SINGLE_GAIN = 0.002, 0.01
# A view's shares of its blend with the linear one. A weak view may help, but only in a small share.
_SHARES = (0.2, 0.5, 1.0)
_LEAST_POSITIVES = 3 * FOLDS


@dataclass(frozen=True)
class Trial:
    data: TrainingData
    labels: list[Label]

    def gains(self, share: slice) -> dict[int, list[Array]]:
        """What each view gains for some of the labels, by the label's index."""
        indices = range(len(self.labels))[share]
        return {index: _gains(self.data, self.labels[index]) for index in indices}

    def unpaying_views(self, shares: Sequence[dict[int, list[Array]]]) -> list[str]:
        """The views that add nothing to the linear one. Where there is doubt, one is not listed."""
        by_label = {index: gain for share in shares for index, gain in share.items()}
        gains = np.array([by_label[index] for index in range(len(self.labels))]).swapaxes(0, 1)
        others = [view for view in self.data.layout.views if view != "linear"]
        return [view for view, gain in zip(others, gains, strict=True) if not _pays(gain)]


def trial_rows(rows: int, labels: int) -> int:
    """The rows of a trial on a dataset of this size, or 0 where it would save too little."""
    tried = min(labels, MOST_LABELS)
    count = min(rows, max(FEWEST_ROWS, min(rows // (2 * SAVING), MOST_CELLS // tried)))
    return count if rows * labels >= SAVING * count * tried else 0


def trial_of(
    survey: Survey, preprocessor: Preprocessor, indices: Array, split: Split
) -> Trial | None:
    """A trial of the views on a sample, or None where it would save or tell too little.

    It takes its rows from these `indices` in the sample, and keeps the job's groups together.
    """
    views, labels = preprocessor.views, min(survey.labels, MOST_LABELS)
    rows = min(len(indices), trial_rows(survey.rows, survey.labels))
    sample = survey.summary.sample
    if len(views) == 1 or not rows or sample.block.labels is None:
        return None
    rng = np.random.default_rng(survey.seed)
    chosen = np.sort(rng.permutation(len(indices))[:rows])
    block = sample.take(indices[chosen]).block
    tried = _labels(block.labels)
    if 2 * len(tried) < labels:
        return None

    numbers = sample.rows[indices[chosen]]
    groups, weights = (
        split.groups[numbers] if len(split.groups) else numbers,
        split.weights_of(numbers),
    )
    _, related = np.unique(groups, return_inverse=True)
    folds = (rng.permutation(related.max() + 1)[related] % FOLDS).astype(np.int8)
    split = Split(folds, ~np.eye(FOLDS, FOLDS + 1, dtype=bool), np.zeros(rows, bool))
    split = split if weights is None else replace(split, weights=weights)
    matrix, layout = preprocessor.transform(block), Layout.of(preprocessor)
    shape = preprocessor.features, preprocessor.sparse, matrix.size
    data = TrainingData([matrix], np.array([0, rows]), *shape, split, 0, survey.seed, views=layout)
    return Trial(replace(data, shared=count_values(data)), tried)


def _labels(matrix: Any) -> list[Label]:
    """Labels with enough of both classes, from the commonest to the rarest at even steps."""
    ones, unknown = (
        np.bincount(matrix.indices[matrix.data == value], minlength=matrix.shape[1])
        for value in (1, -1)
    )
    rarer = np.minimum(ones, matrix.shape[0] - ones - unknown)
    usable = np.argsort(-rarer, kind="stable")[: np.count_nonzero(rarer >= _LEAST_POSITIVES)]
    steps = np.linspace(0, len(usable) - 1, min(len(usable), MOST_LABELS)).round().astype(int)
    return [Label.of(str(i), y) for i, y in enumerate(matrix[:, usable[steps]].toarray().T)]


def _gains(data: TrainingData, label: Label) -> list[Array]:
    """For each other view and fold: what it adds to the linear view, blended with it or alone."""
    families = [view_named(view).families(data.layout)[-1] for view in data.layout.views]
    known = label.y >= 0
    y, folds = label.y[known], data.split.folds[known]
    weights, scores = or_ones(data.split.weights_of(known), len(y)), {}
    for part in fit_families(data, label, families, LocalShards(data)):
        view_scores = part.scores[known].mean(axis=1)
        scores[part.family.view] = view_scores / max(view_scores.std(), 1e-6)

    def by_fold(view_scores: Array) -> Array:
        masks = (folds == fold for fold in range(FOLDS))
        return np.array([_average_precision(view_scores[m], y[m], weights[m]) for m in masks])

    linear = scores.pop("linear")
    return [
        max((by_fold(linear + share * (view - linear)) for share in _SHARES), key=sum)
        - by_fold(linear)
        for view in scores.values()
    ]


def _average_precision(scores: Array, y: Array, weights: Array) -> float:
    order = np.argsort(-scores, kind="stable")
    weights, positive = weights[order].astype(np.float64), y[order] > 0
    found, ranks = weights[positive], weights.cumsum()[positive]
    return float(np.sum(found * found.cumsum() / ranks) / (found.sum() or 1))


def _pays(gains: Array) -> bool:
    """Whether a view is worth its cost, given its gains as (labels, folds)."""
    perhaps = gains.mean() + gains.std(ddof=1) / gains.size**0.5
    surely = gains.mean(axis=1) - 2 * gains.std(axis=1, ddof=1) / FOLDS**0.5
    return bool(perhaps > MEAN_GAIN or surely.max() > SINGLE_GAIN)
