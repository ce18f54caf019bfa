"""A job that trains, as its stages need it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from labelfront.dataset.stored import StoredDataset
from labelfront.reports.recipe import Upload
from labelfront.spec import JobSpec
from labelfront.stages.preparation import Preparation
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

if TYPE_CHECKING:
    from labelfront.stages.base import Base


@dataclass(frozen=True)
class Run:
    job_id: str
    spec: JobSpec
    learner_version: str
    dataset: StoredDataset
    dataset_sha256: str
    test: StoredDataset | None  # read the way the training data was
    preparation: Preparation
    notices: Sequence[Notice] = ()
    # How the training and the test data were posted, for the report's recipe.
    uploads: Sequence[Upload] = ()
    test_upload: Upload | None = None
    columns: Array | None = None  # each label's index in the dataset, in place of `spec.labels`
    base: "Base | None" = None  # With one, `columns` are those of the labels that are trained.

    @property
    def label_names(self) -> list[str]:
        if self.columns is not None:
            return list(map(self.dataset.info.labels.__getitem__, self.columns.tolist()))
        return self.spec.labels if isinstance(self.spec.labels, list) else self.dataset.info.labels
