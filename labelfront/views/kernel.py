"""The kernel view: Nyström features of an RBF kernel, around centres of several rows."""

from dataclasses import replace

import numpy as np

from labelfront.views.base import Layout, Survey, View
from labelfront.views.nystrom import nystrom_basis
from labelfront.views.recipes import ONE_POOL, SMOOTH, Family
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.base import FeatureMap, dense
from labelfront_runtime.views.kernel import KernelMap
from labelfront_runtime.views.numbers import select

MOST_VALUES = 2**23  # rows × landmarks
LANDMARKS, FEWEST_LANDMARKS = 600, 64
ROWS_PER_LANDMARK = 3
# In so few columns, no plane sets one of hundreds of labels apart.
NARROW_COLUMNS, NARROW_ROWS = 200, 2**21
MOST_INPUTS = 2048  # the fullest features
_POINTS = 4000  # The centres are found among this many rows of the sample.
_SCALE_POINTS = 2000  # that give the features' mean and variance
_NEAR = 0.03  # the share of pairs that count as near each other
_LEAST_EIGENVALUE = 1e-3  # weaker components add little but large, cancelling coefficients


class KernelView(View):
    name = "kernel"
    on_shortlists = True
    needs = f"{2 * ROWS_PER_LANDMARK} rows that differ"

    def suits(self, survey: Survey) -> bool:
        if survey.settings.shortlists and len(survey.linear.table) <= NARROW_COLUMNS:
            return survey.is_table and survey.rows <= NARROW_ROWS
        return survey.is_table and survey.rows * FEWEST_LANDMARKS <= MOST_VALUES

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        inputs = (
            Layout.of(survey.linear)._replace(views=survey.settings.views or ("linear",)).columns
        )
        inputs = np.sort(inputs[np.argsort(-survey.density[inputs], kind="stable")[:MOST_INPUTS]])
        most = min(LANDMARKS, max(200, 6 * len(inputs)), MOST_VALUES // survey.rows)
        rng = np.random.default_rng(survey.seed)
        rows = np.sort(rng.permutation(survey.sample.shape[0])[:_POINTS])
        points = dense(select(survey.sample[rows], inputs))
        kernel = fit_kernel(points, inputs, max(most, FEWEST_LANDMARKS), rng)
        return None if kernel is None else [kernel]

    def families(self, layout: Layout) -> list[Family]:
        pools = ONE_POOL if layout.views[1:] else ()
        return [Family(self.name, layout.features(self.name), SMOOTH, pools)]


def fit_kernel(
    points: Array, inputs: Array, most: int, rng: np.random.Generator
) -> KernelMap | None:
    """Features that are centred, and of unit total variance. None where the rows are too few.

    A landmark is the mean of a row and its nearest others. There are at most half as many as rows,
    so that the rows cannot be solved for.
    """
    distinct = np.array(list({row.tobytes(): row for row in points}.values()), np.float64)
    if len(distinct) < 2 * ROWS_PER_LANDMARK:
        return None
    seeds = rng.permutation(len(distinct))[: min(most, len(distinct) // 2)]
    norms = np.square(distinct).sum(axis=1)
    distances = norms[seeds, None] + norms - 2 * distinct[seeds] @ distinct.T
    apart = distances[distances > 1e-9]
    if not len(apart):
        return None
    nearest = np.argpartition(distances, ROWS_PER_LANDMARK, axis=1)[:, :ROWS_PER_LANDMARK]
    groups = np.unique(np.sort(nearest, axis=1), axis=0)
    # On a grid, an even mean would often be a row itself.
    shares = rng.uniform(0.9, 1.1, groups.shape)
    landmarks = np.einsum("lr,lrf->lf", shares / shares.sum(axis=1)[:, None], distinct[groups])

    gamma, none = 1 / float(np.quantile(apart, _NEAR)), np.zeros((len(landmarks), 0), np.float32)
    kernel = KernelMap(inputs, landmarks.astype(np.float32), none, np.zeros(0), gamma)
    basis = nystrom_basis(kernel.closeness(kernel.landmarks), least=_LEAST_EIGENVALUE)
    features = kernel.closeness(points[:: 1 + len(points) // _SCALE_POINTS]) @ basis
    spread = max(np.sqrt(features.var(axis=0).sum()), 1e-3)
    centre = features.mean(axis=0) / spread
    return replace(kernel, basis=(basis / spread).astype(np.float32, order="C"), centre=centre)
