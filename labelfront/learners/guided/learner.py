"""The default learner: solvers find directions in each view, and the vMF search blends them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.learners.guided.batches import count_values, discreet
from labelfront.learners.guided.blend import Blender
from labelfront.learners.guided.budget import UNLIMITED, Budget
from labelfront.learners.guided.directions import DIRECTIONS
from labelfront.learners.guided.families import (
    Fitted,
    blended,
    by_family,
    families_of,
    fit_families,
    plan,
)
from labelfront.learners.guided.holdout import blend_on_holdout
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.guided.search import Fitness, vmf_search
from labelfront.learners.shortlist.by_name import fit_names, from_name
from labelfront.learners.shortlist.directions import Plan
from labelfront.learners.shortlist.fit import among_rare, on_shortlists
from labelfront.learners.shortlist.partitions import Partitions
from labelfront.learners.shortlist.pooling import PIECES, fit_bands, pool, sample_bands
from labelfront.selection.bands import Pooled
from labelfront.selection.objective import goal_of
from labelfront.sphere import default_population
from labelfront.splits.folds import Folds
from labelfront.views.fitting import lacking
from labelfront.views.recipes import Boosting, Family
from labelfront.views.settings import FeatureSettings
from labelfront.views.trees import lightgbm_loads
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

_SECONDS_PER_COUNT = 1e-9  # one row into one candidate's histogram


@dataclass(frozen=True)
class GuidedLearner(Learner):
    params: GuidedParams
    budget: Budget = UNLIMITED
    version = "guided-11"

    @property
    def features(self) -> FeatureSettings:
        return self.params.features(shortlists=self.budget.all_rows > 0)

    @property
    def holdout(self) -> float:
        return self.budget.holdout

    @property
    def pieces(self) -> int:
        return PIECES if self.budget.all_rows else 0

    def notices(self, data: TrainingData) -> list[Notice]:
        views, wanted = data.layout.views, self.features.views
        if wanted is None and {"additive", "kernel"} & set(views) and not lightgbm_loads():
            wanted = ("trees",)
        if names := [name for name in wanted or () if name not in views]:
            return [Notice(code="views_left_out", message=f"Left out: {lacking(names)}.")]
        return []

    def round_seconds(self, data: TrainingData) -> float:
        """A round counts the positives and about three times as many negatives. The work of
        fitting, less its longest piece, is spread over all the rounds."""
        counted = min(data.rows, 4 * data.positives_per_label + 300)
        candidates = len(data.split.trains) * self._population(DIRECTIONS)
        pieces = sorted(piece.seconds for piece in plan(data, families_of(data)))
        fitting = sum(pieces[:-1]) / (self.params.generations + 2)
        return counted * candidates * _SECONDS_PER_COUNT + fitting

    def share(self, data: TrainingData) -> dict[str, Array]:
        shared = count_values(data)
        if self.budget.all_rows:
            partitions = Partitions.of(data, self.budget.all_rows)
            shared |= partitions._asdict() | sample_bands(data, partitions)
            shared |= Plan.of(replace(data, shared=shared))._asdict()
        if self.budget.by_name:
            shared |= fit_names(data)
        return shared

    def share_piece(self, data: TrainingData, index: int) -> list[Pooled]:
        return pool(data, index)

    def join_pieces(
        self, data: TrainingData, pieces: list[list[Pooled]], shards: Shards
    ) -> dict[str, Array]:
        return fit_bands(data, pieces, self.params, self.search, shards)

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        if label.by_name:
            return from_name(data, label, self.params)
        if not self.budget.all_rows:
            return self._on_all_rows(data, label, shards)
        if len(label.positives) < self.budget.all_rows:
            return on_shortlists(data, label)
        fit = self._on_all_rows(data, label.listing(data.unlabelled), shards)
        return among_rare(data, label, fit, self._folds(data).ids)

    def _folds(self, data: TrainingData) -> Folds:
        """Those that judge a label on all rows. A tuned encoder has seen all but the hold-out."""
        return data.split.heldout_folds if self.params.fine_tune else data.split.cv_folds

    def _on_all_rows(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        families, folds = families_of(data), self._folds(data)
        if len(label.positives) < self.budget.trees:
            families = [each for each in families if each.view != "trees"] or families
        if len(label.positives) == 1 and not (families := _discreet(data, families)):
            never = Predictor(np.array([-1.0]), np.zeros((1, data.features), np.float32))
            heldout = HeldOutScores.of(np.where(folds.ids < 0, np.nan, -1), label.y)
            return LabelFit(never, heldout, np.zeros(folds.fits), signal=False)
        fitted = fit_families(data, label, families, shards)
        scores = np.hstack([part.scores for part in fitted]) if fitted[1:] else fitted[0].scores
        goal, (rng,) = goal_of(self.params, data.split), label.rng(data.seed).spawn(1)
        if self.params.fine_tune:
            tuned = sum(part.scores.shape[1] for part in fitted if part.family.view == "encoder")
            blends, calibration = blend_on_holdout(
                data, label.y, scores, tuned, goal, shards, self.search, rng
            )
        else:
            blender, calibration = Blender.of(data, label.y, goal, shards), None
            blends = blender.keep_promise(scores, blender.blend(scores, self.search, rng))
        coefficients = blends.coefficients[-1]
        return LabelFit(
            blended(fitted, coefficients, data),
            HeldOutScores.of(
                np.where(folds.ids < 0, np.nan, blends.project(scores, folds.ids)), label.y
            ),
            blends.thresholds,
            blends.signal,
            calibration,
            details={"convergence": blends.convergence, "views": _shares(fitted, coefficients)},
        )

    def search(self, fitness: Fitness, rng: np.random.Generator) -> tuple[Array, list[float]]:
        population = self._population(fitness.directions)
        return vmf_search(fitness, self.params.generations, population, rng)

    def _population(self, directions: int) -> int:
        return self.params.population or default_population(directions)


def _discreet(data: TrainingData, families: Sequence[Family]) -> list[Family]:
    """The linear families, on the features that give no single row away."""
    linear = (each for each in families if not isinstance(each.recipes, Boosting))
    cut = (each._replace(features=each.features[discreet(data, each.features)]) for each in linear)
    return [each for each in cut if len(each.features)]


def _shares(fitted: Sequence[Fitted], coefficients: Array) -> dict[str, float]:
    """Each view's share of the blend, by the spread of its part of the held-out scores."""
    parts: dict[str, Array] = {}
    if len({part.family.view for part in fitted}) == 1:
        return {fitted[0].family.view: 1.0}
    for part, values in zip(fitted, by_family(fitted, coefficients), strict=True):
        parts[part.family.view] = part.scores @ values + parts.get(part.family.view, 0)
    scored = np.isfinite(sum(parts.values()))
    spreads = (
        np.array([values[scored].std() if scored.any() else 0 for values in parts.values()]) + 1e-12
    )
    return dict(zip(parts, (spreads / spreads.sum()).round(4).tolist(), strict=True))
