"""The default learner: convex solvers find directions, and the vMF search blends them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelfront.learners.base import Evaluator, Label, LabelFit, Predictor, Shards, TrainingData
from labelfront.learners.guided.batches import used_columns
from labelfront.learners.guided.blend import Blender, Blends
from labelfront.learners.guided.directions import LINEAR, fit_directions
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.guided.search import Fitness, vmf_search
from labelfront.learners.thresholded import thresholded
from labelfront.selection.objective import goal_of
from labelfront.sphere import default_population
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

_SECONDS_PER_COUNT = 1e-9  # one row into one candidate's histogram


@dataclass(frozen=True)
class GuidedLearner:
    params: GuidedParams
    version = "guided-2"
    holdout = 0.0
    features = FeatureSettings()

    def notices(self, data: TrainingData) -> list[Notice]:
        return []

    def round_seconds(self, data: TrainingData) -> float:
        """A round counts the positives and about three times as many negatives."""
        counted = min(data.rows, 4 * data.positives_per_label + 300)
        candidates = len(data.split.trains) * self._population(len(LINEAR))
        return counted * candidates * _SECONDS_PER_COUNT

    def share(self, data: TrainingData) -> dict[str, Array]:
        return used_columns(data)

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        rng = label.rng(data.seed)
        weights, scores = fit_directions(data, label.y, LINEAR, rng, pause_for(shards))
        blender = Blender(data, label.y, goal_of(self.params, data.split), shards)
        blends = blender.blend(scores, self.search, rng)
        blends = blender.keep_promise(scores, blends)
        blended = weights @ blends.coefficients[-1].astype(np.float32)
        bias = np.array([blended[-1]], np.float64)
        return finish(Predictor(bias, blended[None, :-1]), blends, scores, data, label.y)

    def search(self, fitness: Fitness, rng: np.random.Generator) -> tuple[Array, list[float]]:
        population = self._population(fitness.directions)
        return vmf_search(fitness, self.params.generations, population, rng)

    def _population(self, directions: int) -> int:
        return self.params.population or default_population(directions)


def _idle(_: TrainingData) -> Evaluator:
    return lambda request: None


def pause_for(shards: Shards) -> Callable[[], object]:
    """An empty question to the shards, which is how a long solve learns of a cancelled job."""
    shards.start(_idle, [()] * shards.size)
    return lambda: shards.ask([None] * shards.size)


def finish(
    predictor: Predictor, blends: Blends, scores: Array, data: TrainingData, y: Array
) -> LabelFit:
    """The fit with its threshold, each row scored by its own fold's models, blend and threshold."""
    unseen = blends.project(scores, data.split.folds)
    fit = LabelFit(predictor, unseen, {"convergence": blends.convergence})
    return thresholded(fit, y, data.split.by_fold, blends.thresholds, signal=blends.signal)
