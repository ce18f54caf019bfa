"""The rates view: how much more often than usual a label goes with a code, or a pair of codes."""

from itertools import combinations_with_replacement

import numpy as np

from labelfront.views.base import Layout, Survey, View
from labelfront.views.codes import LEAST_ROWS, code_columns
from labelfront.views.recipes import LINEAR, Family
from labelfront.views.summary import counted_rows
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.counts import indices_in
from labelfront_runtime.views.rates import RateMap, cells_of, pair_key

MOST_FEATURES, MOST_WEIGHTS = 2**18, 2**24  # The weights are those of all labels.
_COUNTED_ROWS = 2**19


class Rates(View):
    name = "rates"
    needs = "two columns of codes with many values, which tell something about a label"
    on_trial = False  # Few pairs repeat in a small sample, and `code_columns` has tested them.

    def suits(self, survey: Survey) -> bool:
        return survey.is_table and not survey.settings.shortlists

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        cells = _labelled_cells(survey, code_columns(survey))
        values = {name: _common(each)[0] for name, each in cells.items()}
        values = {name: each for name, each in values.items() if len(each) > 1}
        if len(values) < 2:
            return None
        indices = [indices_in(each, cells[name]) for name, each in values.items()]
        common = [
            _common(pair_key(pair, first, second)[(first >= 0) & (second >= 0)])
            for pair, (first, second) in enumerate(combinations_with_replacement(indices, 2))
        ]
        keys, counts = map(np.concatenate, zip(*common, strict=True))
        most = min(MOST_FEATURES, MOST_WEIGHTS // survey.labels)
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        shares = counts[kept] / len(indices[0])
        factor = float(np.sum(shares * (1 - shares))) ** -0.5
        stops = np.cumsum([len(each) for each in values.values()])
        joined = np.concatenate(list(values.values()))
        return [RateMap(list(values), joined, stops, keys[kept], factor)]

    def families(self, layout: Layout) -> list[Family]:
        """The recipes that weigh features evenly suit many small effects, and the others suit a
        few large ones. So they stay two directions."""
        pools = (0, 1, 2), (3, 4, 5, 6, 7)
        return [Family(self.name, layout.features(self.name), LINEAR, pools, layout.groups)]


def _labelled_cells(survey: Survey, columns: list[str]) -> dict[str, Array]:
    """The `cells_of` these columns in the labelled rows of blocks from all over the dataset."""
    if len(columns) < 2:
        return {}
    schema, parts = survey.linear.schema, []
    for index in range(0, len(survey.blocks), 1 + survey.rows // _COUNTED_ROWS):
        block = counted_rows(survey.blocks[index])
        cells = np.array([cells_of(block, schema, column) for column in columns])
        parts.append(cells if block.unknown is None else cells[:, ~block.unknown])
    return dict(zip(columns, np.hstack(parts), strict=True))


def _common(cells: Array) -> tuple[Array, Array]:
    """The ascending values that occur often enough, and their counts."""
    values, counts = np.unique(cells, return_counts=True)
    return values[counts >= LEAST_ROWS], counts[counts >= LEAST_ROWS]
