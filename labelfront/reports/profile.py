"""How rows' values are spread, in counts that add up and do not grow with the rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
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
FEW_VALUES = 12  # A number column with no more than these has each one counted,
_MOST_COLUMNS = 10_000  # unless the table is wider than this, where it would double the time.
_MANY = 2**32 - 1  # These bits are no number's, and mark a column that has more values.
_NEW_TERMS = 200  # of a column, the commonest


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
    weight of 1 among its terms; the sums of these weights and of their squares are kept. `values`
    counts the rows of columns with few values, by column × 2³² + the value's float32 bits.
    `new_terms` has, by column, the weights of the commonest terms that the model does not know.
    """

    numbers: Sums
    terms: Sums
    values: Sums
    new_terms: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, preprocessor: Preprocessor, block: RawBlock, *, new: bool = False) -> "Profile":
        """Only `new` rows get `new_terms`, since a training row's rare words must go with it."""
        bins, values = _number_counts(preprocessor, block)
        numbers, terms, new_terms = [bins], [_NO_TERMS], {}
        for index, part in enumerate(preprocessor.terms):
            cells = block.strings[part.column]
            if part.kind == "text":
                cells = cells.take(_sample(len(cells), _LEAST_ROWS))
            rows, features, unknown = _occurrences(part, cells)
            sizes = np.bincount(rows, minlength=len(cells))
            terms.append(_term_sums(index, rows, features, sizes))
            if new and len(unknown):
                new_terms[part.column] = _commonest(unknown, 1 / sizes[rows[features < 0]])
            if part.kind == "text":
                keys = (len(preprocessor.numbers.columns) + index) * BINS + _bins(sizes[sizes > 0])
                numbers.append(Sums.of(keys, np.ones((len(keys), 1))))
        return cls(Sums.added(numbers), Sums.added(terms), values, new_terms)

    @classmethod
    def merged(cls, parts: Iterable["Profile"]) -> "Profile":
        held, size = [cls(_NO_COUNTS, _NO_TERMS, _NO_COUNTS)], 0
        for part in parts:
            held.append(part)
            size += len(part.numbers.keys) + len(part.terms.keys) + len(part.values.keys)
            size += sum(map(len, part.new_terms.values()))
            if size > _PENDING:
                held, size = [cls._added(held)], 0
        return cls._added(held)

    @classmethod
    def _added(cls, parts: list["Profile"]) -> "Profile":
        new_terms: dict[str, Counter[str]] = {}
        for part in parts:
            for column, weights in part.new_terms.items():
                new_terms.setdefault(column, Counter()).update(weights)
        return cls(
            Sums.added([part.numbers for part in parts]),
            Sums.added([part.terms for part in parts]),
            _only_few(Sums.added([part.values for part in parts])),
            {column: dict(each.most_common(_NEW_TERMS)) for column, each in new_terms.items()},
        )

    def few_values(self, column: int) -> dict[float, float]:
        """The rows that have each value of a number column. Empty unless the values are few."""
        run = slice(*np.searchsorted(self.values.keys, [column << 32, column << 32 | _MANY]))
        numbers = self.values.keys[run].astype(np.uint32).view(np.float32)
        counts = self.values.values[run, 0].tolist()
        return {float(str(each)): count for each, count in zip(numbers, counts, strict=True)}

    def to_bytes(self) -> bytes:
        arrays = {"bins": self.numbers.keys, "bin_sums": self.numbers.values}
        arrays |= {"terms": self.terms.keys, "term_sums": self.terms.values}
        arrays |= {"values": self.values.keys, "value_sums": self.values.values}
        return pack(self.new_terms, arrays, compress=True)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Profile":
        new_terms, named = unpack(content)
        arrays = list(named.values())  # by order, since format 2 gave them no names
        if len(arrays) == 4:  # Format 2 did not count values.
            return cls(Sums(*arrays[:2]), Sums(*arrays[2:]), _NO_COUNTS)
        return cls(Sums(*arrays[:2]), Sums(*arrays[2:4]), Sums(*arrays[4:]), new_terms)


_NO_TERMS = Sums(np.zeros(0, np.int64), np.zeros((0, 2)))
_NO_COUNTS = Sums(np.zeros(0, np.int64), np.zeros((0, 1)))


def centres(preprocessor: Preprocessor) -> Array:
    return np.asarray(preprocessor.numbers.fill, np.float64)


def middles(bins: Array, centre: Array) -> Array:
    """The value that each bin stands for. Many columns are mostly 0, so its bin stands for 0."""
    steps = np.abs(bins - ZERO)
    sizes = (steps.astype(np.uint32) << 21 | np.uint32(1 << 20)).view(np.float32)
    values = centre + np.sign(bins - ZERO) * sizes.astype(np.float64)
    return np.where(bins == _bins(-centre), 0.0, values)


