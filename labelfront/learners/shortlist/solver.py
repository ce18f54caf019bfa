"""One label's linear model, trained on its positives and on the negatives that it gets most wrong.

Dual coordinate descent minimises ½ Σⱼ wⱼ²/sⱼ² + ½ (b + 1)²/s₀² + Σᵢ Cᵢ max(0, 1 − yᵢ(w·xᵢ + b))²,
where Cᵢ is C times the row's weight. A negative below the margin adds nothing to that sum, so a
shortlist that holds the others gives the model of all rows. Only the features of the positives have
a weight.
"""

from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import Scratch, highest_rows
from labelfront_runtime.arrays import Array

COST, COST_DECAY = 0.7, 0.25  # C = COST / positives^COST_DECAY
EPOCHS = 2  # after each round
LEAST_WEIGHT = 0.05
_BIAS_VARIANCE = 0.05
_COMMON = 0.1  # added to a feature's sum, so that a single occurrence does not make it relevant
# Each is a constant and a count for each positive.
_VISITS = (6000, 1000)  # postings in a round. The search by the centroid gets half as many
_HARD = (40, 3)  # negatives from a round
_RANDOM = (30, 1)  # negatives at random


class SparseWeights(NamedTuple):
    features: Array  # uint32, ascending
    weights: Array  # float32
    bias: float
    support: Array  # the negatives that shaped it


class _Shortlist(NamedTuple):
    """The shortlist, positives first, as CSR over the label's own scaled features."""

    rows: Array
    starts: Array
    slots: Array
    values: Array
    norms: Array
    row_weights: Array
    alpha: Array


@compiled()
def rounds_for(positives: int) -> int:
    """How many times the model's own mistakes are added to its negatives.

    One round finds all the mistakes of a model that has only a few positives.
    """
    return 1 if positives < 4 else 2


