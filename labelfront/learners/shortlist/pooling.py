"""The held-out scores of a sample of each band's labels, and what is fitted on them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.learners.base import Label, Shards, TrainingData, held_rows
from labelfront.learners.guided.blend import Blender, Search
from labelfront.learners.shortlist.corpus import within
from labelfront.learners.shortlist.directions import FLOOR, Plan, most_listed, validate
from labelfront.learners.shortlist.fit import blended_scores
from labelfront.learners.shortlist.partitions import Partitions
from labelfront.learners.shortlist.search import scratch_for
from labelfront.selection.bands import EDGES, Evidence, Pooled, joined, runs_of
from labelfront.selection.objective import Goal
from labelfront.selection.params import MetricParams
from labelfront_runtime.arrays import Array, freeze
from labelfront_runtime.scorer import compress

_LEAST_SEEN = 5  # A direction that sees something in fewer positives has no part in a blend.
_SAMPLE_LABELS = (12, 1500)  # the fewest and the most from a band
_SAMPLE_POSITIVES = 4000  # of a band, between those limits
PIECES = 9  # The sample comes from at most so many partitions, and a piece needs one of them.


def sample_bands(data: TrainingData, partitions: Partitions) -> dict[str, Array]:
    """Each band's labels, with a seed for each, drawn by their rows and not by their order."""
    ones, learned = (data.labels > 0).T, ~data.split.holdout
    counts = ones @ learned.astype(np.int64)
    marks = np.random.default_rng(data.seed).integers(2**63, size=data.rows, dtype=np.uint64)
    keys, ties = (ones @ (marks * learned)) >> np.uint64(1), ones @ marks
    bands = np.searchsorted(EDGES, counts, side="right") - 1
    bands[~np.isin(partitions.partition_of_label, _sampled_partitions(partitions))] = -1
    sample = []
    for band in range(len(EDGES)):
        members = np.flatnonzero(bands == band)
        members = members[np.lexsort((ties[members], keys[members]))]
        affordable = np.searchsorted(np.cumsum(counts[members]), _SAMPLE_POSITIVES)
        members = members[: np.clip(affordable, *_SAMPLE_LABELS)]
        sample.append(np.c_[members, bands[members], keys[members].astype(np.int64)])
    return {"band_sample": np.concatenate(sample)}


def _sampled_partitions(partitions: Partitions) -> Array:
    """That of each piece."""
    return np.arange(PIECES) * partitions.size // PIECES


def pool(data: TrainingData, piece: int) -> list[Pooled]:
    """The piece's share of each band. Its scores have a column for each direction."""
    partitions, plan = Partitions.from_shared(data.shared), Plan.from_shared(data.shared)
    sampled, sample = _sampled_partitions(partitions), data.shared["band_sample"]
    sample = sample[partitions.partition_of_label[sample[:, 0]] == sampled[piece]]
    twins = np.flatnonzero(sampled == sampled[piece])
    corpus, folds = data.corpora[sampled[piece]], data.split.heldout_folds
    holdout, fold_of, scratch = corpus.holdout, folds.ids[corpus.rows], scratch_for(corpus)

    def per_fold(rows: Array) -> Array:
        rows = rows[holdout[rows]]
        return np.bincount(fold_of[rows], corpus.weights[rows], folds.count)

    held = per_fold(corpus.held)
    none = np.zeros(0, np.int64)
    scores = np.zeros((0, len(plan.kinds)), np.float32)
    empty = Pooled(0, 0, none, scores, none, none, none, np.zeros((folds.count, 2)))
    pooled = [[empty] for _ in EDGES]
    for column, band, seed in sample[piece - twins[0] :: len(twins)].tolist():
        checkpoint()
        label = Label.in_column("", data.labels, column, len(data.unlabelled))
        positives, missing = within(corpus, label.positives), within(corpus, label.missing)
        learned = positives[~holdout[positives]]
        _, rows, scores = validate(corpus, scratch, plan, column, learned, missing, seed)
        y = label.truth(corpus.rows[rows]) > 0
        missed = per_fold(positives) - per_fold(rows[y])
        negatives = held - per_fold(missing) - per_fold(rows) - missed
        sizes = np.full(len(rows), np.log(len(learned)))
        unlisted = np.stack([negatives, missed], axis=1).clip(0)
        full = len(rows) == most_listed(len(learned))
        end = compress(np.array([(scores @ plan.listing).min() if full else FLOOR]))
        listed = corpus.rows[rows], scores, y, sizes
        pooled[band].append(Pooled(1, len(learned), *listed, end, unlisted))
    return list(map(joined, pooled))


def fit_bands(
    data: TrainingData,
    pieces: list[list[Pooled]],
    params: MetricParams,
    search: Search,
    shards: Shards,
) -> dict[str, Array]:
    """The blends, calibrations and thresholds that rare labels take."""
    pooled, split = [joined(list(band)) for band in zip(*pieces, strict=True)], data.split
    positives = np.array([~split.holdout, split.holdout], np.int64) @ (data.labels > 0)
    share = len(held_rows(data)) / max(data.rows - len(data.unlabelled), 1)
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
