"""Which columns are codes with many values, whose label rates tell something alone or in pairs."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from labelfront.views.base import Survey
from labelfront.views.levels import FALSE_ALARMS, LEAST_GAIN, STEPS, gain_over_rate, whole_columns
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.rates import cells_of

# Models get passed on, so they keep nothing about a value or a pair with fewer labelled rows.
LEAST_ROWS = 5
MANY_VALUES = 2 * STEPS  # Trees find the pairs of columns with fewer.
MOST_COLUMNS = 12  # Each row gets a feature for each pair.
_MOST_TRIED, _MOST_PAIRED, _MOST_LABELS = 128, 16, 8


class _Column(NamedTuple):
    name: str
    values: Array  # each row's, numbered from 0
    ranges: Array  # each row's range of neighbouring numbers. A category has one range


def code_columns(survey: Survey) -> list[str]:
    """The columns whose exact values predict a label better than ranges of them do, as a
    quantity's never will. Those that tell most come first."""
    labels = survey.summary.sample.block.labels
    if labels is None or not len(survey.labelled) or len(columns := _candidates(survey)) < 2:
        return []
    test = _Test(labels[survey.labelled], len(columns))
    leads = {name: lead for name, lead in _leads(columns, test).items() if lead.max() > test.needed}
    if not np.any(sum(leads.values()) > LEAST_GAIN * test.entropies):
        return []
    return sorted(leads, key=lambda name: -leads[name].max())[:MOST_COLUMNS]


def _leads(columns: list[_Column], test: "_Test") -> dict[str, Array]:
    """For each column and label, the most that its values gain over any coarser grouping of the
    rows, alone or paired with another column's."""
    alone = {each.name: test.gain(each.values) for each in columns}
    leads = {each.name: alone[each.name] - test.gain(each.ranges) for each in columns}
    paired = sorted(columns, key=lambda each: -leads[each.name].max())[:_MOST_PAIRED]
    for first, second in combinations(paired, 2):
        gain = test.gain(_paired(first.values, second.values))
        lead = gain - np.maximum(alone[first.name], alone[second.name])
        if lead.max() <= test.needed:
            continue
        for coarser in _coarser(first, second):
            lead = np.minimum(lead, gain - test.gain(_paired(*coarser)))
        for each in (first, second):
            leads[each.name] = np.maximum(leads[each.name], lead)
    return leads


def _candidates(survey: Survey) -> list[_Column]:
    """Categories and columns of whole numbers that have many values with enough rows."""
    linear = survey.linear
    schema, block = linear.schema, survey.summary.sample.block
    numbers = np.intersect1d(
        whole_columns(schema, survey.summary.sums.finish()), linear.numbers.columns
    )
    names = [part.column for part in linear.terms if part.kind == "category"]
    names += [schema.number_name(column) for column in numbers.tolist()]
    if len(names) > _MOST_TRIED:
        return []
    columns = []
    for name in names:
        cells = cells_of(block, schema, name)[survey.labelled]
        distinct, values, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if np.count_nonzero(counts >= LEAST_ROWS) < MANY_VALUES:
            continue
        if name in block.strings:
            columns.append(_Column(name, values, np.zeros_like(values)))
        elif (distinct == np.floor(distinct)).all():
            ranges = (counts.cumsum() - counts) * STEPS // len(cells)
            columns.append(_Column(name, values, ranges[values]))
    return columns


def _paired(first: Array, second: Array) -> Array:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _coarser(first: _Column, second: _Column) -> list[tuple[Array, Array]]:
    return [
        (first.ranges, second.ranges),
        (first.ranges, second.values),
        (first.values, second.ranges),
    ]


class _Test:
    """How well rows of the same group predict each other's labels, for the commonest labels."""

    def __init__(self, labels: sparse.csr_array, columns: int) -> None:
        counts = np.bincount(labels.indices[labels.data > 0], minlength=labels.shape[1])
        self._truth = labels[:, np.argsort(-counts, kind="stable")[:_MOST_LABELS]].toarray().T
        self.needed = -np.log(FALSE_ALARMS / (columns**2 * len(self._truth)))
        classes = np.array([(self._truth == kind).sum(axis=1) for kind in (0, 1)])
        self.entropies = -special.xlogy(classes, classes / classes.sum(axis=0).clip(1)).sum(axis=0)

    def gain(self, groups: Array) -> Array:
        """For each label, the log loss saved over its overall rate."""
        saved = []
        for y in self._truth:
            sizes, positives = np.bincount(groups, y >= 0), np.bincount(groups, y == 1)
            saved.append(gain_over_rate(sizes, positives))
        return np.maximum(saved, 0)
