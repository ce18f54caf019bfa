"""From a method's parameters, and the shape of the data, to a learner."""

from pkgutil import resolve_name
from typing import cast

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import Learner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.registry import Params, learner_class

_SHORTLISTS = "labelfront.learners.shortlist.learner:ShortlistLearner"

MANY_LABELS = 2000
MANY_RARE_LABELS, RARE = 500, 0.01  # fewer will do, if they hold in this share of rows on average
# The stored dataset is limited, because every node holds all its rows and an index.
SHORTLIST_BYTES = 4 * 2**30
NARROW_COLUMNS, NARROW_ROWS = 200, 2**21


def make_learner(params: Params, info: DatasetInfo) -> Learner:
    if takes_shortlists(params, info):
        labelled = max(info.rows - min(info.label_missing, default=0), 1)
        return cast(Learner, resolve_name(_SHORTLISTS)(params, labelled, _is_narrow(params, info)))
    return cast(Learner, learner_class(params)(params))


def _is_narrow(params: Params, info: DatasetInfo) -> bool:
    """Whether the data is a table with so few columns that it needs a kernel.

    With few columns, a linear model cannot separate one label from hundreds of others.
    """
    schema = info.reading
    table = not schema.names("text") or len(schema.names("number")) > 1
    small = info.features <= NARROW_COLUMNS and info.rows <= NARROW_ROWS
    return table and small and getattr(params, "views", None) is None


def takes_shortlists(params: Params, info: DatasetInfo) -> bool:
    """It follows from all of the dataset's labels, whichever of them a job trains."""
    if not isinstance(params, GuidedParams | AutoParams) or info.stored_bytes > SHORTLIST_BYTES:
        return False
    if params.encoder or set(params.views or ()) - {"linear"}:
        return False
    labels = len(info.labels)
    rare = sum(info.label_counts) < RARE * labels * info.rows
    return labels >= (MANY_RARE_LABELS if rare else MANY_LABELS)
