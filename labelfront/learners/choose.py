"""From a method's parameters, and the dataset's labels, to a learner."""

from typing import cast

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.base import Learner
from labelfront.learners.guided.budget import budget_of, with_tuning
from labelfront.learners.guided.params import GuidedParams, ViewParams
from labelfront.learners.registry import Params, learner_class


def make_learner(params: Params, info: DatasetInfo) -> Learner:
    if isinstance(params, ViewParams):
        budget = with_tuning(info) if params.fine_tune else budget_of(info)
        return cast(Learner, learner_class(params)(GuidedParams(**params.model_dump()), budget))
    return cast(Learner, learner_class(params)(params))


def takes_shortlists(params: Params, info: DatasetInfo) -> bool:
    """Whether any label does. It answers without importing a learner."""
    return isinstance(params, ViewParams) and budget_of(info).all_rows > 0
