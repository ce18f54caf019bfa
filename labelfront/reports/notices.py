"""A job's warnings: each said once, however many labels it concerns."""

from collections import defaultdict

import numpy as np

from labelfront.learners.result import LabelResult
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted, listed

_CONSTANT = Notice(
    code="constant_labels",
    message="A label with no positives, or no negatives, in training gets a constant predictor.",
)
_UNCALIBRATED = Notice(
    code="uncalibrated",
    message="With no held-out rows, there are no validation metrics or calibrated probabilities.",
)


class LabelNotices:
    def __init__(self) -> None:
        self._labels: dict[Notice, list[str]] = defaultdict(list)

    def add(self, result: LabelResult) -> None:
        notices = list(result.fit.notices)
        if result.constant:
            notices.append(_CONSTANT)
        elif not result.fit.shortlist and np.isnan(result.fit.heldout).all():
            notices.append(_UNCALIBRATED)
        for notice in dict.fromkeys(notices):
            self._labels[notice].append(result.name)

    def extend(self, later: "LabelNotices") -> None:
        for notice, names in later._labels.items():
            self._labels[notice] += names

    def grouped(self) -> list[Notice]:
        return [
            Notice(
                code=notice.code,
                message=f"{notice.message} This concerns {counted(len(names), 'label')}: "
                f"{listed(names)}.",
            )
            for notice, names in self._labels.items()
        ]
