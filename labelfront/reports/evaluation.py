"""The counts behind every metric of a set of rows. Those of two sets add up to those of both."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from labelfront.compiled import compiled
from labelfront.dataset.codec import pack, unpack
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Ranked

TOP_K = (1, 3, 5, 10)
# Rows, or whole groups of them, fall into buckets at random. Leaving out one bucket at a time
# shows how much a figure owes to chance, at a cost that does not grow with the rows.
BUCKETS = 256
TP, FP, FN, MISSING = range(4)
_RANKED = ("precision", "recall", "ndcg", "weighted", "best_weighted")
SUMS = (
    *("rows", "sample_f1", "sample_precision", "sample_recall", "subset_accuracy"),
    *(f"{name}_at_{k}" for k in TOP_K for name in _RANKED),
    # True labels that training never saw, and rows whose features stand in the training data.
    *("unseen_positives", "duplicate_rows"),
)
UNSEEN, DUPLICATES = len(SUMS) - 2, len(SUMS) - 1
_DEPTH = max(TOP_K)
_DISCOUNTS = 1 / np.log2(np.arange(_DEPTH) + 2)
# These are the values that the propensity model's authors give for data in general.
_A, _B = 0.55, 1.5


def inverse_propensities(positives: Array, rows: int) -> Array:
    """What finding each label is worth, from its training rows (Jain, Prabhu and Varma, 2016)."""
    scale = max(np.log(rows) - 1, 0.0) * (_B + 1) ** _A
    return np.asarray(1 + scale * (positives + _B) ** -_A)


def buckets_of(units: Array) -> Array:
    """The bucket of each row, given its number or a number for its group."""
    bits = units.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(factor)
    return ((bits >> np.uint64(32)) % np.uint64(BUCKETS)).astype(np.int64)


def depth_for(truth: Any) -> int:
    """How many of each row's best labels `Evaluation.of` needs: missing values take no rank."""
    before = np.concatenate([[0], np.cumsum(truth.data < 0)])
    missing = np.diff(before[truth.indptr])
    return _DEPTH + int(missing.max(initial=0, where=missing < truth.shape[1]))


@dataclass(frozen=True)
class Evaluation:
    """It grows with the true and the predicted labels, and never past labels × buckets."""

    labels: int
    cells: Array  # int64, ascending: (label × BUCKETS + bucket) × 4 + one of TP, FP, FN, MISSING
    counts: Array  # int64, of each cell
    sums: Array  # BUCKETS × SUMS, over the rows that have a known label. NaN is not counted
    grouped: bool  # whether buckets hold groups of rows

    @classmethod
    def of(
        cls,
        truth: Any,
        ranked: Ranked,
        weights: Array,
        buckets: Array,
        *,
        grouped: bool = False,
        unseen: tuple[Array, float] | None = None,
        duplicates: Array | None = None,
    ) -> Self:
        """`truth` is CSR, rows × labels: 1, or -1 for a missing value.

        `ranked` has each row's predicted labels and its `depth_for(truth)` best ones, and `weights`
        are the `inverse_propensities`. A row of bucket -1 counts for nothing.

        `unseen` has each row's number of true labels that training never saw, and their weight.
        `duplicates` marks the rows that the model was trained on.
        """
        sums = np.zeros((BUCKETS, len(SUMS)))
        given = truth.indptr, truth.indices, truth.data, ranked.starts, ranked.labels
        nothing = np.zeros(len(buckets))
        missed, weight = unseen or (nothing, 0.0)
        by_row = missed, nothing if duplicates is None else duplicates
        whole = tuple(array.astype(np.int64) for array in (*given, *by_row))
        found = _count(
            whole, buckets, ranked.scores > 0, np.asarray(weights, np.float64), weight, sums
        )
        cells, counts = np.unique(found, return_counts=True)
        return cls(truth.shape[1], cells, counts, sums, grouped)

    @classmethod
    def empty(cls, labels: int) -> Self:
        nothing = np.zeros(0, np.int64)
        return cls(labels, nothing, nothing, np.zeros((BUCKETS, len(SUMS))), False)

    @staticmethod
    def merged(parts: Iterable["Evaluation"]) -> "Evaluation":
        """One evaluation of all the rows of one or more parts."""
        total = Total()
        for part in parts:
            total.add(part)
        return total.evaluation()

    @property
    def rows(self) -> int:
        return int(self.sums[:, 0].sum())

    @cached_property
    def by_bucket(self) -> tuple[Array, Array, Array]:
        """Each pair of a label and a bucket that has a count, and its 4 × pairs counts."""
        is_first = np.diff(self.cells >> 2, prepend=-1) > 0
        pairs = (self.cells[is_first] >> 2).astype(np.int32)
        counts = np.zeros((4, len(pairs)), np.int32)
        counts[self.cells.astype(np.uint8) & 3, is_first.cumsum(dtype=np.int32) - 1] = self.counts
        return pairs // BUCKETS, pairs % BUCKETS, counts

    @cached_property
    def by_label(self) -> Array:
        """4 × labels: true positives, false positives, false negatives and missing values."""
        indices = self.cells % 4 * self.labels + self.cells // (4 * BUCKETS)
        return np.bincount(indices, self.counts, 4 * self.labels).astype(np.int64).reshape(4, -1)

    def take(self, labels: Array) -> Self:
        """The counts of these labels alone, in this order. Figures by row stay those of all."""
        sums = self.sums.copy()
        sums[:, UNSEEN] = 0
        indices = np.full(self.labels, -1)
        indices[labels] = np.arange(len(labels))
        label, rest = np.divmod(self.cells, 4 * BUCKETS)
        kept = np.flatnonzero(indices[label] >= 0)
        cells = indices[label[kept]] * 4 * BUCKETS + rest[kept]
        order = np.argsort(cells, kind="stable")
        return type(self)(len(labels), cells[order], self.counts[kept][order], sums, self.grouped)

    def to_bytes(self) -> bytes:
        shape = np.array([self.labels, self.grouped], np.int64)
        arrays = {"cells": self.cells, "counts": self.counts}
        arrays = {
            n: each.astype(np.min_scalar_type(each.max(initial=0))) for n, each in arrays.items()
        }
        return pack(None, arrays | {"shape": shape, "sums": self.sums})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = unpack(content)[1]
        labels, grouped = arrays["shape"].tolist()
        sums = arrays["sums"]
        if sums.shape[1] < len(SUMS):
            # Format 2 lacks the sums at 10, which stay unknown, and the last two, which are 0.
            at_10 = [SUMS.index("precision_at_10")] * len(_RANKED)
            sums = np.insert(sums, at_10, np.nan, axis=1)
            sums = np.pad(sums, ((0, 0), (0, len(SUMS) - sums.shape[1])))
        cells, counts = (arrays[name].astype(np.int64) for name in ("cells", "counts"))
        return cls(labels, cells, counts, sums, bool(grouped))


