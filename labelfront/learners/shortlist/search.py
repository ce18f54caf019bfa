"""Finding the rows that a sparse weight vector scores highest."""

import threading
from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.shortlist.corpus import Corpus
from labelfront_runtime.arrays import Array

_BINS = 256


class Scratch(NamedTuple):
    """Arrays as long as the rows or the features. Whoever uses one leaves it all 0 again, so that
    a label costs what it touches."""

    slots: Array  # uint32 per feature: its index among the label's features, from 1
    taken: Array  # bool per row: on the shortlist, or without a value for the label
    sums: Array  # float32 per row
    touched: Array  # uint32 per row, and one more. Need not be left 0


_local = threading.local()


def scratch_for(corpus: Corpus) -> Scratch:
    """The calling thread's own."""
    rows, features = len(corpus.holdout), len(corpus.steps)
    scratch: Scratch | None = getattr(_local, "scratch", None)
    if scratch is None or (len(scratch.taken), len(scratch.slots)) != (rows, features):
        scratch = _local.scratch = Scratch(
            np.zeros(features, np.uint32),
            np.zeros(rows, bool),
            np.zeros(rows, np.float32),
            np.zeros(rows + 1, np.uint32),
        )
    return scratch


@compiled()
def highest_rows(
    corpus: Corpus,
    scratch: Scratch,
    barred: Array,
    features: Array,
    weights: Array,
    visits: int,
    count: int,
) -> Array:
    """Take up to `count` rows that seem to score highest, of those neither taken nor barred.

    The features share the `visits` by their squared weights, and each spends its share on the
    postings that add most to a score.
    """
    sums, touched, taken = scratch.sums, scratch.touched, scratch.taken
    starts, postings = corpus.posting_starts, corpus.postings
    levels, steps = corpus.levels, corpus.steps
    total, found, useful = 1e-30, 0, np.empty(len(features), np.bool_)
    for a in range(len(features)):
        # A feature is useful only if some row's value has the weight's sign.
        best = starts[features[a]] if weights[a] > 0 else starts[features[a] + 1] - np.uint64(1)
        useful[a] = weights[a] * levels[best] > 0
        total += useful[a] * weights[a] ** 2
    for a in range(len(features)):
        if not useful[a]:
            continue
        first, stop = np.int64(starts[features[a]]), np.int64(starts[features[a] + 1])
        share = min(np.int64(visits * weights[a] ** 2 / total), stop - first)
        first = first if weights[a] > 0 else stop - share
        weight = weights[a] * steps[features[a]]
        for k in range(np.uint64(first), np.uint64(first + share)):
            row = postings[k]
            touched[found] = row
            found += sums[row] == 0
            sums[row] += max(weight * np.float32(levels[k]), np.float32(1e-12))
    scores = np.empty(found, np.float32)
    for i in range(found):
        row = touched[i]
        scores[i] = sums[row] * np.float32(not (taken[row] | (len(barred) > 0 and barred[row])))
        sums[row] = 0
    rows = np.empty(min(count, found), np.int64)
    indices = _highest(scores, count)
    for i in range(len(indices)):
        rows[i] = touched[indices[i]]
        taken[rows[i]] = True
    return rows[: len(indices)]


@compiled()
def add_held_scores(corpus: Corpus, features: Array, weights: Array, sums: Array) -> None:
    """Add each held-out row's exact score to `sums`."""
    starts, held_indices, values = corpus.held_starts, corpus.held_indices, corpus.held_values
    for a in range(len(features)):
        weight = weights[a]
        for k in range(starts[features[a]], starts[features[a] + 1]):
            sums[held_indices[k]] += weight * values[k]


@compiled()
def highest_held(
    corpus: Corpus, scratch: Scratch, scores: Array, floor: float, count: int
) -> Array:
    """The indices of the `count` highest held-out scores above `floor`, of rows not taken."""
    above = np.flatnonzero(scores > np.float32(floor))
    above = above[~scratch.taken[corpus.held[above]]]
    return above[_highest(scores[above] - np.float32(floor), count)]


@compiled()
def _highest(scores: Array, count: int) -> Array:
    """The indices of the `count` highest positive scores, ascending. Earlier ones win ties.

    A histogram finds the few that need sorting.
    """
    scale = np.float32((_BINS - 1) / max(scores.max(), 1e-30) if len(scores) else 0)
    counts = np.zeros(_BINS + 1, np.int32)
    for score in scores:
        counts[np.uint32(score * scale)] += 1
    last, above = _BINS, 0
    while last > 0 and above + counts[last] < count:
        above += counts[last]
        last -= 1
    indices, found = np.empty(above + counts[last] + 1, np.int64), 0
    for i in range(len(scores)):
        indices[found] = i
        found += (np.uint32(scores[i] * scale) >= last) & (scores[i] > 0)
    indices = indices[:found]
    if found <= count:
        return indices
    edge = np.flatnonzero((scores[indices] * scale).astype(np.uint32) == last)
    kept = np.ones(found, np.bool_)
    kept[edge[np.argsort(-scores[indices[edge]], kind="mergesort")[count - above :]]] = False
    return indices[kept]
