"""Dual coordinate descent on forty linear models at once, one in each lane.

A lane minimises ½ Σⱼ wⱼ²/sⱼ + ½ b² + Σᵢ Cᵢ (1 − yᵢ(w·xᵢ + b))², where the squared hinge counts only
positive residuals, and ridge all (Hsieh et al. 2008, "A dual coordinate descent method for
large-scale linear SVM").
"""

from typing import NamedTuple

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.guided.batches import Batch, Selection, cells_of
from labelfront.learners.lanes import (
    LANES,
    load,
    load_few,
    maximum,
    prefetch,
    splat,
    splat_few,
    store,
)
from labelfront_runtime.arrays import Array

_AHEAD = 3  # rows on their way from memory: the CPU cannot guess a shuffled order
_LINE = 16  # values in a cache line


class Problems(NamedTuple):
    """Forty problems and how far each is solved. All float32, with the lanes last."""

    table: Array  # (features + 1, 2, LANES): w and s of each feature, and then of the bias
    alpha: Array  # (rows, LANES): the dual variables
    floor: Array  # (LANES,): the least α, which is 0 for the hinge and −∞ for ridge
    softness: Array  # (2, LANES): 1 / 2C, for negatives and positives
    trains: Array  # (folds + 1, LANES): 1 where the lane learns from the fold's rows, else 0
    row_weights: Array  # (rows,): a factor of each row's C


@compiled()
def descend(problems: Problems, batch: Batch, order: Array, y: Array, folds: Array) -> None:
    """One exact step on each row of the batch, in the given order."""
    table, alpha = problems.table, problems.alpha
    indptr, columns, values, rows = batch
    bias = 2 * (len(table) - 1)
    for turn in range(len(order)):
        soon = order[min(turn + _AHEAD, len(order) - 1)]
        for line in range(0, LANES, _LINE):
            prefetch(alpha, rows[soon] * LANES + line)
            prefetch(columns, np.int64(indptr[soon]) + line)
            prefetch(values, np.int64(indptr[soon]) + line)

        i = order[turn]
        row = rows[i]
        score, norm = load(table, bias), load(table, bias + 1)
        for k in range(indptr[i], indptr[i + 1]):
            at, x = 2 * np.int64(columns[k]), values[k]
            score = score + splat(x) * load(table, at)
            norm = norm + splat(x * x) * load(table, at + 1)

        sign, softness = splat(2 * y[row] - 1), load(problems.softness, y[row])
        softness = softness / splat(problems.row_weights[row])
        before = load(alpha, row)
        gradient = sign * score - splat(1) + softness * before
        after = maximum(before - gradient / (norm + softness), load(problems.floor, 0))
        fold = folds[row] if folds[row] >= 0 else len(problems.trains) - 1
        step = (after - before) * load(problems.trains, fold)
        store(alpha, row, before + step)

        step = step * sign
        store(table, bias, load(table, bias) + step * load(table, bias + 1))
        for k in range(indptr[i], indptr[i + 1]):
            at = 2 * np.int64(columns[k])
            store(table, at, load(table, at) + splat(values[k]) * step * load(table, at + 1))


@compiled()
def score_rows(
    models: Array,
    indptr: Array,
    columns: Array,
    values: Array,
    selection: Selection,
    folds: Array,
    out: Array,
) -> None:
    """Fill each row of `out` with its fold's scores of a CSR row, unless its fold is -1.

    `models` is (folds, features + 2, FEW_LANES), with the bias and then zeros last.
    """
    for row, fold in enumerate(folds):
        if fold < 0:
            continue
        weights = models[fold]
        # An index of -1 becomes the last, where the zeros are.
        last = np.uint32(len(weights) - 1)
        score = load_few(weights, last - 1)
        for k in range(*cells_of(indptr, columns, row, selection)):
            at = min(np.uint32(selection.indices[np.uint32(columns[k])]), last)
            score = score + splat_few(values[k]) * load_few(weights, at)
        store(out, row, score)
