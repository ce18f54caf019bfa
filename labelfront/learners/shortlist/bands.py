"""The calibration and thresholds that labels of like frequency share.

They are fitted on the pooled held-out scores of a sample of the dataset's labels, whichever labels
a job trains.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from labelfront.cancel import checkpoint
from labelfront.compiled import compiled
from labelfront.learners.base import Label, TrainingData
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import scratch_for
from labelfront.learners.shortlist.solver import most_listed, validate
from labelfront.selection.objective import Goal, goal_of
from labelfront.selection.params import MetricParams
from labelfront.selection.split import Split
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
_HAIR = 1e-4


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


@compiled()
def against_threshold(
    bands: Bands, positives: int, logits: Array, said: Array
) -> tuple[float, tuple[float, float], bool, Array]:
    """A label's threshold, its calibration past that, and whether a promised precision is unmet.

    Last come the held-out rows' scores on that scale, each on the side of 0 that `said` gives.
    """
    slope, intercept, thresholds = of_label(bands, positives)
    unmet = np.isinf(thresholds[-1])
    threshold = 0.0 if unmet else thresholds[-1]
    intercept += slope * threshold
    scores = (logits - intercept) / slope
    if not unmet:
        scores = np.where(said, np.maximum(scores, _HAIR), np.minimum(scores, -_HAIR))
    return threshold, (slope, intercept), unmet, scores.astype(np.float32)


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


class Evidence(NamedTuple):
    """All that the bands of any metric follow from. Neighbouring bands may form one run."""

    slopes: Array
    intercepts: Array
    run_of_band: Array
    # The listed held-out rows of all runs.
    run_of_row: Array
    parts: Array
    scores: Array
    y: Array
    # By run.
    unlisted: Array
    shares: Array  # its labels, times the share of the rows that are held out
    floors: Array  # of its thresholds

    @classmethod
    def of(cls, data: TrainingData, corpus: Corpus, pooled: list[Pooled]) -> Self:
        rows, share = _joined(pooled), len(corpus.held) / max(len(corpus.labelled), 1)
        members = _runs([band.learned * share / (1 - share) for band in pooled])
        runs = [_joined([pooled[band] for band in bands]) for bands in members]
        numbers = np.arange(len(runs), dtype=np.int8)
        # Below the lists' ends lie rows that were not counted, and soon all others.
        ends = [np.quantile(run.ends, 0.75) if run.labels else 0.0 for run in runs]
        return cls(
            *_calibrate(rows.scores, rows.sizes, rows.y),
            run_of_band=numbers.repeat(list(map(len, members))),
            run_of_row=numbers.repeat([len(run.rows) for run in runs]),
            parts=data.split.by_part.of_row[rows.rows],
            scores=rows.scores.astype(np.float32),
            y=rows.y.astype(np.int8),
            unlisted=np.array([run.unlisted for run in runs]),
            shares=np.array([max(run.labels, 1) * share for run in runs]),
            floors=np.maximum(ends, _CLEAR),
        )

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))

    def bands(self, params: MetricParams, split: Split) -> Bands:
        goal, signal, thresholds = goal_of(params, split), np.ones(split.by_part.choices, bool), []
        for run, floor in enumerate(self.floors):
            # The pooled metric stands for the mean of the labels' own, on a share of their rows.
            weighed = Goal(goal.objective, goal.micro_weights / self.shares[run])
            own = self.run_of_row == run
            scores, parts = self.scores[own], replace(split.by_part, of_row=self.parts[own])
            cuts = choose_thresholds(
                weighed, scores[None, None], self.y[own], parts, signal, self.unlisted[run]
            )
            thresholds.append(cuts.thresholds[:, 0].clip(floor))
        return Bands(self.slopes, self.intercepts, np.array(thresholds)[self.run_of_band])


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
