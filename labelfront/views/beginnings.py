"""Whether a long text's first words, such as its title, say more about its labels than the rest."""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.counts import FIRST_TOKENS, count_terms

_MOST_ROWS, _FEWEST_ROWS = 1000, 100
_COMMON = 0.05  # A word in more than this share of the rows tells too little to count.
_LEAST_RATIO, _LEAST_ERRORS = 1.25, 3.0


def beginning_counts_more(texts: Any, labels: Matrix, rows: Array) -> bool:
    """A word is telling where the other rows that hold it share the row's labels. Within these
    rows, the first words must be clearly more telling than the later ones."""
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return False
    counts = count_terms("text", texts.take(rows))
    holding = np.bincount(counts.indices)[counts.indices]
    is_word = counts.terms.firsts[counts.indices] == 0
    lengths = np.bincount(counts.rows[is_word], counts.counts[is_word], len(rows))
    kept = is_word & (holding > 1) & (holding <= _COMMON * len(rows))
    kept &= lengths[counts.rows] > 2 * FIRST_TOKENS
    owners, early = counts.rows[kept], counts.early[kept] > 0
    truth = sparse.csr_array(labels[rows] > 0)
    telling = _agreement(truth, owners, counts.indices[kept], holding[kept] - 1)
    sizes, sums = (
        np.bincount(2 * owners + early, weights, 2 * len(rows)).reshape(-1, 2)
        for weights in (None, telling)
    )
    both = sizes.all(axis=1)
    if both.sum() < max(_FEWEST_ROWS, len(rows) / 2):
        return False
    later, first = (sums[both] / sizes[both]).T
    error = (first - later).std() / np.sqrt(both.sum())
    return bool(
        first.mean() > max(_LEAST_RATIO * later.mean(), later.mean() + _LEAST_ERRORS * error)
    )


def _agreement(truth: Matrix, owners: Array, words: Array, others: Array) -> Array:
    """For each of a row's words: the share of the `others` with that word that have the row's
    labels, beyond what chance gives."""
    entries, labels = truth[owners].nonzero()
    pairs = words[entries].astype(np.int64) * truth.shape[1] + labels
    _, inverse, together = np.unique(pairs, return_inverse=True, return_counts=True)
    chance = (truth.sum(axis=0)[labels] - 1) / (truth.shape[0] - 1)
    beyond = (together[inverse] - 1) / others[entries] - chance
    return np.asarray(
        np.bincount(entries, beyond, len(owners)) / np.diff(truth.indptr)[owners].clip(1)
    )
