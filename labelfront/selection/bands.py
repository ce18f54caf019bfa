"""The calibration and thresholds that labels of like frequency share.

They are fitted on the pooled held-out scores of a sample of the dataset's labels, whichever labels
a job trains.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from labelfront.compiled import compiled
from labelfront.selection.objective import Goal, goal_of
from labelfront.selection.params import MetricParams
from labelfront.selection.thresholds import choose_thresholds
from labelfront.splits.split import Split
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array

EDGES = (1, 2, 4, 8, 16, 32, 64, 256, 1024)  # the fewest positives of each band's labels
_CLEAR = -0.6  # No threshold is lower, since a rare label gives most rows about -1.
_CLEAR_OF_NAME = -0.5  # A row that hardly matches a label's name never passes this.
_POOLED_POSITIVES = 100  # held out: a band with fewer takes its threshold together with the next
_PRIOR = (8.0, 0.0)  # slope and intercept, for want of held-out rows
_PRIOR_WEIGHT, _SMOOTHNESS = 0.02, 2.0
_LEAST_SLOPE = 0.5
# The unlisted rows are taken to score -1, though their positives mostly score more. If they counted
# in full, they would make the sigmoid too flat.
_UNLISTED_WEIGHT = 0.05
_LOG_EDGES = np.log(EDGES)


class Bands(NamedTuple):
    """Slope and intercept run straight, in the log of the positives, from one edge to the next."""

    slopes: Array  # by the number of positives, up to the last edge
    intercepts: Array
    # (bands, fits): each fold's, chosen without its rows, and last the model's own.
    # Infinite where a promised precision cannot be assured.
    thresholds: Array

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))


@compiled()
def of_label(bands: Bands, positives: int, held_out: int) -> tuple[float, float, Array]:
    """A label's thresholds, and the factor and shift that put its held-out scores on their scale.

    Those scores come from a model that learned from `held_out` fewer positives.
    """
    first, last = min(positives - held_out, EDGES[-1]), min(positives, EDGES[-1])
    factor = bands.slopes[first] / bands.slopes[last]
    shift = (bands.intercepts[first] - bands.intercepts[last]) / bands.slopes[last]
    thresholds = factor * bands.thresholds[_band(first)] + shift
    thresholds[-1] = bands.thresholds[_band(last), -1]
    return factor, shift, thresholds


def of_names(bands: Bands, params: MetricParams, slopes: Array) -> Array:
    """The thresholds of labels that only their names suggest, whose sigmoids have no intercept.

    They are cut at the log odds of the rarest band's threshold, within what the metric allows.
    """
    log_odds = bands.slopes[1] * bands.thresholds[0, -1] + bands.intercepts[1]
    if params.metric == "recall_at_precision":
        log_odds = max(log_odds, logit(params.min_precision))
    else:  # A band whose classes lie far apart may be cut anywhere between them.
        log_odds = min(log_odds, -2 * np.log(params.beta) if params.metric == "fbeta" else 0)
    return np.asarray(np.maximum(log_odds / slopes, _CLEAR_OF_NAME))


@compiled()
def _band(positives: int) -> int:
    band = 0
    for edge in EDGES[1:]:
        band += positives >= edge
    return band


class Pooled(NamedTuple):
    """The listed held-out rows of one band's sample."""

    labels: int
    learned: int  # the positives that their models learned from
    rows: Array
    scores: Array
    y: Array
    sizes: Array  # per row: the log of the positives that its model learned from
    ends: Array  # per label: the lowest score on its list
    unlisted: Array  # (folds, 2): the negatives and positives among the other held-out rows


class Evidence(NamedTuple):
    """All that the bands of any metric follow from. Neighbouring bands may form one run."""

    slopes: Array
    intercepts: Array
    run_of_band: Array
    # The listed held-out rows of all runs.
    run_of_row: Array
    parts: Array  # each row's fold, under the name that stored evidence has
    scores: Array
    y: Array
    # The arrays from here on have an entry for each run of bands.
    unlisted: Array
    shares: Array  # its labels, times the share of the rows that are held out
    floors: Array  # of its thresholds
    # Those of the listed rows, where they differ. `unlisted` then adds up weights too.
    row_weights: Array = np.zeros(0, np.float32)

    @classmethod
    def of(cls, pooled: list[Pooled], split: Split, positives: Array, share: float) -> Self:
        rows, (members, most) = joined(pooled), runs_of(pooled, positives, share)
        runs = [joined([pooled[band] for band in bands]) for bands in members]
        weights = split.weights_of(rows.rows)
        numbers = np.arange(len(runs), dtype=np.int8)
        # Below the lists' ends lie rows that were not counted, and soon all others.
        ends = [np.quantile(run.ends, 0.75) if run.labels else 0.0 for run in runs]
        return cls(
            *_calibrate(pooled, most, weights),
            run_of_band=numbers.repeat(list(map(len, members))),
            run_of_row=numbers.repeat([len(run.rows) for run in runs]),
            parts=split.heldout_folds.ids[rows.rows],
            scores=rows.scores.astype(np.float32),
            y=rows.y.astype(np.int8),
            unlisted=np.array([run.unlisted for run in runs]),
            shares=np.array([max(run.labels, 1) * share for run in runs]),
            floors=np.maximum(ends, _CLEAR),
            row_weights=np.zeros(0, np.float32) if weights is None else weights,
        )

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls(**{name: shared[name] for name in cls._fields if name in shared})

    def bands(self, params: MetricParams, split: Split) -> Bands:
        goal, signal, thresholds = (
            goal_of(params, split),
            np.ones(split.heldout_folds.fits, bool),
            [],
        )
        for run, floor in enumerate(self.floors):
            # The pooled metric stands for the mean of the labels' own, on a share of their rows.
            scaled_goal = Goal(goal.objective, goal.micro_weights / self.shares[run])
            in_run = self.run_of_row == run
            scores = self.scores[in_run]
            weights = self.row_weights[in_run] if len(self.row_weights) else None
            folds = replace(split.heldout_folds, ids=self.parts[in_run], weights=weights)
            cuts = choose_thresholds(
                scaled_goal, scores[None, None], self.y[in_run], folds, signal, self.unlisted[run]
            )
            thresholds.append(cuts.thresholds[:, 0].clip(floor))
        return Bands(self.slopes, self.intercepts, np.array(thresholds)[self.run_of_band])


