"""Deals groups of rows into folds or a hold-out, so that each has its share of every label."""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront_runtime.arrays import Array

_LARGE = 0.01  # the share of the rows from which a group is dealt before the others
# Stratifying keeps the rows of very rare labels out of the hold-out, which flatters it. Among many
# labels, and with more than this share of such rows, it is drawn at random, as new rows are. So is
# any hold-out that stratifying would leave with under half of its rows.
_MANY_LABELS, _RARE_SHARE = 200, 0.01


class Stratifier:
    """`groups` numbers the rows' groups from 0, without gaps. A row may be a group of its own.

    With `large_groups`, folds of even size matter most. Otherwise the rarest labels do.
    """

    def __init__(self, labels: Any, groups: Array, seed: int, *, large_groups: bool) -> None:
        rows = len(groups)
        self._groups, self._sizes = groups, np.bincount(groups).astype(np.float64)
        members = sparse.csr_array((np.ones(rows), (groups, np.arange(rows))))
        self._counts = counts = (members @ _positives(labels)).tocsr()
        counts.sort_indices()
        self._shuffled = shuffled = np.random.default_rng(seed).permutation(len(self._sizes))
        self._large_groups = large_groups
        self._lead = np.full(len(self._sizes), -1 if self._large_groups else counts.shape[1])
        if not self._large_groups:
            labelled = np.diff(counts.indptr) > 0
            self._lead[labelled] = counts.indices[counts.indptr[:-1][labelled]]
        early = self._sizes * (self._large_groups | (self._sizes > max(_LARGE * rows, 1)))
        self._order = shuffled[np.lexsort((self._lead[shuffled], -early[shuffled]))]

    def folds(self, most: int) -> Array:
        """Each row's fold. None is empty."""
        count = min(most, len(self._sizes))
        folds = self._deal(np.full(count, 1 / count))
        _fill_empty(folds, count)
        return np.asarray(folds[self._groups])

    def holdout(self, share: float) -> Array:
        """Whether each row is held out."""
        if share == 0:
            return np.zeros(len(self._groups), dtype=bool)
        if self._counts.shape[1] >= _MANY_LABELS and self._rare_share(share) > _RARE_SHARE:
            return np.asarray(self._drawn(share)[self._groups])
        held = self._deal(np.array([1 - share, share])) == 1
        if not self._large_groups and 2 * self._sizes[held].sum() < share * len(self._groups) - 1:
            held = self._drawn(share)
        if not held.any():  # so few groups that none came to the smaller side
            held[self._order[-1]] = True
        spared = _without_last_positives(self._counts, held)
        # Where nearly every group has a label of its own, sparing them would leave no hold-out.
        bare = self._large_groups and 2 * self._sizes[spared].sum() < self._sizes[held].sum()
        return np.asarray((held if bare else spared)[self._groups])

    def _rare_share(self, share: float) -> float:
        """Of the rows, those in groups with a label too rare to hold `share` of it out."""
        rare = self._counts.sum(axis=0) * share < 1
        return float(self._sizes[self._counts @ rare > 0].sum() / self._sizes.sum())

    def _drawn(self, share: float) -> Array:
        """A mask of groups at random, and neither all nor none."""
        ends = np.cumsum(self._sizes[self._shuffled])
        count = np.clip(np.searchsorted(ends, share * ends[-1], "right"), 1, len(ends) - 1)
        return np.isin(np.arange(len(ends)), self._shuffled[:count])

    def _deal(self, shares: Array) -> Array:
        sizes = sparse.csr_array(self._sizes[:, None])
        table = sparse.hstack([self._counts, sizes], format="csr", dtype=float)
        weights = 1 / table.sum(axis=0) ** 2
        # Even sizes count for as much as all labels together, and for more if groups are large.
        weights[-1] *= len(weights) * (10 if self._large_groups else 1)
        cells = table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data
        return _deal(*cells, weights, self._order, self._lead, shares)


def _positives(labels: Any) -> Any:
    """The 0/1 label matrix, rarest label first, in an order that its contents alone decide."""
    ones = sparse.csc_array(labels > 0)
    marks = np.random.default_rng(0).integers(2**31, size=ones.shape[0])
    counts = np.diff(ones.indptr)
    order = np.lexsort((ones.T @ marks, counts))
    return ones[:, order[counts[order] > 0]]


def _fill_empty(folds: Array, count: int) -> None:
    for fold in np.setdiff1d(np.arange(count), folds):
        folds[np.argmax(folds == np.bincount(folds).argmax())] = fold


def _without_last_positives(counts: Any, held: Array) -> Array:
    """The hold-out, less one group for each label of which it has every positive."""
    bare = counts[:, np.flatnonzero(counts.T @ (~held).astype(np.float64) == 0)].tocsc()
    spared = held.copy()
    spared[bare.indices[bare.indptr[:-1]]] = False
    return spared


@compiled()
def _deal(
    indptr: Array,
    indices: Array,
    counts: Array,
    weights: Array,
    order: Array,
    lead: Array,
    shares: Array,
) -> Array:
    """Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011) in one pass.

    A group goes to the fold that is furthest behind on its lead label, if it has one. Among
    equals, it goes where it adds least to the squared imbalance of all its labels.
    """
    dealt = np.zeros((len(weights), len(shares)))
    folds = np.zeros(len(order), dtype=np.int8)
    for group in order:
        best, best_lead, best_cost = 0, np.inf, np.inf
        for fold in range(len(shares)):
            behind = (dealt[lead[group], fold] + 0.5) / shares[fold] if lead[group] >= 0 else 0.0
            if behind > best_lead:
                continue
            cost = 0.0
            for k in range(indptr[group], indptr[group + 1]):
                label = indices[k]
                cost += weights[label] * counts[k] * (dealt[label, fold] + counts[k] / 2)
            cost /= shares[fold]
            if behind < best_lead or cost < best_cost:
                best, best_lead, best_cost = fold, behind, cost
        folds[group] = best
        for k in range(indptr[group], indptr[group + 1]):
            dealt[indices[k], best] += counts[k]
    return folds
