"""A job before and after its artifacts are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from labelfront.dataset.stored import StoredDataset
from labelfront.spec import JobSpec
from labelfront.stages.prepare import Preparation
from labelfront_runtime.errors import Notice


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


@dataclass(frozen=True)
class Outcome:
    metrics: dict[str, Any]  # `validation`, and `test` with a test set
    labels: list[dict[str, Any]]  # each label's summary, and its `test` metrics with a test set
    notices: list[Notice]