def joined(pooled: list[Pooled]) -> Pooled:
    labels, learned, *listed, unlisted = zip(*pooled, strict=True)
    rows, scores, y, sizes, ends = map(np.concatenate, listed)
    return Pooled(sum(labels), sum(learned), rows, scores, y, sizes, ends, np.sum(unlisted, axis=0))


def runs_of(pooled: list[Pooled], positives: Array, share: float) -> tuple[list[list[int]], int]:
    """The bands of each run, and the most positives at which the hold-out judges a label.

    `positives` has two rows: each of the dataset's labels' learned and held-out ones. `share` is
    that of the labelled rows which are held out.
    """
    odds = share / (1 - share)
    most = _most_judged(positives[0], positives[1], odds)
    judged = zip(pooled, np.less_equal(EDGES, most), strict=True)
    return _runs([band.learned * odds if counts else 0 for band, counts in judged]), most


def _most_judged(learned: Array, held_out: Array, odds: float) -> int:
    """The most positives to learn from at which labels still have their share of held-out ones.

    Where a dataset caps the rows of a label, a label at the cap is one that lost none to the
    hold-out. Its held-out rows are all negatives, and say nothing of new rows.
    """
    sizes = learned.clip(max=EDGES[-1])
    expected, found = (
        np.bincount(sizes, counts)[::-1].cumsum()[::-1] for counts in (odds * learned, held_out)
    )
    return int(np.flatnonzero(found >= expected / 2).max(initial=1))


def _runs(positives: list[float]) -> list[list[int]]:
    """Neighbouring bands, in runs that can expect enough held-out positives to set a threshold."""
    runs: list[list[int]] = [[]]
    for band in range(len(positives)):
        enough = sum(positives[each] for each in runs[-1]) >= _POOLED_POSITIVES
        if enough and sum(positives[band:]) >= _POOLED_POSITIVES:
            runs.append([])
        runs[-1].append(band)
    return runs


def _calibrate(pooled: list[Pooled], most: int, row_weights: Array | None) -> tuple[Array, Array]:
    """A logistic regression with a slope and intercept at each edge, close to its neighbours'.

    Labels with more than `most` positives count as having that many.
    """
    rows, count = joined(pooled), len(EDGES)
    bands = [band for band in pooled if band.labels]
    negatives, positives = np.reshape([band.unlisted.sum(axis=0) for band in bands], (-1, 2)).T
    unlisted = np.maximum(negatives + positives, 1)
    scores, y = np.append(rows.scores, [-1] * len(bands)), np.append(rows.y, positives / unlisted)
    weights = np.append(or_ones(row_weights, len(rows.y)), _UNLISTED_WEIGHT * unlisted)
    sizes = np.append(rows.sizes, np.log([band.learned / band.labels for band in bands]))
    sizes = sizes.clip(max=np.log(most))
    nearness = np.stack([np.interp(sizes, _LOG_EDGES, unit) for unit in np.eye(count)], axis=1)
    terms = np.hstack([nearness * scores[:, None], nearness])
    steps = np.kron(np.eye(2), np.diff(np.eye(count), axis=0))
    penalty = _SMOOTHNESS * steps.T @ steps + _PRIOR_WEIGHT * np.eye(2 * count)
    fitted = _logistic(terms, y, weights, np.repeat(_PRIOR, count), penalty)
    every = np.log(np.arange(EDGES[-1] + 1).clip(1, most))
    slopes, intercepts = (np.interp(every, _LOG_EDGES, part) for part in np.split(fitted, 2))
    return np.maximum(slopes, _LEAST_SLOPE), intercepts


def _logistic(terms: Array, y: Array, weights: Array, prior: Array, penalty: Array) -> Array:
    """Newton's method, with a normal prior on the coefficients."""
    fitted = np.zeros(len(prior))
    for _ in range(30):
        chance = expit(terms @ fitted)
        gradient = terms.T @ (weights * (y - chance)) - penalty @ (fitted - prior)
        curvature = (terms.T * (weights * chance * (1 - chance))) @ terms + penalty
        step = np.linalg.solve(curvature, gradient)
        fitted += step / max(1.0, np.abs(step).max() / 3)
        if np.abs(step).max() < 1e-3:
            break
    return fitted
