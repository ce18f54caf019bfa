"""The folds and the hold-out that all labels of a job share."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.selection.params import SplitSpec
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.messages import counted, shown

FOLDS = 5
MAX_FOLDS = 20
WARM_UP = 1 / 3  # the earliest share of a time split, which is only ever trained on


@dataclass(frozen=True)
class Split:
    """The job's folds and hold-out. All labels share them."""

    # int8 per row: the fold that validates it, from 0. A row of fold -1 is only ever trained on.
    folds: Array
    # bool (folds, folds + 1): may the model validated on fold f train on the rows of fold g?
    # The last column stands for fold -1, so `trains[f, folds]` is a mask over the rows.
    trains: Array
    # bool per row: held out, for the learners that validate once.
    holdout: Array


def by_column(spec: SplitSpec, key: Array, labels: Any, holdout: float, seed: int) -> Split:
    """The split that `spec` asks for. `key` has numbers with NaN, or strings with None."""
    missing = np.equal(key, np.array(None)) if key.dtype == object else np.isnan(key)
    known = key[~missing]
    if spec.group is not None:
        # Groups are numbered as they appear, and a row without one is a group of its own.
        _, first, codes = np.unique(known, return_index=True, return_inverse=True)
        leaders = np.arange(len(key))
        leaders[~missing] = leaders[~missing][first][codes]
        return by_group(labels, _ranks(leaders), holdout, seed)
    if missing.any():
        raise InputError(
            "bad_split",
            f"The split column {shown(spec.column)} has no value in "
            f"{counted(missing.sum(), 'row')}, first in row {missing.argmax() + 1:,}.",
        )
    with suppress(ValueError):
        known = known.astype(np.float64)
    if spec.fold is not None:
        return by_fold(_ranks(known), holdout)
    if known.dtype == object:
        _check_sortable(spec, known)
    return by_time(_ranks(known), holdout)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _check_sortable(spec: SplitSpec, times: Array) -> None:
    """Text sorts by time only where all of it has one pattern, year first: 2024-Q1, 2024-W07."""
    patterns = {re.sub(r"\d", "0", time) for time in set(times)}
    if len(patterns) > 1 or not re.match(r"0000\D", patterns.pop()):
        raise InputError(
            "bad_split",
            f"The time column {shown(spec.time)} must hold dates or numbers, and holds text such "
            f"as {shown(times[0])}.",
        )


def stratified(labels: Any, holdout: float, seed: int) -> Split:
    """Random folds, each with its share of every label's positives."""
    rows = labels.shape[0]
    if rows < 2:
        raise InputError("too_few_rows", f"Training needs at least 2 rows; the data has {rows}.")
    counts = _positives(labels).tocsr()
    width = counts.shape[1]
    rarest = np.full(rows, width)
    labelled = np.diff(counts.indptr) > 0
    rarest[labelled] = counts.indices[counts.indptr[:-1][labelled]]
    shuffled = np.random.default_rng(seed).permutation(rows)
    order = shuffled[np.argsort(rarest[shuffled], kind="stable")]
    return _cross(*_deal_both(counts, np.ones(rows), order, rarest, holdout))


def by_group(labels: Any, groups: Array, holdout: float, seed: int) -> Split:
    """Stratified as far as whole groups allow. `groups` numbers them from 0, without gaps."""
    sizes = np.bincount(groups).astype(np.float64)
    if len(sizes) < 2:
        raise InputError("bad_split", "A split by group needs at least 2 different values.")
    rows = len(groups)
    members = sparse.csr_array((np.ones(rows), (groups, np.arange(rows))))
    counts = (members @ _positives(labels)).tocsr()
    counts.sort_indices()
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    folds, held = _deal_both(counts, sizes, order, np.full(len(sizes), -1), holdout)
    return _cross(folds[groups], held[groups])


def by_time(times: Array, holdout: float) -> Split:
    """Models of earlier rows validate each fold. `times` are ranks from 0, without gaps."""
    sizes = np.bincount(times)
    if len(sizes) < 2:
        raise InputError("bad_split", "A split by time needs at least 2 different times.")
    middle = (np.cumsum(sizes) - sizes / 2) / len(times)
    period = np.maximum(np.floor((middle - WARM_UP) / (1 - WARM_UP) * FOLDS), -1)
    period[0], period[-1] = -1, max(period[-1], 0)
    folds = (np.unique(period, return_inverse=True)[1] - 1).astype(np.int8)
    count = int(folds.max()) + 1
    trains = np.tri(count, count + 1, -1, dtype=bool)
    trains[:, -1] = True
    held = middle > 1 - holdout
    held[0], held[-1] = False, holdout > 0
    return Split(folds[times], trains, held[times])


