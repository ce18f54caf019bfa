"""Which class a row gets where it must get one: an offset to each class's log probability.

The likeliest class serves accuracy alone. Other metrics want rare classes to win more often.
"""

from collections.abc import Mapping
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from labelfront.compiled import compiled
from labelfront.selection.objective import F1, MICRO_WEIGHT, Objective, value
from labelfront_runtime.arrays import Array

CANDIDATES = 8  # While offsets are fitted, only this many of a row's likeliest classes can win it.
# A rare class's few rows would be fitted one by one. So a row mostly counts as its probabilities
# expect, and only for the rest as its class turned out.
_EXPECTED = 0.7
_SWEEPS = 3
_PULL = 0.5  # about as many of its rows must a class gain, to move its offset by 1
_CLEARANCE = 0.25  # between an offset and the nearest at which a row changes class, where it fits


class _Problem(NamedTuple):
    metrics: Array  # by class
    betas: Array
    micro: float  # what each right row adds, beside its class's metric
    candidates: Array
    logs: Array
    weights: Array  # of the rows
    total: float  # of those
    credit: Array  # how much of its row's weight each candidate counts as right
    positives: Array  # each class's weight
    sizes: Array  # and its rows


def rarity(counts: Array) -> Array:
    """The offsets under which all classes that occur are equally likely beforehand."""
    return np.asarray(np.log((counts.max() + 1) / (counts + 1)) * (counts > 0))


def fit_offsets(
    objective: Objective,
    candidates: Array,
    logs: Array,
    right: Array,
    counts: Array,
    class_objectives: Mapping[int, Objective] | None = None,
    *,
    rarities: Array,
    weights: Array,
    totals: Array,
    least: int = 1,
) -> Array:
    """The offsets under which the mean of the classes' metrics is highest.

    `candidates` are each row's likeliest classes, `logs` their log probabilities (-inf to fill a
    row), and `right` says which is the row's own. `counts` are the rows of each class, and
    `totals` add up those rows' `weights`.

    Classes in `class_objectives` have an objective of their own. One with fewer than `least` rows
    gets only the offset that `rarities` give it, unless its objective is not the usual one.
    """
    if not len(candidates):
        return np.zeros(len(counts))
    chances = softmax(logs, axis=1)

    def credited(shares: Array, found: Array) -> Array:
        expected = np.bincount(candidates.ravel(), shares.ravel(), len(counts))
        return np.asarray(_EXPECTED * expected + (1 - _EXPECTED) * found)

    metrics, betas = np.full(len(counts), objective.metric), np.full(len(counts), objective.beta)
    for label, each in (class_objectives or {}).items():
        metrics[label], betas[label] = each.metric, each.beta
    problem = _Problem(
        metrics,
        betas,
        MICRO_WEIGHT * np.count_nonzero(counts) / weights.sum() * float(np.mean(metrics == F1)),
        np.ascontiguousarray(candidates, np.int64),
        np.ascontiguousarray(logs, np.float64),
        weights,
        float(weights.sum()),
        np.ascontiguousarray(weights[:, None] * (_EXPECTED * chances + (1 - _EXPECTED) * right)),
        credited(weights[:, None] * chances, totals),
        credited(chances, counts),
    )
    # One number for all classes first: how far to make up for being rare.
    starts = [share * rarities for share in np.linspace(0, 1, 11)]
    start = max(starts, key=lambda offsets: _total(problem, _count(problem, offsets)))
    real = np.isfinite(logs)
    metric, beta = mode(zip(metrics, betas, strict=True))
    free = counts >= np.where((metrics == metric) & (betas == beta), least, 1)
    cells = np.flatnonzero(real & (real.sum(axis=1) > 1)[:, None] & free[candidates])
    cells = cells[np.argsort(candidates.flat[cells], kind="stable")]
    bounds = np.searchsorted(candidates.flat[cells], np.arange(len(counts) + 1))
    return _ascend(problem, start, cells, bounds)


