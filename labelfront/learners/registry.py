"""Every learner. A new one is a file of its own, and a line here."""

from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from labelfront.selection.params import MetricParams

# The method, its parameters and its learner. Of a method's learners, the first is the usual one.
_LINES = (
    ("vmf-eda", "guided.params:GuidedParams", "guided.learner:GuidedLearner"),
    ("vmf-eda", "paper.params:PaperParams", "paper.learner:PaperLearner"),
    ("mo-svm", "mosvm.params:MoSvmParams", "mosvm.learner:MoSvmLearner"),
    ("auto", "guided.params:AutoParams", "guided.learner:GuidedLearner"),
)


def _load(path: str) -> Any:
    return resolve_name(f"labelfront.learners.{path}")


_BY_PARAMS = {_load(params): (method, learner) for method, params, learner in _LINES}

if TYPE_CHECKING:
    Method = str
    Params = MetricParams
else:
    Method = Literal[tuple(method for method, _, _ in _LINES)]
    Params = reduce(or_, _BY_PARAMS)


def params_class(method: str, search: object) -> type[MetricParams]:
    """`search` chooses among the learners of one method."""
    classes: list[type[MetricParams]] = [
        params for params, (name, _) in _BY_PARAMS.items() if name == method
    ]
    named = (each for each in classes[1:] if each.model_fields["search"].default == search)
    return next(named, classes[0])


def learner_class(params: MetricParams) -> Any:
    """Only the learner asked for is imported, since each one loads its own compiled kernels."""
    return _load(_BY_PARAMS[type(params)][1])
