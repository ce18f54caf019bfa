"""A job's warnings: each said once, however many labels it concerns."""

from collections.abc import Mapping, Sequence

from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted, listed


def grouped(labels: Mapping[Notice, Sequence[str]]) -> list[Notice]:
    """Given the names of the labels that each warning concerns."""
    return [
        Notice(
            code=notice.code,
            message=f"{notice.message} This concerns {counted(len(names), 'label')}: "
            f"{listed(names)}.",
        )
        for notice, names in labels.items()
    ]