@compiled()
def _ascend(problem: _Problem, start: Array, cells: Array, bounds: Array) -> Array:
    """Set each class's offset in turn. `cells[bounds[c]:bounds[c + 1]]` are c's candidates."""
    offsets, counts = start.copy(), _count(problem, start)
    for _ in range(_SWEEPS):
        for label in range(len(offsets)):
            mine = cells[bounds[label] : bounds[label + 1]]
            offsets[label] = _best_offset(problem, counts, offsets, mine, label, start[label])
    return offsets


@compiled()
def _best_offset(
    problem: _Problem, counts: Array, offsets: Array, cells: Array, label: int, start: float
) -> float:
    """Try every offset at which the class wins one more row. `counts` end as those of the best."""
    rows, slots = np.divmod(cells, problem.candidates.shape[1])
    rivals, needed = np.empty(len(cells), np.int64), np.empty(len(cells))
    for i, row in enumerate(rows):
        rival = rivals[i] = _winner(problem, offsets, row, slots[i])
        lead = problem.logs[row, rival] - problem.logs[row, slots[i]]
        needed[i] = lead + offsets[problem.candidates[row, rival]]
        if _winner(problem, offsets, row, -1) == slots[i]:
            _move(problem, counts, row, slots[i], rival)
    order = np.argsort(needed, kind="mergesort")
    gain, best, chosen, won, low = 0.0, -np.inf, start, 0, -np.inf
    for step in range(len(order) + 1):
        high = needed[order[step]] if step < len(order) else np.inf
        if high - low > 1e-9:
            room = min((high - low) / 2, _CLEARANCE)
            offset = min(max(start, low + room), high - room)
            worth = gain - _PULL * (offset - start) ** 2 / (problem.sizes[label] + 10)
            if worth > best:
                best, chosen, won = worth, offset, step
        if step < len(order):
            i = order[step]
            gain += _move(problem, counts, rows[i], rivals[i], slots[i])
        low = high
    for i in order[won:]:
        _move(problem, counts, rows[i], slots[i], rivals[i])
    return chosen


@compiled()
def _winner(problem: _Problem, offsets: Array, row: int, without: int) -> int:
    best, winner = -np.inf, 0
    for slot in range(problem.candidates.shape[1]):
        bid = problem.logs[row, slot] + offsets[problem.candidates[row, slot]]
        if slot != without and bid > best:
            best, winner = bid, slot
    return winner


@compiled()
def _count(problem: _Problem, offsets: Array) -> Array:
    """Per class, the weight of the rows that it wins rightly, and of all that it wins."""
    counts = np.zeros((len(offsets), 2))
    for row in range(len(problem.candidates)):
        slot = _winner(problem, offsets, row, -1)
        counts[problem.candidates[row, slot], 0] += problem.credit[row, slot]
        counts[problem.candidates[row, slot], 1] += problem.weights[row]
    return counts


@compiled()
def _move(problem: _Problem, counts: Array, row: int, loser: int, winner: int) -> float:
    """Hand the row from one of its candidates to another, and return what that gains."""
    gain = 0.0
    for slot, sign in ((loser, -1.0), (winner, 1.0)):
        label = problem.candidates[row, slot]
        gain -= _worth(problem, counts, label)
        counts[label, 0] += sign * problem.credit[row, slot]
        counts[label, 1] += sign * problem.weights[row]
        gain += _worth(problem, counts, label)
    return gain


@compiled()
def _total(problem: _Problem, counts: Array) -> float:
    total = 0.0
    for label in range(len(counts)):
        total += _worth(problem, counts, label)
    return total


@compiled()
def _worth(problem: _Problem, counts: Array, label: int) -> float:
    tp, positives = counts[label, 0], problem.positives[label]
    negatives = problem.total - positives
    objective = Objective(problem.metrics[label], problem.betas[label], 0.0)
    metric = value(objective, tp, counts[label, 1] - tp, positives, negatives)
    return float(metric + problem.micro * tp)