def _bins(distances: Array) -> Array:
    with np.errstate(over="ignore"):
        sizes = np.minimum(np.abs(distances).astype(np.float32), np.finfo(np.float32).max)
    steps = (sizes.view(np.uint32) >> 21).astype(np.int64)
    return np.where(np.isnan(distances), MISSING, ZERO + np.where(distances < 0, -steps, steps))


def _number_counts(preprocessor: Preprocessor, block: RawBlock) -> tuple[Sums, Sums]:
    """The rows by bin, and by value."""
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
        bins = Sums(keys, counts[:, None].astype(np.float64))
        few = np.flatnonzero(_has_few_bins(bins, len(columns)))
        cells = values[:, few].ravel()
        exact = _value_counts(
            len(columns), few, np.tile(few, len(rows)), cells, np.ones(len(cells))
        )
        return bins, exact
    indices = np.searchsorted(columns, block.numbers.indices)
    used = np.append(columns, -1)[indices] == block.numbers.indices
    indices, values = indices[used], block.numbers.data[used]
    zeros = block.rows - np.bincount(indices, minlength=len(columns))
    with_zeros = np.flatnonzero(zeros)
    counts = np.concatenate([np.ones(len(indices)), zeros[with_zeros]])
    indices, values = np.append(indices, with_zeros), np.append(values, np.zeros(len(with_zeros)))
    bins = Sums.of(starts[indices] + _bins(values - centre[indices]), counts[:, None])
    is_few = _has_few_bins(bins, len(columns))
    cells = (each[is_few[indices]] for each in (indices, values, counts))
    return bins, _value_counts(len(columns), np.flatnonzero(is_few), *cells)


def _has_few_bins(bins: Sums, width: int) -> Array:
    """A mask of the columns that may have few values, which spares sorting those of the others."""
    present = bins.keys[bins.keys % BINS != MISSING]
    return (np.bincount(present // BINS, minlength=width) <= FEW_VALUES) & (width <= _MOST_COLUMNS)


def _value_counts(width: int, few: Array, columns: Array, values: Array, counts: Array) -> Sums:
    """The cells are those of the `few` columns. All others are marked as having many values."""
    if width > _MOST_COLUMNS:
        return _NO_COUNTS
    known, exact = ~np.isnan(values), np.abs(values) <= 2**24  # float32 would merge larger ones
    bits = (np.where(exact, values, 0) + 0.0).astype(np.float32).view(np.uint32)
    keys = columns.astype(np.int64) << 32 | np.where(exact, bits, _MANY)
    others = np.delete(np.arange(width, dtype=np.int64), few) << 32 | _MANY
    counts = np.append(counts[known], np.zeros(len(others)))
    return _only_few(Sums.of(np.append(keys[known], others), counts[:, None]))


def _only_few(values: Sums) -> Sums:
    """A column with too many values keeps only its mark, so the order of merges does not matter."""
    columns, is_mark = values.keys >> 32, values.keys & _MANY == _MANY
    many = np.bincount(columns, np.where(is_mark, FEW_VALUES + 1, 1))[columns] > FEW_VALUES
    return Sums.of(np.where(many, values.keys | _MANY, values.keys), values.values * ~many[:, None])


def _sample(rows: int, most: int) -> Array:
    """Rows at random, since every eighth may have something in common."""
    return np.sort(np.random.default_rng(rows).permutation(rows)[:most])


def _occurrences(part: TermMap, cells: Any) -> tuple[Array, Array, Any]:
    """The row and the feature, or -1, of each category and of each text's different words.

    Those that have no feature are also spelled out, in an Arrow array.
    """
    if part.kind == "category":
        rows = np.flatnonzero(np.asarray(cells.is_valid()))
        features = part.categories(cells)[rows]
        return rows, features, cells.take(rows[features < 0])
    counts = count_terms("text", cells)
    is_word = counts.terms.firsts == 0
    kept = is_word[counts.indices]
    words = counts.indices[kept]
    features = part.features_of(counts)[words]
    unknown = counts.terms.words.take((np.cumsum(is_word) - 1)[words[features < 0]])
    return counts.rows[kept], features, unknown


def _commonest(terms: Any, weights: Array) -> dict[str, float]:
    coded = terms.dictionary_encode()
    sums = np.bincount(coded.indices.to_numpy(), weights)
    most = np.argsort(-sums, kind="stable")[:_NEW_TERMS]
    return dict(zip(coded.dictionary.take(most).to_pylist(), sums[most].tolist(), strict=True))


def _term_sums(index: int, rows: Array, features: Array, sizes: Array) -> Sums:
    weights, filled = 1 / sizes[rows], np.count_nonzero(sizes)
    keys = np.append(features.astype(np.int64) + FIRST_TERM, [FILLED, EMPTY])
    values = np.append(weights, [filled, len(sizes) - filled])
    return Sums.of(keys + (index << 32), np.column_stack([values, values**2]))
