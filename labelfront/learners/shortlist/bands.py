"""The calibration and thresholds that labels of like frequency share.

They are fitted on the pooled held-out scores of a sample of the dataset's labels, whichever labels
a job trains.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from labelfront.cancel import checkpoint
from labelfront.compiled import compiled
from labelfront.learners.base import Label, TrainingData
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import scratch_for
from labelfront.learners.shortlist.solver import most_listed, validate
from labelfront.selection.objective import Goal
from labelfront.selection.thresholds import choose_thresholds
from labelfront_runtime.arrays import Array

EDGES = (1, 2, 4, 8, 16, 32, 64, 256, 1024)  # the fewest positives of each band's labels
FLOOR = -0.95  # no row with a lower score is listed
_CLEAR = -0.9  # no threshold is lower: a rare label gives most rows about -1
_SAMPLE_LABELS = (12, 1500)  # the fewest and the most from a band
_SAMPLE_POSITIVES = 4000  # of a band, between those limits
_POOLED_POSITIVES = 100  # held out: a band with fewer takes its threshold together with the next
_PRIOR = (5.0, 0.0)  # slope and intercept, for want of held-out rows
_PRIOR_WEIGHT, _SMOOTHNESS = 0.02, 2.0
_LEAST_SLOPE = 0.5
_LOG_EDGES = np.log(EDGES)


class Bands(NamedTuple):
    """Slope and intercept run straight, in the log of the positives, from one edge to the next."""

    slopes: Array  # by the number of positives, up to the last edge
    intercepts: Array
    # (bands, choices): each part's, chosen without its rows, and last the model's own.
    # Infinite where a promised precision cannot be assured.
    thresholds: Array

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))


@compiled()
def of_label(bands: Bands, positives: int) -> tuple[float, float, Array]:
    """The slope, intercept and thresholds of a model that learned from so many positives."""
    at, band = min(positives, EDGES[-1]), 0
    for edge in EDGES[1:]:
        band += positives >= edge
    return bands.slopes[at], bands.intercepts[at], bands.thresholds[band]


class Pooled(NamedTuple):
    """The listed held-out rows of one band's sample."""

    labels: int
    learned: int  # the positives that their models learned from
    rows: Array
    scores: Array
    y: Array
    sizes: Array  # per row: the log of the positives that its model learned from
    ends: Array  # per label: the lowest score on its list
    unlisted: Array  # (parts, 2): the negatives and positives among the other held-out rows


def fit_bands(data: TrainingData, corpus: Corpus, pooled: list[Pooled], goal: Goal) -> Bands:
    everything = _joined(pooled)
    slopes, intercepts = _calibrate(everything.scores, everything.sizes, everything.y)
    parts, share = data.split.by_part, len(corpus.held) / max(len(corpus.labelled), 1)
    thresholds = np.empty((len(EDGES), parts.choices))
    for bands in _runs([band.learned * share / (1 - share) for band in pooled]):
        run = _joined([pooled[band] for band in bands])
        # The pooled metric stands for the mean of the labels' own, on a share of their rows.
        weighed = Goal(goal.objective, goal.micro_weights / (max(run.labels, 1) * share))
        own, signal = parts.take(run.rows), np.ones(parts.choices, bool)
        cuts = choose_thresholds(weighed, run.scores[None, None], run.y, own, signal, run.unlisted)
        # Below the lists' ends lie rows that were not counted, and soon all others.
        least = np.quantile(run.ends, 0.75) if run.labels else 0.0
        thresholds[bands] = cuts.thresholds[:, 0].clip(max(least, _CLEAR))
    return Bands(slopes, intercepts, thresholds)


