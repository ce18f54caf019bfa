"""The kernel's γ where the user gives none: one for all labels, since they share a Gram matrix.

Kernel ridge regression stands in for the SVM, because one inverse gives its held-out scores for
every fold and label. It sees only rows outside the job's hold-out, which stays unspent.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.stats import rankdata

from labelfront.cancel import checkpoint
from labelfront.learners.base import TrainingData
from labelfront_runtime.arrays import Array
from labelfront_runtime.kernels import Kernel

SAMPLE_ROWS = 1000
_LABELS = 32  # the most balanced ones
_LEAST_CLASS = 5
_DOUBLINGS = range(-4, 10)
_RIDGES = (0.1, 1.0)  # for a kernel of unit variance
_CLEAR_GAIN = 0.1  # over √rows: the correlation that another γ must add to the first guess's


def first_guess(data: TrainingData, kind: str) -> float:
    """1 / the features' total variance; for the polynomial kernel, 1 / the mean of x·x."""
    sums, square, trained = np.zeros(data.features), 0.0, ~data.split.holdout
    rows = np.count_nonzero(trained)
    for block, block_trained in zip(data.blocks, np.split(trained, data.starts[1:-1]), strict=True):
        values = block[block_trained].astype(np.float64)
        sums += values.sum(axis=0)
        square += (values * values).sum() / rows
    size = square - sums @ sums / rows**2 if kind == "rbf" else square
    return float(1 / size) if size > 1e-14 * square else 1.0


def choose_gamma(data: TrainingData, kernel_with: Callable[[float], Kernel]) -> float:
    """Double and halve the first guess, for as long as held-out rows gain by it."""
    guess, rows = first_guess(data, kernel_with(1.0).kind), _sample(data)
    truths, folds = _truths(data, rows), data.split.folds[rows]
    if not truths.shape[1] or folds.min() == folds.max():
        return guess
    sample = data.take(rows)

    def merit(doublings: int) -> float:
        checkpoint()
        return _correlation(kernel_with(guess * 2.0**doublings)(sample, sample), truths, folds)

    merits = {0: merit(0)}
    for step in (1, -1):
        at = step
        while at in _DOUBLINGS:
            merits[at] = merit(at)
            # On a boundary that winds, the first doublings may gain nothing.
            if merits[at] < max(merits.values()) - 0.01 or (
                step < 0 and merits[at] < merits[at + 1]
            ):
                break
            at += step
        if max(merits.values()) > merits[0]:
            break
    merits[0] += _CLEAR_GAIN / np.sqrt(len(rows))
    return float(guess * 2.0 ** max(merits, key=merits.__getitem__))


def _sample(data: TrainingData) -> Array:
    """Rows outside the hold-out. Where few rows have a label, up to half are such rows."""
    rows = np.random.default_rng(data.seed).permutation(np.flatnonzero(~data.split.holdout))
    labelled = np.zeros(data.rows, bool)
    labelled[data.labels.indices[data.labels.data > 0]] = True
    first = rows[labelled[rows]][: SAMPLE_ROWS // 2] if 2 * labelled.sum() < data.rows else rows[:0]
    return np.sort(np.append(first, rows[~np.isin(rows, first)])[:SAMPLE_ROWS])


def _truths(data: TrainingData, rows: Array) -> Array:
    """A centred column of unit length for each label that can judge. A missing value is 0."""
    cells = data.labels[rows]
    positives, missing = (cells > 0).sum(axis=0), (cells < 0).sum(axis=0)
    smaller = np.minimum(positives, len(rows) - missing - positives)
    chosen = np.argsort(-smaller, kind="stable")[:_LABELS]
    chosen = chosen[smaller[chosen] >= _LEAST_CLASS]
    y = cells[:, chosen].toarray()
    centred = np.where(y < 0, 0, y - positives[chosen] / (len(rows) - missing[chosen]))
    return np.asarray(centred / np.linalg.norm(centred, axis=0))


def _correlation(gram: Array, truths: Array, folds: Array) -> float:
    """Of the truths with the ranks of their out-of-fold estimates, at each label's best ridge.

    Ranks, since the estimates themselves fit a step best under a kernel that is too narrow.
    """
    variance = gram.diagonal().mean() - gram.mean()
    if not 0 < variance < 1e30:
        return -1.0
    best = np.full(truths.shape[1], -1.0)
    for ridge in _RIDGES:
        factor, failed = lapack.dpotrf(gram / variance + ridge * np.eye(len(gram)))
        if failed:
            continue
        inverse = lapack.dpotri(factor)[0]
        inverse += np.triu(inverse, 1).T
        duals, estimates = inverse @ truths, np.empty_like(truths)
        for fold in np.unique(folds):
            fold_rows = np.flatnonzero(folds == fold)
            left_out = truths[fold_rows] - np.linalg.solve(
                inverse[np.ix_(fold_rows, fold_rows)], duals[fold_rows]
            )
            estimates[fold_rows] = left_out - left_out.mean(axis=0)
        ranks = rankdata(estimates, axis=0) - (len(gram) + 1) / 2
        lengths = np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
        best = np.maximum(best, (ranks * truths).sum(axis=0) / lengths)
    return float(best.mean())
