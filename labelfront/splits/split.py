"""The folds and the hold-out that all labels of a job share."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labelfront.dataset.stored import StoredDataset
from labelfront.dataset.weights import training_weights
from labelfront.splits.folds import Folds
from labelfront.splits.groups import groups_of
from labelfront.splits.related import related_rows, repeating_keys, with_copies
from labelfront.splits.spec import SplitSpec
from labelfront.splits.stratify import Stratifier
from labelfront.splits.weights import weight_notices
from labelfront_runtime.arrays import Array, freeze
from labelfront_runtime.errors import InputError, LimitError, Notice
from labelfront_runtime.keys import MISSING_KEY
from labelfront_runtime.messages import counted, shown

FOLDS = 5
MAX_FOLDS = 20
# People pass models on, so a model keeps nothing about a key's value that has fewer rows.
LEAST_KEY_ROWS = 5
GROUPS = "labelfront groups"  # the id column for an estimator's `groups`, which new rows lack
WARM_UP = 1 / 3  # the earliest share of a time split, which is only ever trained on


def _empty() -> Array:
    return np.empty(0, np.int8)


@dataclass(frozen=True)
class Split:
    """The job's folds and hold-out. All labels share them.

    Every field is an array, and is stored under its name.
    """

    # int8 per row: the fold that validates it, from 0. A row of fold -1 is only ever trained on.
    folds: Array
    # bool (folds, folds + 1): may the model validated on fold f train on the rows of fold g?
    # The last column stands for fold -1, so `trains[f, folds]` is a mask over the rows.
    trains: Array
    # bool per row: held out, for the learners that validate once.
    holdout: Array
    # int8 per row: a held-out row's fold within the hold-out. Where it is empty, `folds` serve.
    parts: Array = field(default_factory=_empty)
    # int32 per row: the group that it stays with, from 0. Empty where no rows are related.
    groups: Array = field(default_factory=_empty)
    # The mean positives of the dataset's labels in each fold, -1 last. Empty for an only label.
    positives: Array = field(default_factory=_empty)
    # The keys that labels may learn offsets from, as indices among the schema's ids.
    key_columns: Array = field(default_factory=_empty)
    # uint64 (keys, rows): each one's `key_hashes`.
    keys: Array = field(default_factory=_empty)
    # float32 per row: its `training_weights`. Empty where all rows count alike.
    weights: Array = field(default_factory=_empty)

    def weights_of(self, rows: Array | slice = slice(None)) -> Array | None:
        """The weights of these rows, or None where all rows count alike."""
        return self.weights[rows] if len(self.weights) else None

    @property
    def forward(self) -> bool:
        """Whether folds are periods of time."""
        return not self.trains[0, :-1].any()

    @property
    def cv_folds(self) -> Folds:
        """All rows, for cross-fitting scores from the folds. `take` those that have a score."""
        groups = self.groups if len(self.groups) else None
        return Folds(self.folds, len(self.trains), self.forward, groups, self.weights_of())

    @property
    def heldout_folds(self) -> Folds:
        """All rows, for cross-fitting within the hold-out. `take` those that are held out."""
        if not len(self.parts):
            return self.cv_folds
        return replace(self.cv_folds, ids=self.parts, count=FOLDS)


def make_split(
    dataset: StoredDataset, labels: Any, spec: SplitSpec | None, holdout: float, seed: int
) -> tuple[Split, list[Notice]]:
    """The split that `spec` asks for, and what the job says of it. `labels` are the dataset's."""
    rows, spec = labels.shape[0], spec or SplitSpec()
    if rows < 2:
        raise InputError("too_few_rows", f"Training needs at least 2 rows; the data has {rows}.")
    notices: list[Notice] = []
    keys, weights = repeating_keys(dataset), training_weights(dataset)
    if spec.column is None:
        groups, notices = related_rows(dataset, keys)
        groups = groups if groups.any() else np.arange(rows)
        if weights is not None:  # What a row of weight 0 holds must not move the others' folds.
            groups = groups_of(groups, weights == 0)
        split = by_group(
            labels, groups, holdout, seed, large_groups=3 * (groups.max() + 1) < 2 * rows
        )
    elif spec.group is not None:
        key = dataset.key(spec.group)
        groups, notices = with_copies(dataset, groups_of(key, _missing(key)))
        split = by_group(labels, groups, holdout, seed)
    elif spec.time is not None:
        split = _by_rank(by_time, _ranks_of(spec, dataset.key(spec.time)), weights, holdout)
    else:
        split = _by_rank(by_fold, _ranks_of(spec, dataset.key(spec.column)), weights, holdout)
        if split.holdout.any():
            parts = _holdout_folds(labels, related_rows(dataset, keys)[0], split.holdout, seed)
            split = replace(split, parts=parts)
    if weights is not None:
        split, notices = replace(split, weights=weights), notices + weight_notices(weights)
    if labels.shape[1] > 1:
        cells = split.folds % np.int8(len(split.trains) + 1)
        by_row = (labels > 0).sum(axis=1) * (1 if weights is None else weights)
        positives = np.bincount(cells, by_row, len(split.trains) + 1)
        split = replace(split, positives=positives / labels.shape[1])
    split = _with_keys(split, keys, dataset.info.reading.names("id"), spec)
    return Split(**{name: freeze(array) for name, array in vars(split).items()}), notices


