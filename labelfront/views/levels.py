"""Which number columns also get a 0/1 feature for each level: dates, and numbers that are codes."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from labelfront.views.moments import Moments
from labelfront.views.scaling import thin_columns
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.levels import CALENDAR, LevelMap, level_of
from labelfront_runtime.views.numbers import select

FALSE_ALARMS = 1e-3  # the chance that some quantity is taken for a code too
ROWS_PER_CODE = 2
_MOST_COLUMNS = 512  # of whole numbers: more are pixels or counts
_STEPS = 15  # that follow a smooth curve closely enough
_MOST_LABELS = 64  # the commonest are asked
_LEAST_GAIN = 0.04  # of a label's entropy, that the codes must explain and no trend does


def fit_levels(
    schema: Schema, moments: Moments, sample: RawBlock, labelled: Array
) -> Iterator[tuple[LevelMap, Array]]:
    """Each map, and its levels' shares of the rows. Only the `labelled` rows' labels count."""
    dates = [schema.number_index(name) for name in schema.names("date")]
    for column in np.intersect1d(np.array(dates, np.int64), moments.columns):
        seconds = dense(select(sample.numbers, column[None]))[:, 0]
        for part in CALENDAR:
            levels, counts = np.unique(
                level_of(part, seconds[~np.isnan(seconds)]), return_counts=True
            )
            if len(levels) > 1:
                yield LevelMap(int(column), part, levels), counts / sample.rows

    if sample.labels is None or not len(labelled):
        return
    whole = (moments.low == np.floor(moments.low)) & (moments.high == np.floor(moments.high))
    possible = whole & (moments.high / 2 - moments.low / 2 >= 1) & ~thin_columns(moments)
    columns = np.setdiff1d(moments.columns[possible], np.array(dates, np.int64))
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return
    labels = sample.labels[labelled]
    counts = np.bincount(labels.indices[labels.data > 0], minlength=labels.shape[1])
    truth = labels[:, np.argsort(-counts, kind="stable")[:_MOST_LABELS]].toarray()
    chance = FALSE_ALARMS / (len(columns) * truth.shape[1])
    classes = sparse.csr_array(np.hstack([truth == 0, truth == 1]), dtype=float)
    for column, values in zip(columns, dense(select(sample.numbers, columns)).T, strict=True):
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        repeats = 3 <= len(levels) <= counts.sum() / ROWS_PER_CODE
        may_be = repeats and (levels == np.floor(levels)).all()
        if may_be and _is_code(values[labelled], levels, classes, chance):
            yield LevelMap(int(column), "value", levels), counts / sample.rows


def _is_code(values: Array, levels: Array, classes: Matrix, chance: float) -> bool:
    """Whether some label's rate by value is neither level, nor a trend, nor a smooth curve."""
    rows = np.flatnonzero(~np.isnan(values))
    cells = np.ones(len(rows)), (np.searchsorted(levels, values[rows]), rows)
    table = (sparse.csr_array(cells, (len(levels), len(values))) @ classes).toarray()
    for negatives, positives in zip(*np.split(table.T, 2), strict=True):
        seen = negatives + positives > 0
        sizes, positives = (negatives + positives)[seen], positives[seen]
        if len(sizes) < 3 or not 0 < positives.sum() < sizes.sum():
            continue
        rates, rate = positives / sizes, positives.sum() / sizes.sum()
        if _unexplained(rates, np.full(len(sizes), rate), sizes, chance):
            from scipy.optimize import isotonic_regression  # slow to import

            trends = [isotonic_regression(rates, weights=sizes, increasing=up).x for up in (1, 0)]
            if len(sizes) > 2 * _STEPS:
                trends.append(_steps(rates, sizes))
            if all(_unexplained(rates, trend, sizes, chance) for trend in trends):
                return True
    return False


def _steps(rates: Array, sizes: Array) -> Array:
    """Each value's rate, pooled with those of its neighbours."""
    step = np.arange(len(sizes)) * _STEPS // len(sizes)
    return np.asarray((np.bincount(step, rates * sizes) / np.bincount(step, sizes))[step])


def _unexplained(rates: Array, expected: Array, sizes: Array, chance: float) -> bool:
    """A G-test of the rates against those expected, whose gap must also be worth learning."""
    gaps = special.rel_entr(rates, expected) + special.rel_entr(1 - rates, 1 - expected)
    rate = sizes @ rates / sizes.sum()
    entropy = sizes.sum() * (special.entr(rate) + special.entr(1 - rate))
    # With two to five rows a value, G runs up to a third above its degrees of freedom.
    freedom = len(sizes) - 1 + np.count_nonzero(sizes < 10) / 3
    statistic = 2 * sizes @ gaps
    worthwhile = statistic - freedom > 2 * _LEAST_GAIN * entropy
    return bool(worthwhile and special.chdtrc(freedom, statistic) < chance)
