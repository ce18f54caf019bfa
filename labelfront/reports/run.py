"""A job whose labels are trained, as its artifacts need it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from labelfront.dataset.stored import StoredDataset
from labelfront.reports.recipe import Step, Upload
from labelfront.selection.params import Wish
from labelfront.selection.split import Split
from labelfront.spec import JobSpec
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import Notice
from labelfront_runtime.views.preprocessor import Preprocessor


class Prepared(Protocol):
    """What was settled before any label was trained."""

    @property
    def split(self) -> Split: ...

    @property
    def labels(self) -> tuple[Matrix, Array]:
        """`TrainingData.labels` and `unlabelled`."""

    @property
    def preprocessor(self) -> Preprocessor: ...


P_co = TypeVar("P_co", bound=Prepared, covariant=True)


@dataclass(frozen=True)
class Run(Generic[P_co]):
    job_id: str
    spec: JobSpec
    learner_version: str
    dataset: StoredDataset
    dataset_sha256: str
    test: StoredDataset | None  # read the way the training data was
    preparation: P_co
    notices: Sequence[Notice] = ()
    # How the training and the test data were posted, for the report's recipe.
    uploads: Sequence[Upload] = ()
    test_upload: Upload | None = None
    steps: Sequence[Step] = ()  # that made the job from a trained one
    # Of classes whose thresholds were set after training, by place.
    wishes: Mapping[int, Wish] = field(default_factory=dict)