def _by_rank(
    split_by: Callable[[Array, float], Split], ranks: Array, weights: Array | None, holdout: float
) -> Split:
    """Rows of weight 0 have no say, or they could fill a whole period or fold."""
    if weights is None or weights.all():
        return split_by(ranks, holdout)
    counts = weights > 0
    if not np.ptp(ranks[counts]):
        message = "The split column has only one value among the rows whose weight is not 0."
        raise InputError("bad_split", message)
    split = split_by(_ranks(ranks[counts]), holdout)

    def of_all_rows(values: Array, others: int) -> Array:
        every = np.full(len(ranks), others, values.dtype)
        every[counts] = values
        return every

    return replace(
        split,
        folds=of_all_rows(split.folds, split.folds.min()),
        holdout=of_all_rows(split.holdout, False),
        parts=of_all_rows(split.parts, -1) if len(split.parts) else split.parts,
    )


def _with_keys(split: Split, keys: Mapping[str, Array], ids: list[str], spec: SplitSpec) -> Split:
    """Only ids get offsets, since a key of another kind is a feature already.

    A hold-out has too few of a key's rows, and its figures would be those of the lucky values.
    """
    names = [
        name
        for name, hashes in keys.items()
        if name in ids
        and name not in (spec.time, spec.fold, GROUPS)
        and np.unique(hashes[hashes != MISSING_KEY], return_counts=True)[1].max() >= LEAST_KEY_ROWS
    ]
    if not names or split.holdout.any():
        return split
    columns = np.array([ids.index(name) for name in names])
    return replace(split, key_columns=columns, keys=np.array([keys[name] for name in names]))


def _missing(key: Array) -> Array:
    """`key` has numbers with NaN, or strings with None."""
    return np.asarray(np.equal(key, np.array(None)) if key.dtype == object else np.isnan(key))


def _ranks_of(spec: SplitSpec, key: Array) -> Array:
    if (missing := _missing(key)).any():
        raise InputError(
            "bad_split",
            f"The split column {shown(spec.column)} has no value in "
            f"{counted(missing.sum(), 'row')}, first in row {missing.argmax() + 1:,}.",
        )
    with suppress(ValueError):
        key = key.astype(np.float64)
    if spec.time is not None and key.dtype == object:
        _check_sortable(spec, key)
    return _ranks(key)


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


def by_group(
    labels: Any, groups: Array, holdout: float, seed: int, *, large_groups: bool = True
) -> Split:
    """Stratified as far as whole groups allow. `groups` numbers them from 0, without gaps."""
    if not groups.any():
        raise InputError("bad_split", "A split by group needs at least 2 different values.")
    stratifier = Stratifier(labels, groups, seed, large_groups=large_groups)
    split = _cross(stratifier.folds(FOLDS), stratifier.holdout(holdout))
    if split.holdout.any():
        split = replace(split, parts=_holdout_folds(labels, groups, split.holdout, seed))
    related = groups.max() + 1 < len(groups)
    return replace(split, groups=groups.astype(np.int32)) if related else split


def _holdout_folds(labels: Any, groups: Array, held: Array, seed: int) -> Array:
    parts = np.full(len(held), -1, np.int8)
    held_groups = groups_of(groups[held])
    parts[held] = Stratifier(
        labels[held], held_groups, seed, large_groups=2 * held_groups.max() < len(held_groups)
    ).folds(FOLDS)
    return parts


def by_time(times: Array, holdout: float) -> Split:
    """Models of earlier rows validate each fold. `times` are ranks from 0, without gaps."""
    sizes = np.bincount(times)
    if len(sizes) < 2:
        raise InputError("bad_split", "A split by time needs at least 2 different times.")
    middle = (np.cumsum(sizes) - sizes / 2) / len(times)
    period = _periods(middle, WARM_UP)
    period[0], period[-1] = -1, max(period[-1], 0)
    folds = (_ranks(period) - 1).astype(np.int8)
    count = int(folds.max()) + 1
    trains = np.tri(count, count + 1, -1, dtype=bool)
    trains[:, -1] = True
    held = middle > 1 - holdout
    held[0], held[-1] = False, holdout > 0
    if not holdout:
        return Split(folds[times], trains, held[times])
    parts = np.where(held, np.maximum(_periods(middle, 1 - holdout), 0), -1).astype(np.int8)
    return Split(folds[times], trains, held[times], parts[times])


def _periods(shares: Array, start: float) -> Array:
    """Equal periods from the share `start` of all rows on, and -1 before them."""
    return np.asarray(np.maximum(np.floor((shares - start) / (1 - start) * FOLDS), -1))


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
