"""From a method's parameters, and the dataset's labels, to a learner."""

from typing import cast

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import Learner
from labelfront.learners.guided.budget import budget_of
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.registry import Params, learner_class


def make_learner(params: Params, info: DatasetInfo) -> Learner:
    if isinstance(params, GuidedParams | AutoParams):
        return cast(Learner, learner_class(params)(params, budget_of(info)))
    return cast(Learner, learner_class(params)(params))


def takes_shortlists(params: Params, info: DatasetInfo) -> bool:
    """Whether any label does. It answers without importing a learner."""
    return isinstance(params, GuidedParams | AutoParams) and budget_of(info).all_rows > 0