class Total:
    """Adds evaluations up as they come."""

    def __init__(self) -> None:
        self._parts: list[Evaluation] = []
        self._waiting = 0

    def add(self, part: Evaluation) -> None:
        self._parts.append(part)
        self._waiting += len(part.cells) + part.sums.size
        if self._waiting > len(self._parts[0].cells) + 2**15:
            self._parts, self._waiting = [self.evaluation()], 0

    def evaluation(self) -> Evaluation:
        parts = self._parts
        # With its count in the lowest bits, a cell is sorted in place and needs no index.
        bits = max(int(part.counts.max(initial=0)) for part in parts).bit_length()
        keys = np.concatenate([part.cells << bits | part.counts for part in parts])
        keys.sort()
        firsts = np.flatnonzero(np.diff(keys >> bits, prepend=-1))
        cells = keys[firsts] >> bits
        keys &= 2**bits - 1
        counts = np.add.reduceat(keys, firsts)
        sums = np.sum([part.sums for part in parts], axis=0)
        grouped = any(part.grouped for part in parts)
        return Evaluation(parts[0].labels, cells, counts, sums, grouped)


@compiled()
def _count(
    lists: tuple[Array, ...],
    buckets: Array,
    predicted: Array,
    weights: Array,
    unseen_weight: float,
    sums: Array,
) -> Array:
    """Add each row to its bucket's `sums`, and return a cell for each count of one."""
    truth_starts, truth_labels, truth_values, starts, labels, unseen, duplicates = lists
    cells, used = np.empty(len(truth_labels) + predicted.sum(), np.int64), 0
    truth, found = np.zeros(len(weights), np.int8), np.zeros(len(weights), np.bool_)
    gains, best = np.empty(_DEPTH), np.empty(_DEPTH)
    for row in range(len(buckets)):
        entries = range(truth_starts[row], truth_starts[row + 1])
        positives, missing = unseen[row], 0
        for i in entries:
            positives += truth_values[i] > 0
            missing += truth_values[i] < 0
        if missing == len(weights) or buckets[row] < 0:
            continue
        for i in entries:
            truth[truth_labels[i]] = truth_values[i]
        gains[:], best[:] = 0.0, 0.0
        best[: unseen[row]] = unseen_weight  # no label weighs more than one with no training row
        tp = fp = rank = int(np.int64(0))  # With a literal 0, `_add_row` would compile twice.
        for i in range(starts[row], starts[row + 1]):
            label = labels[i]
            if truth[label] < 0:
                continue
            if rank < _DEPTH:
                gains[rank] = truth[label] * weights[label]
                rank += 1
            if predicted[i] and truth[label]:
                found[label] = True
                tp += 1
            elif predicted[i]:
                cells[used] = (label * BUCKETS + buckets[row]) * 4 + FP
                used += 1
                fp += 1
        for i in entries:
            label = truth_labels[i]
            if truth[label]:
                kind = MISSING if truth[label] < 0 else TP if found[label] else FN
                cells[used] = (label * BUCKETS + buckets[row]) * 4 + kind
                used += 1
            weight = truth[label] * weights[label]
            for slot in range(_DEPTH):
                if weight > best[slot]:
                    best[slot], weight = weight, best[slot]
            truth[label], found[label] = 0, False
        _add_row(sums[buckets[row]], tp, fp, positives, gains, best)
        sums[buckets[row], UNSEEN] += unseen[row]
        sums[buckets[row], DUPLICATES] += duplicates[row]
    return cells[:used]


@compiled()
def _add_row(sums: Array, tp: int, fp: int, positives: int, gains: Array, best: Array) -> None:
    """`gains` are the weights of the true labels at each rank, and `best` the greatest possible."""
    sums[0] += 1
    sums[1] += 2 * tp / max(tp + fp + positives, 1)
    sums[2] += tp / max(tp + fp, 1)
    sums[3] += tp / max(positives, 1)
    sums[4] += fp == 0 and tp == positives
    hits, dcg, ideal, weighted, possible, first = 0, 0.0, 0.0, 0.0, 0.0, 5
    for rank in range(_DEPTH):
        discount = _DISCOUNTS[rank]
        hits += gains[rank] > 0
        dcg += discount * (gains[rank] > 0)
        ideal += discount * (rank < positives)
        weighted, possible = weighted + gains[rank], possible + best[rank]
        if rank + 1 in TOP_K:
            sums[first] += hits / (rank + 1)
            sums[first + 1] += hits / max(positives, 1)
            sums[first + 2] += dcg / max(ideal, 1.0)
            sums[first + 3] += weighted
            sums[first + 4] += possible
            first += 5
