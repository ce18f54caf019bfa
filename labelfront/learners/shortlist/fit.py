"""A label's model and held-out scores, in a job that has rare labels."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit

from labelfront.compiled import compiled
from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Predictor,
    TrainingData,
    heldout_fold_ids,
)
from labelfront.learners.guided.batches import discreet
from labelfront.learners.shortlist.corpus import Corpus, within
from labelfront.learners.shortlist.directions import LINEAR, Plan, unsolved, validate
from labelfront.learners.shortlist.search import Scratch, scratch_for
from labelfront.learners.shortlist.solver import SparseWeights, rounds_for, solve
from labelfront.selection.bands import EDGES, Bands, of_label
from labelfront.selection.calibration import calibrate
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.scorer import compress
from labelfront_runtime.views.base import dense
from labelfront_runtime.weights import rounded

LEAST_LOG_ODDS = -6.0  # Rows are listed down to a probability of a quarter of a percent.
_SURPRISE = -0.8  # A held-out negative above this score is worth learning from.
# Before a common label is compressed, this share of its scores lies under -1, and three quarters
# of its positives lie under -1 + _SPAN.
_FLOOR_SHARE, _SPAN = 0.3, 0.3
_compress = compiled()(compress)


class _Shared(NamedTuple):
    """What every rare label reads, unpacked once: that would take as long as training one."""

    plan: Plan
    bands: Bands
    discreet: Array  # bool per feature
    shares: list[dict[str, float]]  # by the number of positives

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        plan, blends = Plan.from_shared(data.shared), data.shared["blends"][:, -1]
        return cls(
            plan,
            Bands.from_shared(data.shared),
            discreet(data, np.arange(data.features)),
            [_shares(data, plan, blend) for blend in blends],
        )


def on_shortlists(data: TrainingData, label: Label) -> LabelFit:
    """A rare label takes its blend, calibration and thresholds from labels of like frequency."""
    shared, positives = data.once(_Shared.of), len(label.positives)
    corpus = data.corpora[data.shared["partition_of_label"][label.column]]
    features, weights, bias, thresholds, calibration, listed = _train(
        corpus,
        scratch_for(corpus),
        shared.plan,
        shared.bands,
        data.shared["blends"],
        data.once(heldout_fold_ids),
        label.column,
        label.positives,
        label.missing,
        label.seed(data.seed),
    )
    if positives == 1:
        kept = shared.discreet[features]
        features, weights = features[kept], weights[kept]
    voter = _voter(features, rounded(weights, 8), data.features)
    predictor = Predictor(np.array([bias]), voter, compressed=True)
    details = {"views": shared.shares[min(positives, EDGES[-1])]}
    return LabelFit(predictor, HeldOutScores(*listed), thresholds, True, calibration, details)


def _shares(data: TrainingData, plan: Plan, coefficients: Array) -> dict[str, float]:
    """Each view's share of the blend. All directions have one scale, so their weights compare."""
    spans, sizes = list(data.layout.spans), np.abs(coefficients).tolist()
    shares: defaultdict[str, float] = defaultdict(float)
    for view, size in zip(plan.direction_views.tolist(), sizes, strict=True):
        shares[spans[view]] += size
    return {view: round(size / sum(sizes), 4) for view, size in shares.items()}


def among_rare(data: TrainingData, label: Label, fit: LabelFit, folds: Array) -> LabelFit:
    """A label that trained on all rows lists the rows that rare labels do: likely held-out ones.

    All rows that it lists have a part in its calibration and its threshold. `folds` has each row's.
    """
    rows = fit.heldout.rows
    if fit.thresholds is None or not len(rows):
        return fit
    fit, (slope, intercept) = _calibrated(
        fit, fit.thresholds, label.truth(rows), data.split.weights_of(rows)
    )
    scores, thresholds = fit.heldout.scores, np.asarray(fit.thresholds)
    # The hold-out has other folds, so each row keeps its distance from its own fold's threshold.
    threshold, by_row = thresholds[-1], thresholds[folds[rows]]
    if np.isfinite(threshold):
        scores = (scores + np.where(np.isfinite(by_row), threshold - by_row, 0)).astype(np.float32)
    held = data.split.holdout[rows]
    kept = held & ((scores > threshold) | (slope * scores + intercept > LEAST_LOG_ODDS))
    unlisted = np.bincount(label.truth(rows[held & ~kept]), minlength=2).tolist()
    weights = rounded(dense(fit.predictor.weights)[0], 8 if data.sparse else 16)
    features = np.flatnonzero(weights).astype(np.int32)
    return replace(
        fit,
        predictor=replace(
            fit.predictor, weights=_voter(features, weights[features], data.features)
        ),
        heldout=HeldOutScores(rows[kept], scores[kept], *unlisted),
        thresholds=thresholds[-1:],
        calibration=(slope, intercept),
    )


