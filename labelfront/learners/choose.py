"""From a method's parameters to its learner."""

from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import Learner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.learners.paper.params import PaperParams
from labelfront.spec import Params


def make_learner(params: Params) -> Learner:
    """Imports only the learner asked for: each one loads its own compiled kernels."""
    match params:
        case GuidedParams():
            from labelfront.learners.guided.learner import GuidedLearner

            return GuidedLearner(params)
        case PaperParams():
            from labelfront.learners.paper.learner import PaperLearner

            return PaperLearner(params)
        case MoSvmParams():
            from labelfront.learners.mosvm.learner import MoSvmLearner

            return MoSvmLearner(params)
        case AutoParams():
            from labelfront.learners.auto.learner import AutoLearner

            return AutoLearner(params)