def _sample(data: TrainingData, band: int) -> list[tuple[Label, int]]:
    """A band's labels, with a seed for each, drawn by their rows and not by their order."""
    labels, ones = data.labels, data.labels > 0
    counts = ones.T @ (~data.split.holdout).astype(np.int64)
    marks = np.random.default_rng(data.seed).integers(2**63, size=data.rows, dtype=np.uint64)
    keys, ties = (ones.T @ (marks * ~data.split.holdout)) >> np.uint64(1), ones.T @ marks
    bands = np.searchsorted(EDGES, counts, side="right") - 1
    members = np.flatnonzero(bands == band)
    members = members[np.lexsort((ties[members], keys[members]))]
    affordable = np.searchsorted(np.cumsum(counts[members]), _SAMPLE_POSITIVES)
    members = members[: np.clip(affordable, *_SAMPLE_LABELS)]
    own = (Label.in_column("", labels, at, len(data.unlabelled)) for at in members.tolist())
    return list(zip(own, keys[members].tolist(), strict=True))


def pool(data: TrainingData, corpus: Corpus, band: int) -> Pooled:
    holdout, parts, scratch = corpus.holdout, data.split.by_part, scratch_for(corpus)

    def by_part(rows: Array) -> Array:
        return np.bincount(parts.of_row[rows[holdout[rows]]], minlength=parts.count)

    held = by_part(corpus.held)
    none = np.zeros(0, np.int64)
    pooled = [Pooled(0, 0, none, none, none, none, none, np.zeros((parts.count, 2)))]
    for label, seed in _sample(data, band):
        checkpoint()
        learned = label.positives[~holdout[label.positives]]
        _, rows, scores = validate(corpus, scratch, learned, label.missing, seed, FLOOR)
        y = np.isin(rows, label.positives, kind="sort")
        missed = by_part(label.positives) - by_part(rows[y])
        negatives = held - by_part(label.missing) - by_part(rows) - missed
        sizes = np.full(len(rows), np.log(len(learned)))
        unlisted = np.stack([negatives, missed], axis=1)
        end = np.array([scores.min() if len(rows) == most_listed(len(learned)) else FLOOR])
        pooled.append(Pooled(1, len(learned), rows, scores, y, sizes, end, unlisted))
    return _joined(pooled)


def _joined(pooled: list[Pooled]) -> Pooled:
    labels, learned, *listed, unlisted = zip(*pooled, strict=True)
    rows, scores, y, sizes, ends = map(np.concatenate, listed)
    return Pooled(sum(labels), sum(learned), rows, scores, y, sizes, ends, np.sum(unlisted, axis=0))


def _runs(positives: list[float]) -> list[list[int]]:
    """Neighbouring bands, in runs that can expect enough held-out positives to set a threshold."""
    runs: list[list[int]] = [[]]
    for band in range(len(positives)):
        enough = sum(positives[each] for each in runs[-1]) >= _POOLED_POSITIVES
        if enough and sum(positives[band:]) >= _POOLED_POSITIVES:
            runs.append([])
        runs[-1].append(band)
    return runs


def _calibrate(scores: Array, sizes: Array, y: Array) -> tuple[Array, Array]:
    """A logistic regression with a slope and intercept at each edge, close to its neighbours'."""
    count = len(EDGES)
    nearness = np.stack([np.interp(sizes, _LOG_EDGES, own) for own in np.eye(count)], axis=1)
    terms = np.hstack([nearness * scores[:, None], nearness])
    steps = np.kron(np.eye(2), np.diff(np.eye(count), axis=0))
    penalty = _SMOOTHNESS * steps.T @ steps + _PRIOR_WEIGHT * np.eye(2 * count)
    prior = np.repeat(_PRIOR, count)
    fitted = np.zeros(2 * count)
    for _ in range(15):
        chance = expit(terms @ fitted)
        gradient = terms.T @ (y - chance) - penalty @ (fitted - prior)
        step = np.linalg.solve((terms.T * (chance * (1 - chance))) @ terms + penalty, gradient)
        fitted += step / max(1.0, np.abs(step).max() / 3)
        if np.abs(step).max() < 1e-3:
            break
    every = np.log(np.arange(EDGES[-1] + 1).clip(1))
    slopes, intercepts = (np.interp(every, _LOG_EDGES, part) for part in np.split(fitted, 2))
    return np.maximum(slopes, _LEAST_SLOPE), intercepts