def _calibrated(
    fit: LabelFit, thresholds: Array, y: Array, weights: Array | None
) -> tuple[LabelFit, tuple[float, float]]:
    """The fit, with its scores compressed like a rare label's if a sigmoid then fits better."""
    if fit.calibration:
        return fit, fit.calibration
    scores, predictor = fit.heldout.scores, fit.predictor
    plain = calibrate(scores, y, weights)
    floor = np.quantile(scores, _FLOOR_SHARE)
    span = np.quantile(scores[y > 0], 0.75) - floor if y.any() else 0
    if span <= 0:
        return fit, plain
    factor = np.float32(_SPAN / span)
    curved = compress((scores - floor) * factor - 1)
    sigmoid = calibrate(curved, y, weights)
    if _likelihood(curved, y, weights, *sigmoid) <= _likelihood(scores, y, weights, *plain):
        return fit, plain
    scaled = Predictor(
        (predictor.bias - floor) * factor - 1,
        factor * dense(predictor.weights),
        trees=predictor.trees and predictor.trees.times(float(factor)),
        compressed=True,
    )
    finite = np.isfinite(thresholds)
    moved = compress((np.where(finite, thresholds, 0) - floor) * factor - 1)
    heldout, thresholds = replace(fit.heldout, scores=curved), np.where(finite, moved, thresholds)
    return replace(fit, predictor=scaled, heldout=heldout, thresholds=thresholds), sigmoid


def _likelihood(
    scores: Array, y: Array, weights: Array | None, slope: float, intercept: float
) -> float:
    return float(
        (or_ones(weights, len(y)) * log_expit((2.0 * y - 1) * (slope * scores + intercept))).sum()
    )


def _voter(features: Array, weights: Array, width: int) -> Matrix:
    return csr(weights, features, np.array([0, len(weights)], np.int32), width)


@compiled()
def _train(
    corpus: Corpus,
    scratch: Scratch,
    plan: Plan,
    bands: Bands,
    blends: Array,
    folds: Array,
    column: int,
    positives: Array,
    missing: Array,
    seed: int,
) -> tuple[Array, Array, float, Array, tuple[float, float], tuple[Array, Array, int, int]]:
    """First models score the held-out rows. Where those surprise one, a second goes on from its
    shortlist. In one call, since a rare label takes less time than a few calls to NumPy."""
    positives, missing = within(corpus, positives), within(corpus, missing)
    learned = positives[~corpus.holdout[positives]]
    held, size = len(positives) - len(learned), min(len(positives), EDGES[-1])
    models, rows, by_direction = validate(corpus, scratch, plan, column, learned, missing, seed)
    scratch.taken[missing] = True
    for d, kind in enumerate(plan.kinds):
        view, rounds = plan.direction_views[d], min(held, 1) if len(learned) else rounds_for(held)
        if kind != LINEAR:
            models[d] = unsolved(corpus, kind, view, column, positives)
        elif held or (by_direction[:, d] > _SURPRISE).any():
            negatives, none = np.concatenate((models[d].support, rows)), corpus.holdout[:0]
            models[d] = solve(corpus, scratch, view, none, positives, negatives, rounds, seed)
    scratch.taken[missing] = False

    folds = folds[corpus.rows[rows]]
    scores = blended_scores(by_direction, blends[min(len(learned), EDGES[-1])][folds])
    factor, shift, thresholds = of_label(bands, len(positives), held)
    slope, intercept, raw = bands.slopes[size], bands.intercepts[size], factor * scores + shift
    kept = (raw > thresholds[folds]) | (slope * raw + intercept > LEAST_LOG_ODDS)
    rows = rows[kept]
    found = (np.searchsorted(positives, rows, "right") - np.searchsorted(positives, rows)).sum()
    known = len(corpus.held) - int(np.count_nonzero(corpus.holdout[missing]))
    missed = held - found
    listed = corpus.rows[rows], raw[kept].astype(np.float32), known - len(rows) - missed, missed
    features, weights, bias = _blended(models, blends[size, -1])
    return features, weights, bias, thresholds, (slope, intercept), listed


@compiled()
def blended_scores(by_direction: Array, coefficients: Array) -> Array:
    """Each row under its own blend. A row in which no direction sees anything stays at -1."""
    return _compress(((by_direction + np.float32(1)) * coefficients).sum(axis=1) - np.float32(1))


@compiled()
def _blended(models: list[SparseWeights], coefficients: Array) -> tuple[Array, Array, float]:
    """The ascending features, the weights and the bias of the blend, before it is compressed."""
    features, weights, bias = np.zeros(0, np.int32), np.zeros(0, np.float32), -1.0
    for d, model in enumerate(models):
        if coefficients[d]:
            features = np.append(features, model.features.astype(np.int32))
            weights = np.append(weights, coefficients[d] * model.weights)
            bias += coefficients[d] * (model.bias + 1)
    distinct = np.unique(features)
    sums = np.zeros(len(distinct), np.float32)
    for k, at in enumerate(np.searchsorted(distinct, features)):
        sums[at] += weights[k]
    return distinct, sums, bias
