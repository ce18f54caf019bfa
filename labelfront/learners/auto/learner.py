"""The guided search at its most thorough."""

from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import TrainingData
from labelfront.learners.guided.budget import UNLIMITED, Budget
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront_runtime.errors import Notice

KERNELS_LEFT_OUT = Notice(
    code="kernels_left_out", message="Kernels were left out: they would not pay on this data."
)


class AutoLearner(GuidedLearner):
    version = f"auto-2+{GuidedLearner.version}"
    thorough = True

    def __init__(self, params: AutoParams, budget: Budget = UNLIMITED) -> None:
        super().__init__(GuidedParams(**params.model_dump()), budget)

    def notices(self, data: TrainingData) -> list[Notice]:
        if self.params.views is None and "kernel" not in data.layout.views:
            return [*super().notices(data), KERNELS_LEFT_OUT]
        return super().notices(data)
