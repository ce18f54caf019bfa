"""Which number columns also get a 0/1 feature for each level: dates, and numbers that are codes."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse, special

from labelfront.views.moments import Moments
from labelfront.views.scaling import thin_columns
from labelfront.views.vocabulary import MAX_CANDIDATES, MAX_TERMS, least_rows
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.levels import CALENDAR, LevelMap, level_of
from labelfront_runtime.views.numbers import select

FALSE_ALARMS = 1e-3  # the chance that some quantity is taken for a code too
_MOST_COLUMNS = 512  # More columns of whole numbers than this are pixels or counts, not codes.
STEPS = 15  # that follow a smooth curve closely enough
_MOST_LABELS = 64  # the commonest are asked
# Codes must explain this share of a label's entropy, beyond what a trend explains.
LEAST_GAIN = 0.01
_VARIANCES = np.array([[0.1], [1.0], [10.0]])  # that the values' log odds may have, roughly


def fit_levels(
    schema: Schema, moments: Moments, sample: RawBlock, labelled: Array, numbers: Iterable[Matrix]
) -> Iterator[tuple[LevelMap, Array]]:
    """Each map, and its levels' shares of the rows. Only the `labelled` rows' labels count.

    `numbers` are those of all blocks, and are read only if some column is a code.
    """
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
    columns = whole_columns(schema, moments)
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return
    labels = sample.labels[labelled]
    counts = np.bincount(labels.indices[labels.data > 0], minlength=labels.shape[1])
    truth = labels[:, np.argsort(-counts, kind="stable")[:_MOST_LABELS]].toarray()
    chance = FALSE_ALARMS / (len(columns) * truth.shape[1])
    classes = sparse.csr_array(np.hstack([truth == 0, truth == 1]), dtype=float)
    codes = []
    for column, values in zip(columns, dense(select(sample.numbers, columns)).T, strict=True):
        levels = np.unique(values[~np.isnan(values)])
        is_whole = (levels == np.floor(levels)).all()
        if is_whole and _is_code(values[labelled], levels, classes, chance):
            codes.append(column)
    if codes:
        yield from _code_maps(np.array(codes), numbers)


def whole_columns(schema: Schema, moments: Moments) -> Array:
    """The number columns that may be codes, as far as their extremes tell."""
    dates = [schema.number_index(name) for name in schema.names("date")]
    whole = (moments.low == np.floor(moments.low)) & (moments.high == np.floor(moments.high))
    possible = whole & (moments.high / 2 - moments.low / 2 >= 1) & ~thin_columns(moments)
    return np.setdiff1d(moments.columns[possible], np.array(dates, np.int64))


def _code_maps(columns: Array, numbers: Iterable[Matrix]) -> Iterator[tuple[LevelMap, Array]]:
    """The commonest values of all rows, since a sample lacks most of many values."""
    counted = [(np.zeros(0), np.zeros(0)) for _ in columns]
    rows = 0
    for block in numbers:
        rows += block.shape[0]
        for index, values in enumerate(dense(select(block, columns)).T):
            counted[index] = _counted(*counted[index], values[~np.isnan(values)])
    for column, (levels, counts) in zip(columns.tolist(), counted, strict=True):
        kept = _commonest(counts, MAX_TERMS)
        kept = kept[counts[kept] >= least_rows(rows)]
        yield LevelMap(column, "value", levels[kept]), counts[kept] / rows


def _counted(levels: Array, counts: Array, values: Array) -> tuple[Array, Array]:
    """The ascending levels and their counts, with more values added."""
    levels, inverse = np.unique(np.append(levels, values), return_inverse=True)
    counts = np.bincount(inverse, np.append(counts, np.ones(len(values))))
    kept = _commonest(counts, MAX_CANDIDATES)
    return levels[kept], counts[kept]


def _commonest(counts: Array, most: int) -> Array:
    if len(counts) <= most:
        return np.arange(len(counts))
    return np.sort(np.argsort(-counts, kind="stable")[:most])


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
        entropy = sizes.sum() * (special.entr(rate) + special.entr(1 - rate))
        needed = max(-np.log(chance), LEAST_GAIN * entropy)
        if gain_over_rate(sizes, positives) > needed:
            from scipy.optimize import isotonic_regression  # slow to import

            trends = [isotonic_regression(rates, weights=sizes, increasing=up).x for up in (1, 0)]
            if len(sizes) > 2 * STEPS:
                trends.append(_steps(rates, sizes))
            gains = (_gains(sizes, positives, trend).sum(axis=1).max() for trend in trends)
            if all(gain > needed for gain in gains):
                return True
    return False


def gain_over_rate(sizes: Array, positives: Array) -> float:
    """The log loss that the values' rates save over the label's overall rate."""
    # Most values share their two counts with many others.
    _, first, copies = np.unique(sizes * (sizes + 1) / 2 + positives, True, return_counts=True)
    rate = positives.sum() / max(sizes.sum(), 1)
    return float((_gains(sizes[first], positives[first], rate) @ copies).max())


def _steps(rates: Array, sizes: Array) -> Array:
    """Each value's rate, pooled with those of its neighbours."""
    step = np.arange(len(sizes)) * STEPS // len(sizes)
    return np.asarray((np.bincount(step, rates * sizes) / np.bincount(step, sizes))[step])


def _gains(sizes: Array, positives: Array, expected: Array) -> Array:
    """The log loss saved by predicting each row from the earlier rows of its value, and not by the
    `expected` rate alone. There is a row for each of `_VARIANCES`, and a column for each value.

    It is the log of a beta-binomial's likelihood over a binomial's. So a value that occurs once
    gains nothing, and by chance the sum exceeds g at most once in exp(g) times.
    """
    rate = np.clip(expected, 1e-4, 1 - 1e-4)
    alpha, beta = 1 / (_VARIANCES * (1 - rate)), 1 / (_VARIANCES * rate)
    negatives = sizes - positives
    learned = special.betaln(alpha + positives, beta + negatives) - special.betaln(alpha, beta)
    return np.asarray(learned - positives * np.log(rate) - negatives * np.log1p(-rate))
