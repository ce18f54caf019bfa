"""What a runner needs to know of a job's labels. A worker finds it out, since it takes them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelfront.decisions.classes import opposites
from labelfront.learners.base import Learner
from labelfront.learners.choose import make_learner
from labelfront.spec import JobSpec
from labelfront.stages.checks import check_spec
from labelfront_runtime.arrays import Array
from labelfront_service.infos import PackedInfo
from labelfront_service.labels import Listing, names_in


class Plan(NamedTuple):
    learner: Learner
    total: int
    exclusive: bool
    columns: Array | None  # each label's index in the dataset, unless it is the same
    pair: tuple[int, int] | None  # of two classes, the one to train and the one that follows
    listing: Listing | None  # unless the labels have been listed


def plan(spec: JobSpec, train: PackedInfo, listed: Sequence[bytes]) -> Plan:
    """`listed` are the job's runs of names, if it has any yet."""
    info, columns, pair = train.unpack(), None, None
    if spec.labels is None and listed and (chosen := names_in(listed)) != info.labels:
        spec = spec.model_copy(update={"labels": chosen})
    names = check_spec(info, spec)
    if names != info.labels:
        indices = {name: index for index, name in enumerate(info.labels)}
        columns = np.fromiter(map(indices.__getitem__, names), np.int32)
    if classes := opposites(info, names, spec.params):
        pair = names.index(classes[0]), names.index(classes[1])
    listing = None if listed else Listing.of(names, info.reading)
    exclusive = info.reading.is_exclusive(names)
    return Plan(make_learner(spec.params, info), len(names), exclusive, columns, pair, listing)
