"""Per label, the linear model, the kernel model or their blend, whichever holds out best."""

from dataclasses import dataclass, replace

import numpy as np

from labelfront.learners.auto import landmarks
from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import Label, LabelFit, Predictor, Shards, TrainingData
from labelfront.learners.guided.blend import Blender, Blends
from labelfront.learners.guided.directions import CORRELATION, EVEN, LINEAR, Recipe, fit_directions
from labelfront.learners.guided.learner import GuidedLearner, finish, pause_for
from labelfront.learners.guided.params import GuidedParams
from labelfront.selection.objective import goal_of
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

KERNEL = (
    Recipe(True, 0.3, 0.5, EVEN),
    Recipe(True, 1.0, 0.0, EVEN),
    Recipe(True, 1.0, 0.5, EVEN),
    Recipe(True, 3.0, 0.0, EVEN),
    Recipe(True, 10.0, 0.0, EVEN),
    Recipe(False, 0.5, 0.0, EVEN),
    Recipe(False, 2.0, 0.0, EVEN),
    Recipe(True, 0.5, 0.0, CORRELATION),
)
KERNEL_MARGIN = 0.1  # over √positives: what a kernel must gain on the cheaper linear model


@dataclass(frozen=True)
class AutoLearner:
    params: AutoParams
    version = f"auto-1+{GuidedLearner.version}"
    holdout = 0.0
    features = FeatureSettings()

    @property
    def _guided(self) -> GuidedLearner:
        return GuidedLearner(GuidedParams(**self.params.model_dump()))

    def notices(self, data: TrainingData) -> list[Notice]:
        reason = landmarks.reason_against(data)
        if reason is None:
            return []
        return [Notice(code="kernels_left_out", message=f"Kernels were left out: {reason}.")]

    def round_seconds(self, data: TrainingData) -> float:
        return self._guided.round_seconds(data)

    def share(self, data: TrainingData) -> dict[str, Array]:
        kernel = {} if landmarks.reason_against(data) else landmarks.embed(data)
        return self._guided.share(data) | kernel

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        if landmarks.reason_against(data):
            fit, chosen = self._guided.fit(data, label, shards), "linear"
        else:
            fit, chosen = self._fit_both(data, label, shards)
        return replace(fit, details={**fit.details, "chosen": chosen})

    def _fit_both(self, data: TrainingData, label: Label, shards: Shards) -> tuple[LabelFit, str]:
        rng, pause, guided = label.rng(data.seed), pause_for(shards), self._guided
        linear = fit_directions(data, label.y, LINEAR, rng, pause)
        kernel = fit_directions(landmarks.embedded(data), label.y, KERNEL, rng, pause)
        scores = np.hstack([linear.scores, kernel.scores])
        blender = Blender(data, label.y, goal_of(self.params, data.split), shards)
        count = linear.scores.shape[1]
        # Each choice's columns of the scores.
        choices = {"linear": slice(count), "kernel": slice(count, None), "blend": slice(None)}
        options = [
            blender.blend(scores[:, columns], guided.search, rng) for columns in choices.values()
        ]
        blends, chosen = _choose(options, choices, blender.positives)
        blends = blender.keep_promise(scores, blends)

        of_linear, of_kernel = np.split(blends.coefficients[-1], [count])
        weights = linear.weights @ of_linear.astype(np.float32)
        expansion, bias = landmarks.expand(data.shared, kernel.weights @ of_kernel)
        predictor = Predictor(
            bias=np.array([bias + float(weights[-1])]),
            weights=None if chosen == "kernel" else weights[None, :-1],
            expansion=None if chosen == "linear" else expansion,
        )
        return finish(predictor, blends, scores, data, label.y), chosen


def _choose(
    options: list[Blends], choices: dict[str, slice], positives: Array
) -> tuple[Blends, str]:
    """Each fold makes its own choice without its rows, so that held-out scores stay honest."""
    fitness = np.array([option.fitness for option in options])
    fitness[1:] -= KERNEL_MARGIN / np.sqrt(np.maximum(positives, 1))
    best, searches = fitness.argmax(axis=0), np.arange(fitness.shape[1])
    coefficients = np.zeros((*fitness.shape, options[-1].coefficients.shape[1]))
    for wide, option, columns in zip(coefficients, options, choices.values(), strict=True):
        wide[:, columns] = option.coefficients
    thresholds = np.array([option.thresholds for option in options])
    blends = Blends(
        coefficients[best, searches],
        thresholds[best, searches],
        fitness[best, searches],
        options[best[-1]].convergence,
        options[best[-1]].signal,
    )
    return blends, list(choices)[best[-1]]