@compiled()
def solve(
    corpus: Corpus,
    scratch: Scratch,
    view: int,
    barred: Array,
    positives: Array,
    negatives: Array,
    rounds: int,
    seed: int,
) -> SparseWeights:
    """The model of one view, from a shortlist that starts with `negatives` where there are any.

    No row joins it that is taken, or that the mask `barred` marks, unless that mask is empty.
    """
    count, taken = len(positives), scratch.taken
    if not count:
        return SparseWeights(
            np.zeros(0, np.uint32), np.zeros(0, np.float32), -1.0, negatives.copy()
        )
    state = np.full(1, seed | 1, np.uint64)
    features, scales, centroid = _features(corpus, view, scratch.slots, positives)
    visits, hard = _VISITS[0] + _VISITS[1] * count, _HARD[0] + _HARD[1] * count
    taken[positives] = True
    negatives = negatives[~taken[negatives]]
    taken[negatives] = True
    if not len(negatives):
        near = highest_rows(corpus, scratch, barred, features, centroid, visits // 2, hard)
        drawn = _drawn(taken, barred, _RANDOM[0] + _RANDOM[1] * count, state)
        negatives = np.concatenate((near, drawn))
    none = np.zeros(0, np.float32)
    empty = _Shortlist(
        positives[:0].copy(), np.zeros(1, np.uint64), features[:0], none, none, none, none
    )
    listed = _extended(corpus, view, scratch.slots, scales, empty, np.append(positives, negatives))

    softness = 0.5 * count**COST_DECAY / COST
    weights, bias = np.zeros(len(features), np.float32), -1.0
    for _ in range(rounds):
        bias = _descend(listed, count, softness, weights, bias, EPOCHS, state)
        more = highest_rows(corpus, scratch, barred, features, weights * scales, visits, hard)
        listed = _extended(corpus, view, scratch.slots, scales, listed, more)
    bias = _descend(listed, count, softness, weights, bias, EPOCHS + 1 + (rounds == 0), state)

    scratch.slots[features], taken[listed.rows] = 0, False
    weights *= scales
    kept = np.flatnonzero(np.abs(weights) >= LEAST_WEIGHT)
    kept = kept[np.argsort(features[kept])]
    support = listed.rows[count:][listed.alpha[count:] > 0]
    return SparseWeights(features[kept], weights[kept], bias, support)


@compiled()
def parts_of(corpus: Corpus, view: int, rows: Array) -> Array:
    """The indices in `Corpus.row_starts` of one view's part of these rows."""
    parts: Array = rows * (len(corpus.view_starts) - 1) + view
    return parts


@compiled()
def _features(
    corpus: Corpus, view: int, slots: Array, positives: Array
) -> tuple[Array, Array, Array]:
    """The positives' features, which get their `slots`; the scale s of each; and how far the
    positives' mean lies from 0, beyond the feature's usual size.

    s² follows the log of how much larger a feature is among the positives than among all rows.
    """
    starts, columns, values = corpus.row_starts, corpus.columns, corpus.values
    parts = parts_of(corpus, view, positives)
    room = min(len(slots), int(np.int64((starts[parts + 1] - starts[parts]).sum())))
    features, found = np.empty(room, np.uint32), 0
    sums, sizes = np.zeros(room, np.float32), np.zeros(room, np.float32)
    shares = corpus.weights[positives]
    mean = np.float32(shares.astype(np.float64).mean())
    for i, part in enumerate(parts):
        share = shares[i] / mean
        for k in range(starts[part], starts[part + 1]):
            if not slots[columns[k]]:
                features[found] = columns[k]
                found += 1
                slots[columns[k]] = found
            slot = slots[columns[k]] - 1
            sums[slot] += share * values[k]
            sizes[slot] += share * abs(values[k])
    features, sums, sizes = features[:found], sums[:found], sizes[:found]
    usual = corpus.sizes[features] * np.float32(len(positives))
    variances = np.log1p(sizes / (usual + np.float32(_COMMON)))
    variances *= sizes.sum() / max((sizes * variances).sum(), np.float32(1e-30))
    beyond = np.sign(sums) * np.maximum(np.abs(sums) - usual, np.float32(0))
    return features, np.sqrt(variances), beyond if beyond.any() else sums


@compiled()
def _extended(
    corpus: Corpus, view: int, slots: Array, scales: Array, old: _Shortlist, rows: Array
) -> _Shortlist:
    """The shortlist with further rows."""
    row_starts, columns, values = corpus.row_starts, corpus.columns, corpus.values
    first, at = len(old.rows), old.starts[-1]
    parts = parts_of(corpus, view, rows)
    room = np.int64(at + (row_starts[parts + 1] - row_starts[parts]).sum()) + 1
    zeros = np.zeros(len(rows), np.float32)
    new = _Shortlist(
        np.concatenate((old.rows, rows)),
        np.concatenate((old.starts, np.zeros(len(rows), np.uint64))),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
        np.concatenate((old.norms, zeros)),
        np.concatenate((old.row_weights, corpus.weights[rows])),
        np.concatenate((old.alpha, zeros)),
    )
    new_slots, new_values = new.slots, new.values
    for k in range(at):
        new_slots[k], new_values[k] = old.slots[k], old.values[k]
    for i in range(len(rows)):
        start = at
        for k in range(row_starts[parts[i]], row_starts[parts[i] + 1]):
            slot = slots[columns[k]]
            new_slots[at], new_values[at] = slot - np.uint32(1), values[k]
            at += np.uint64(slot != 0)
        norm = np.float32(0)
        for k in range(start, at):
            new_values[k] *= scales[new_slots[k]]
            norm += new_values[k] * new_values[k]
        new.starts[first + i + 1], new.norms[first + i] = at, norm
    return new


@compiled(fastmath={"reassoc", "contract"})
def _descend(
    listed: _Shortlist,
    positives: int,
    softness: float,
    weights: Array,
    bias: float,
    epochs: int,
    state: Array,
) -> float:
    """Improve `weights` and the rows' α in place, and return the bias."""
    _, starts, slots, values, norms, row_weights, alpha = listed
    order = np.arange(len(alpha))
    for _ in range(epochs):
        for turn in range(len(order)):
            other = turn + _below(len(order) - turn, state)
            i = order[other]
            order[other], order[turn] = order[turn], i
            score = np.float32(0)
            for k in range(starts[i], starts[i + 1]):
                score += weights[slots[k]] * values[k]
            sign, slack = 1.0 if i < positives else -1.0, softness / row_weights[i]
            gradient = sign * (score + bias) - 1 + slack * alpha[i]
            after = np.float32(max(alpha[i] - gradient / (norms[i] + _BIAS_VARIANCE + slack), 0))
            if after != alpha[i]:
                step = np.float32(sign * (after - alpha[i]))
                alpha[i] = after
                bias += float(step) * _BIAS_VARIANCE
                for k in range(starts[i], starts[i + 1]):
                    weights[slots[k]] += step * values[k]
    return bias


@compiled()
def _drawn(taken: Array, barred: Array, draws: int, state: Array) -> Array:
    """Rows at random that are neither taken nor barred. They become taken."""
    rows, found = np.empty(draws, np.int64), 0
    for _ in range(draws):
        row = _below(len(taken), state)
        if not (taken[row] or (len(barred) and barred[row])):
            taken[row], rows[found] = True, row
            found += 1
    return rows[:found]


@compiled(inline="always")
def _below(bound: int, state: Array) -> int:
    """A random whole number, from the high half of Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))