def by_fold(folds: Array, holdout: float) -> Split:
    """The user's folds, numbered from 0 without gaps. The hold-out is the last of them."""
    sizes = np.bincount(folds)
    if len(sizes) < 2:
        raise InputError("bad_split", "A split by fold needs at least 2 different values.")
    if len(sizes) > MAX_FOLDS:
        raise LimitError(
            "too_many_folds",
            f"The fold column has {len(sizes):,} values, and the limit is {MAX_FOLDS}. "
            "To keep rows with one value together, split by `group`.",
        )
    shares = np.cumsum(sizes[:0:-1]) / len(folds)
    taken = int(np.argmin(np.abs(shares - holdout))) + 1 if holdout > 0 else 0
    return _cross(folds, folds >= len(sizes) - taken)


def _cross(folds: Array, held: Array) -> Split:
    count = int(folds.max()) + 1
    return Split(folds.astype(np.int8), ~np.eye(count, count + 1, dtype=bool), held)


def _positives(labels: Any) -> Any:
    """The 0/1 label matrix, rarest label first, in an order that its contents alone decide."""
    ones = sparse.csc_array(labels > 0)
    marks = np.random.default_rng(0).integers(2**31, size=ones.shape[0])
    counts = np.diff(ones.indptr)
    order = np.lexsort((ones.T @ marks, counts))
    return ones[:, order[counts[order] > 0]]


def _deal_both(
    counts: Any, sizes: Array, order: Array, lead: Array, holdout: float
) -> tuple[Array, Array]:
    """The fold of each unit (a row or a group), and whether it is held out."""
    table = sparse.hstack([counts, sparse.csr_array(sizes[:, None])], format="csr", dtype=float)
    totals = table.sum(axis=0)
    weights = 1 / totals**2
    grouped = lead[0] < 0
    # Even sizes count for as much as all labels together, and for more where units are lumps.
    weights[-1] *= len(totals) * (10 if grouped else 1)
    arrays = (table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data, weights)
    count = min(FOLDS, len(sizes))
    folds = _deal(*arrays, order, lead, np.full(count, 1 / count))
    _fill_empty(folds, count)
    if holdout == 0:
        return folds, np.zeros(len(sizes), dtype=bool)
    held = _deal(*arrays, order, lead, np.array([1 - holdout, holdout])) == 1
    if not held.any():  # so few units that none came to the smaller side
        held[order[-1]] = True
    spared = _without_last_positives(counts, held)
    # Where nearly every group has a label of its own, sparing them would leave no hold-out.
    return folds, held if grouped and 2 * sizes[spared].sum() < sizes[held].sum() else spared


def _fill_empty(folds: Array, count: int) -> None:
    for fold in np.setdiff1d(np.arange(count), folds):
        folds[np.argmax(folds == np.bincount(folds).argmax())] = fold


def _without_last_positives(counts: Any, held: Array) -> Array:
    """The hold-out, less one unit for each label of which it has every positive."""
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

    A unit goes to the part that is furthest behind on its lead label, if it has one. Among
    equals, it goes where it adds least to the squared imbalance of all its labels.
    """
    dealt = np.zeros((len(weights), len(shares)))
    parts = np.zeros(len(order), dtype=np.int8)
    for unit in order:
        best, best_lead, best_cost = 0, np.inf, np.inf
        for part in range(len(shares)):
            behind = (dealt[lead[unit], part] + 0.5) / shares[part] if lead[unit] >= 0 else 0.0
            if behind > best_lead:
                continue
            cost = 0.0
            for k in range(indptr[unit], indptr[unit + 1]):
                label = indices[k]
                cost += weights[label] * counts[k] * (dealt[label, part] + counts[k] / 2)
            cost /= shares[part]
            if behind < best_lead or cost < best_cost:
                best, best_lead, best_cost = part, behind, cost
        parts[unit] = best
        for k in range(indptr[unit], indptr[unit + 1]):
            dealt[indices[k], best] += counts[k]
    return parts
