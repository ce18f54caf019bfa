"""How many rows of equal weight some weighted rows are worth."""

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted

_FEW_ROWS, _FEW_SHARE = 100, 0.1  # A job warns where the effective rows are fewer than both.


def typical_weight(weights: Array) -> float:
    """The unit in which the weights add up to Kish's effective number of rows.

    Whatever judges chance counts in it, so that a heavy row does not pass for many witnesses.
    """
    weights = weights.astype(np.float64)
    return float(np.square(weights).sum() / weights.sum()) if weights.any() else 1.0


def weight_notices(weights: Array) -> list[Notice]:
    rows, notices = int(np.count_nonzero(weights)), []
    if rows < len(weights):
        left_out = counted(len(weights) - rows, "row")
        message = f"Training and validation leave out {left_out} of weight 0."
        notices.append(Notice(code="zero_weights", message=message))
    effective = float(weights.sum()) / typical_weight(weights)
    if effective < min(_FEW_ROWS, _FEW_SHARE * rows):
        message = (
            f"A few rows have nearly all the weight, so these {rows:,} rows teach only as much as "
            f"{counted(round(effective), 'row')} of equal weight. Cap the highest weights."
        )
        notices.append(Notice(code="uneven_weights", message=message))
    return notices


def or_ones(weights: Array | None, rows: int) -> Array:
    """A float32 copy. Kernels are compiled for that one type, with or without weights."""
    return np.ones(rows, np.float32) if weights is None else weights.astype(np.float32)
