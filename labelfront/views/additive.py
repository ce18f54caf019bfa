"""The additive view: a curve for each number, bent at its quantiles and level beyond them."""

import numpy as np

from labelfront.views.base import Layout, Survey, View
from labelfront.views.recipes import LINEAR, ONE_POOL, Family
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.additive import AdditiveMap
from labelfront_runtime.views.base import FeatureMap, dense
from labelfront_runtime.views.numbers import select

QUANTILES = (0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995)
MOST_COLUMNS = 512  # the fullest get curves
MOST_VALUES = 2**28  # rows × ramps, where a job names no views
_MOST_CELLS = 2**22  # At most this many of the sample's cells are looked at.


class Additive(View):
    name = "additive"
    needs = "a number column with more than two values"

    def suits(self, survey: Survey) -> bool:
        ramps = min(len(survey.linear.numbers.columns), MOST_COLUMNS) * (len(QUANTILES) - 1)
        return survey.is_table and survey.rows * ramps <= MOST_VALUES

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        inputs, starts, stops, means, variances = [], [], [], [], []
        for feature, values, knots in _knots(survey):
            ramps = np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
            inputs.append(np.full(len(knots) - 1, feature))
            starts.append(knots[:-1])
            stops.append(knots[1:])
            means.append(ramps.mean(axis=0))
            variances.append(ramps.var(axis=0).sum())
        if not inputs:
            return None
        join, factor = np.concatenate, float(sum(variances) ** -0.5)
        return [AdditiveMap(join(inputs), join(starts), join(stops), join(means), factor)]

    def families(self, layout: Layout) -> list[Family]:
        features = np.concatenate([layout.columns, layout.features(self.name)])
        pools = ONE_POOL if layout.views[1:] else ()
        return [Family(self.name, features, LINEAR, pools)]


def _knots(survey: Survey) -> list[tuple[int, Array, Array]]:
    """Number features with over two values: each one's sample, and where its curve may bend."""
    density = survey.density[: len(survey.linear.numbers.columns)]
    features = np.sort(np.argsort(-density, kind="stable")[:MOST_COLUMNS])
    step = 1 + survey.sample.shape[0] * len(features) // _MOST_CELLS
    columns, found = dense(select(survey.sample[::step], features)), []
    for index, feature in enumerate(features):
        values = columns[:, index].astype(np.float64)
        levels, counts = np.unique(values, return_counts=True)
        if len(levels) > 2:
            # A value that many rows share, such as 0, must not take all the knots.
            weights = np.minimum(counts, max(len(values) // 5, 1))
            knots = np.quantile(levels, QUANTILES, weights=weights, method="inverted_cdf")
            found.append((int(feature), values, np.unique(knots)))
    return [each for each in found if len(each[2]) > 1]
