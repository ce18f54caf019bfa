"""How each column is scaled, and whether the result is dense: decided from the values alone."""

from dataclasses import dataclass

import numpy as np

from labelfront.views.moments import Moments
from labelfront_runtime.arrays import Array

SPARSE_DENSITY = 0.25  # a column, or a matrix, with fewer non-zero cells than this is sparse
SPARSE_COLUMNS = 20  # It takes at least this many columns to make a sparse matrix or a bag.
UNIT_TOLERANCE = 10  # a column this many times larger or smaller than its bag has another unit
MEASURED_SHARE = 0.1  # beside a bag, the most variance of one measured column, over the bag's
_LEAST_SPREAD = 1e-300


@dataclass(frozen=True)
class Strings:
    """What levels, categories and text add to the matrix, before scaling."""

    features: int
    cells_per_row: float
    category_variance: float
    text_variance: float


@dataclass(frozen=True)
class Scaling:
    sparse: bool
    kept: Array  # bool per column of the moments
    offset: Array
    factor: Array
    category_factor: float = 1.0
    text_factor: float = 1.0


def unscaled(moments: Moments, strings: Strings) -> Scaling:
    width = len(moments.columns)
    is_sparse = _is_sparse(moments.density, strings)
    return Scaling(is_sparse, np.ones(width, dtype=bool), np.zeros(width), np.ones(width))


def scaled(moments: Moments, strings: Strings) -> Scaling:
    """Measured columns standardised, all else in its own proportions, and unit total variance."""
    kept = moments.spread > _LEAST_SPREAD
    bag, factor = _bag(moments, kept)
    measured = kept & ~bag & ~moments.binary
    factor[measured] = 1 / moments.spread[measured]
    variance = (moments.spread * factor) ** 2 * kept
    bag_variance = variance[bag].sum() + strings.text_variance
    table_variance = variance[~bag].sum() + strings.category_variance
    table_weight = 1.0
    if bag_variance > 0 and table_variance > 0:
        # At full strength, a few measured columns would drown thousands of words.
        room = max(bag_variance, 1.0)
        table_weight = min(1.0, MEASURED_SHARE * room, room / table_variance)
    total = bag_variance + table_weight * table_variance
    bag_factor = float(total**-0.5) if total > 0 else 1.0
    table_factor = bag_factor * float(table_weight**0.5)
    factor *= np.where(bag, bag_factor, table_factor)

    full = measured & (moments.density > 0.5)
    is_sparse = _is_sparse(np.where(full, 1.0, moments.density)[kept], strings)
    offset = np.where(full if is_sparse else measured, moments.mean, 0.0)
    return Scaling(is_sparse, kept, offset, factor, table_factor, bag_factor)


def thin_columns(moments: Moments) -> Array:
    """The mostly empty columns, where they are enough to make a bag of words or counts."""
    varying = moments.spread > _LEAST_SPREAD
    thin = varying & (moments.density < SPARSE_DENSITY)
    return np.asarray(thin & (thin.sum() >= max(SPARSE_COLUMNS, varying.sum() / 2)))


def _is_sparse(density: Array, strings: Strings) -> bool:
    features = len(density) + strings.features
    cells = density.sum() + strings.cells_per_row
    return bool(features >= SPARSE_COLUMNS and cells < SPARSE_DENSITY * features)


def _bag(moments: Moments, kept: Array) -> tuple[Array, Array]:
    """The columns that are words, counts or TF-IDF, and the factors that give them one unit."""
    factor = np.ones(len(kept))
    thin = thin_columns(moments)
    if not thin.any():
        return thin, factor
    valued = thin & ~moments.binary
    unit = float(np.median(moments.size[valued])) if valued.any() else 1.0
    foreign = np.abs(np.log(moments.size) - np.log(unit)) > np.log(UNIT_TOLERANCE)
    signed = (moments.low < 0) & (moments.low[thin] >= 0).all()
    unlike = (moments.density > 0.95) | foreign | signed | (not valued.any())
    bag = kept & (moments.binary | ~((moments.density > 0.5) & unlike))
    if valued.any() and foreign[valued].mean() > 0.1:  # no common unit at all
        foreign[:], unit = True, 1.0
    target = unit if 0.01 <= unit <= 10 else 1.0
    resized = bag & ~moments.binary
    factor[resized] = target / np.where(foreign, moments.size, unit)[resized]
    return bag, factor
