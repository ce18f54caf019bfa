"""How rows' values are spread, in counts that add up and do not grow with the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.views.counts import count_terms
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.terms import TermMap

# A number's bin is the sign, the exponent and two more bits of its distance from the column's
# centre. So bins need no look at the training rows, and are finest where most values are.
BINS = 2048
MISSING = BINS - 1
ZERO = BINS // 2
# A column of terms has these entries before its terms'.
FILLED, EMPTY, UNSEEN, FIRST_TERM = range(4)
# What is counted of a block, at most: these rows' texts, and these cells or rows of dense numbers.
_LEAST_ROWS, _NUMBER_CELLS = 512, 2**19
_PENDING = 2**21


@dataclass(frozen=True)
class Sums:
    """A row of `values` for each of the ascending `keys`."""

    keys: Array
    values: Array

    @classmethod
    def of(cls, keys: Array, values: Array) -> "Sums":
        distinct, inverse = np.unique(keys, return_inverse=True)
        totals = [np.bincount(inverse, column, len(distinct)) for column in values.T]
        return cls(distinct.astype(np.int64), np.column_stack(totals))

    @classmethod
    def added(cls, parts: list["Sums"]) -> "Sums":
        keys, values = zip(*((part.keys, part.values) for part in parts), strict=True)
        return cls.of(np.concatenate(keys), np.concatenate(values))


@dataclass(frozen=True)
class Profile:
    """`numbers` counts the rows by column × `BINS` + bin, where the columns are the model's number
    columns and then its texts' lengths. In `terms`, by column × 2³² + entry, each row shares a
    weight of 1 among its terms; the sums of these weights and of their squares are kept.
    """

    numbers: Sums
    terms: Sums

    @classmethod
    def of(cls, preprocessor: Preprocessor, block: RawBlock) -> "Profile":
        numbers, terms = [_number_counts(preprocessor, block)], [_NO_TERMS]
        for index, part in enumerate(preprocessor.terms):
            cells = block.strings[part.column]
            if part.kind == "text":
                cells = cells.take(_sample(len(cells), _LEAST_ROWS))
            rows, features = _occurrences(part, cells)
            sizes = np.bincount(rows, minlength=len(cells))
            terms.append(_term_sums(index, rows, features, sizes))
            if part.kind == "text":
                keys = (len(preprocessor.numbers.columns) + index) * BINS + _bins(sizes[sizes > 0])
                numbers.append(Sums.of(keys, np.ones((len(keys), 1))))
        return cls(Sums.added(numbers), Sums.added(terms))

    @classmethod
    def merged(cls, parts: Iterable["Profile"]) -> "Profile":
        held, size = [cls(Sums(_NO_TERMS.keys, np.zeros((0, 1))), _NO_TERMS)], 0
        for part in parts:
            held.append(part)
            size += len(part.numbers.keys) + len(part.terms.keys)
            if size > _PENDING:
                held, size = [cls._added(held)], 0
        return cls._added(held)

    @classmethod
    def _added(cls, parts: list["Profile"]) -> "Profile":
        return cls(Sums.added([p.numbers for p in parts]), Sums.added([p.terms for p in parts]))

    def to_bytes(self) -> bytes:
        arrays = {"bins": self.numbers.keys, "bin_sums": self.numbers.values}
        arrays |= {"terms": self.terms.keys, "term_sums": self.terms.values}
        return pack(None, arrays, compress=True)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Profile":
        arrays = list(unpack(content)[1].values())  # by order, since format 2 gave them no names
        return cls(Sums(*arrays[:2]), Sums(*arrays[2:]))


_NO_TERMS = Sums(np.zeros(0, np.int64), np.zeros((0, 2)))


def centres(preprocessor: Preprocessor) -> Array:
    return np.asarray(preprocessor.numbers.fill, np.float64)


def middles(bins: Array) -> Array:
    """The distance from the centre that each bin stands for."""
    steps = np.abs(bins - ZERO)
    sizes = (steps.astype(np.uint32) << 21 | np.uint32(1 << 20)).view(np.float32)
    return np.asarray(np.sign(bins - ZERO) * sizes.astype(np.float64))


def _bins(distances: Array) -> Array:
    with np.errstate(over="ignore"):
        sizes = np.minimum(np.abs(distances).astype(np.float32), np.finfo(np.float32).max)
    steps = (sizes.view(np.uint32) >> 21).astype(np.int64)
    return np.where(np.isnan(distances), MISSING, ZERO + np.where(distances < 0, -steps, steps))


def _number_counts(preprocessor: Preprocessor, block: RawBlock) -> Sums:
    schema, columns, centre = (
        preprocessor.schema,
        preprocessor.numbers.columns,
        centres(preprocessor),
    )
    if block.numbers.shape[1] != schema.number_count:  # read without the job's split column
        columns = columns - (columns > schema.number_names.index(str(preprocessor.split_column)))
    starts = np.arange(len(columns)) * BINS
    if not sparse.issparse(block.numbers):
        rows = _sample(block.rows, max(_LEAST_ROWS, _NUMBER_CELLS // max(len(columns), 1)))
        values = block.numbers[rows][:, columns]
        keys, counts = np.unique(starts + _bins(values - centre), return_counts=True)
        return Sums(keys, counts[:, None].astype(np.float64))
    indices = np.searchsorted(columns, block.numbers.indices)
    used = np.append(columns, -1)[indices] == block.numbers.indices
    indices, values = indices[used], block.numbers.data[used]
    zeros = block.rows - np.bincount(indices, minlength=len(columns))
    keys = np.concatenate(
        [starts[indices] + _bins(values - centre[indices]), starts + _bins(-centre)]
    )
    counts = np.concatenate([np.ones(len(indices)), zeros])
    return Sums.of(keys[counts > 0], counts[counts > 0, None])


def _sample(rows: int, most: int) -> Array:
    """Rows at random, since every eighth may have something in common."""
    return np.sort(np.random.default_rng(rows).permutation(rows)[:most])


def _occurrences(part: TermMap, cells: Any) -> tuple[Array, Array]:
    """The row and the feature, or -1, of each category and of each text's different words."""
    if part.kind == "category":
        rows = np.flatnonzero(np.asarray(cells.is_valid()))
        return rows, part.categories(cells)[rows]
    counts = count_terms("text", cells)
    is_word = (counts.terms.firsts == 0)[counts.indices]
    return counts.rows[is_word], part.features_of(counts)[counts.indices[is_word]]


def _term_sums(index: int, rows: Array, features: Array, sizes: Array) -> Sums:
    weights, filled = 1 / sizes[rows], np.count_nonzero(sizes)
    keys = np.append(features.astype(np.int64) + FIRST_TERM, [FILLED, EMPTY])
    values = np.append(weights, [filled, len(sizes) - filled])
    return Sums.of(keys + (index << 32), np.column_stack([values, values**2]))
