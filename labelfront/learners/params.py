"""The parameters of any method."""

from labelfront.learners.auto.params import AutoParams
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.learners.paper.params import PaperParams

Params = GuidedParams | PaperParams | MoSvmParams | AutoParams
