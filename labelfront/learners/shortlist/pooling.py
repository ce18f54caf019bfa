"""The held-out scores of a sample of each band's labels, and what is fitted on them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.learners.base import Label, Shards, TrainingData
from labelfront.learners.guided.blend import Blender, Search
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.directions import FLOOR, Plan, most_listed, validate
from labelfront.learners.shortlist.fit import blended_scores
from labelfront.learners.shortlist.search import scratch_for
from labelfront.selection.bands import EDGES, Evidence, Pooled, joined, runs_of
from labelfront.selection.objective import Goal
from labelfront.selection.params import MetricParams
from labelfront_runtime.arrays import Array, freeze
from labelfront_runtime.scorer import compress

_LEAST_SEEN = 5  # A direction that sees something in fewer positives has no part in a blend.
_SAMPLE_LABELS = (12, 1500)  # the fewest and the most from a band
_SAMPLE_POSITIVES = 4000  # of a band, between those limits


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
    sampled = (Label.in_column("", labels, at, len(data.unlabelled)) for at in members.tolist())
    return list(zip(sampled, keys[members].tolist(), strict=True))


def pool(data: TrainingData, band: int) -> Pooled:
    """Its scores have a column for each direction."""
    corpus, plan = Corpus.from_shared(data.shared), Plan.from_shared(data.shared)
    holdout, folds, scratch = corpus.holdout, data.split.heldout_folds, scratch_for(corpus)

    def per_fold(rows: Array) -> Array:
        return np.bincount(folds.ids[rows[holdout[rows]]], minlength=folds.count)

    held = per_fold(corpus.held)
    none = np.zeros(0, np.int64)
    scores = np.zeros((0, len(plan.kinds)), np.float32)
    pooled = [Pooled(0, 0, none, scores, none, none, none, np.zeros((folds.count, 2)))]
    for label, seed in _sample(data, band):
        checkpoint()
        learned = label.positives[~holdout[label.positives]]
        _, rows, scores = validate(
            corpus, scratch, plan, label.column, learned, label.missing, seed
        )
        y = np.isin(rows, label.positives, kind="sort")
        missed = per_fold(label.positives) - per_fold(rows[y])
        negatives = held - per_fold(label.missing) - per_fold(rows) - missed
        sizes = np.full(len(rows), np.log(len(learned)))
        unlisted = np.stack([negatives, missed], axis=1)
        full = len(rows) == most_listed(len(learned))
        end = compress(np.array([(scores @ plan.listing).min() if full else FLOOR]))
        pooled.append(Pooled(1, len(learned), rows, scores, y, sizes, end, unlisted))
    return joined(pooled)


def fit_bands(
    data: TrainingData, pooled: list[Pooled], params: MetricParams, search: Search, shards: Shards
) -> dict[str, Array]:
    """The blends, calibrations and thresholds that rare labels take."""
    corpus, split = Corpus.from_shared(data.shared), data.split
    positives = np.array([~split.holdout, split.holdout], np.int64) @ (data.labels > 0)
    share = len(corpus.held) / max(len(corpus.labelled), 1)
    runs = [joined([pooled[band] for band in run]) for run in runs_of(pooled, positives, share)[0]]
    blend = partial(_blend, data, Goal.plain(params), search, shards)
    blends = _blends(data, [run for run in runs if run.y.any()], blend)
    blended = []
    for band in pooled:
        sizes = np.exp(band.sizes).round().astype(int).clip(max=EDGES[-1])
        coefficients = blends[sizes, split.heldout_folds.ids[band.rows]]
        # From another worker they come read-only, and the kernel is compiled for that alone.
        blended.append(band._replace(scores=blended_scores(freeze(band.scores), coefficients)))
    evidence = Evidence.of(blended, split, positives, share)
    return evidence._asdict() | evidence.bands(params, split)._asdict() | {"blends": blends}


def _blends(
    data: TrainingData, runs: list[Pooled], blend: Callable[[Pooled, np.random.Generator], Array]
) -> Array:
    """float32 (positives, fits, directions). From one run of bands to the next, a blend changes
    evenly in the log of the positives."""
    fits, listing = data.split.heldout_folds.fits, Plan.from_shared(data.shared).listing
    if len(listing) == 1 or not runs:
        return np.tile(listing, (EDGES[-1] + 1, fits, 1))
    rngs = np.random.default_rng(data.seed).spawn(len(runs))
    found = list(map(blend, runs, rngs))
    middles = [run.sizes[run.y > 0].mean() for run in runs]
    sizes = np.log(np.arange(EDGES[-1] + 1).clip(1))
    nearness = np.stack([np.interp(sizes, middles, unit) for unit in np.eye(len(runs))], axis=1)
    return np.tensordot(nearness, np.array(found), 1).astype(np.float32)


def _blend(
    data: TrainingData,
    goal: Goal,
    search: Search,
    shards: Shards,
    run: Pooled,
    rng: np.random.Generator,
) -> Array:
    """The vMF search on a run's rows, as though they were one label's."""
    folds, count = data.split.heldout_folds.take(run.rows), len(run.rows)
    used = np.count_nonzero(run.scores[run.y > 0] > FLOOR, axis=0) >= _LEAST_SEEN
    if used.sum() < 2 or run.y.all():
        return np.tile(Plan.from_shared(data.shared).listing, (folds.fits, 1))
    y, ends = run.y.astype(np.int8), np.arange(shards.size + 1) * count // shards.size
    blender = Blender(np.arange(count), y, folds, goal, shards, ends, True)
    coefficients = np.zeros((folds.fits, len(used)))
    coefficients[:, used] = blender.blend(run.scores[:, used].copy(), search, rng).coefficients
    return coefficients
