"""The held-out scores of a sample of each band's labels, from which the bands are fitted."""

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.learners.base import Label, TrainingData
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import scratch_for
from labelfront.learners.shortlist.solver import most_listed, validate
from labelfront.selection.bands import EDGES, Pooled, joined
from labelfront_runtime.arrays import Array

FLOOR = -0.95  # no row with a lower score is listed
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


def pool(data: TrainingData, corpus: Corpus, band: int) -> Pooled:
    holdout, folds, scratch = corpus.holdout, data.split.heldout_folds, scratch_for(corpus)

    def per_fold(rows: Array) -> Array:
        return np.bincount(folds.ids[rows[holdout[rows]]], minlength=folds.count)

    held = per_fold(corpus.held)
    none = np.zeros(0, np.int64)
    pooled = [Pooled(0, 0, none, none, none, none, none, np.zeros((folds.count, 2)))]
    for label, seed in _sample(data, band):
        checkpoint()
        learned = label.positives[~holdout[label.positives]]
        _, rows, scores = validate(corpus, scratch, learned, label.missing, seed, FLOOR)
        y = np.isin(rows, label.positives, kind="sort")
        missed = per_fold(label.positives) - per_fold(rows[y])
        negatives = held - per_fold(label.missing) - per_fold(rows) - missed
        sizes = np.full(len(rows), np.log(len(learned)))
        unlisted = np.stack([negatives, missed], axis=1)
        end = np.array([scores.min() if len(rows) == most_listed(len(learned)) else FLOOR])
        pooled.append(Pooled(1, len(learned), rows, scores, y, sizes, end, unlisted))
    return joined(pooled)
