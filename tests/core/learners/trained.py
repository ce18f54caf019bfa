"""Any learner on a matrix, through the job's own split and preprocessing."""

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import LocalShards
from labelfront.learners.choose import make_learner
from labelfront.learners.result import LabelResult, train_label
from labelfront.spec import parse_params
from labelfront.splits.spec import SplitSpec
from labelfront.stages.local import in_memory
from tests.core.decisions.decided import decide_all

METHODS = {
    "guided": ("vmf-eda", {"views": ["linear"]}),
    "paper": ("vmf-eda", {"search": "paper", "generations": 100, "eta": 0.1}),
    "mo-svm": ("mo-svm", {"population": 12, "max_c": 30}),
}


def train(method, X, Y, split=None, **params):
    """The job's split, and each label as it is read back from storage and decided."""
    name, own = METHODS[method]
    dataset = from_arrays(X, Y)
    learner = make_learner(parse_params(name, own | params), dataset.info)
    preparation, data = in_memory(dataset, learner, split=split and SplitSpec(**split))
    labels = map(preparation.label, preparation.info.labels)
    results = [train_label(learner, data, label, LocalShards(data)) for label in labels]
    return data.split, decide_all(
        [LabelResult.from_bytes(r.to_bytes()) for r in results], data.split
    )
