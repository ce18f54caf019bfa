"""A barely regularised squared hinge, solved by Newton's method where the features are few.

A few epochs of coordinate descent never find a signal that lies in the small difference between
correlated features, nor the exact boundary between classes that do not overlap. This does.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from labelfront.learners.guided.batches import Batches
from labelfront_runtime.arrays import Array

COST = 100.0
MAX_FEATURES = 128
ROWS_PER_FEATURE = 10
_STEPS = 12
_SETTLED = 0.005  # the share of the rows inside the margin that may still be crossing it
_CHUNK_ROWS = 4096


def affordable(rows: int, features: int) -> bool:
    """Whether the solve is cheap, and the rows are enough to do without regularisation."""
    return features <= min(MAX_FEATURES, rows / ROWS_PER_FEATURE)


def dense_rows(batches: Batches) -> Iterator[tuple[Array, Array]]:
    """Chunks of rows, each row followed by 1, with their indices among all training rows."""
    for indptr, columns, values, rows in batches:
        for start in range(0, len(rows), _CHUNK_ROWS):
            ends = indptr[start : start + _CHUNK_ROWS + 1].astype(np.int64)
            cells = slice(ends[0], ends[-1])
            parts = values[cells], columns[cells].view(np.int32), (ends - ends[0]).astype(np.int32)
            chunk = sparse.csr_array(parts, (len(ends) - 1, batches.features + 1), float).toarray()
            chunk[:, -1] = 1
            yield chunk, rows[start : start + _CHUNK_ROWS]


def solve(
    batches: Batches, y: Array, folds: Array, trains: Array, row_weights: Array | None
) -> Array:
    """The (models, features + 1) weights of models that learn from the folds in `trains`' rows.

    A step is ridge regression on the rows inside the margin. Its normal equations are kept from
    step to step, and only the rows that have crossed the margin are added or taken away.
    """
    models, size = len(trains), batches.features + 1
    weights, targets = np.zeros((models, size)), np.zeros((models, size))
    grams = np.tile(np.eye(size) / (2 * COST), (models, 1, 1))
    inside = np.zeros((models, len(y)), bool)
    for _ in range(_STEPS):
        crossed = 0
        for chunk, rows in dense_rows(batches):
            sign = 2.0 * y[rows] - 1
            now = (weights @ chunk.T * sign < 1) & trains[:, folds[rows]]
            change = now.astype(np.int8) - inside[:, rows]
            inside[:, rows] = now
            crossed += int(np.count_nonzero(change))
            if row_weights is not None:
                roots = np.sqrt(row_weights[rows], dtype=np.float64)
                chunk, sign = chunk * roots[:, None], sign * roots
            targets += (change * sign) @ chunk
            for gram, fold_change in zip(grams, change, strict=True):
                entered, left = chunk[fold_change > 0], chunk[fold_change < 0]
                gram += entered.T @ entered - left.T @ left
        weights[:] = np.linalg.solve(grams, targets[..., None])[..., 0]
        if crossed <= _SETTLED * np.count_nonzero(inside):
            break
    return weights
