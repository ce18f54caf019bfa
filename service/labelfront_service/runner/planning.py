"""What a runner needs to know of a job's labels. A worker finds it out, since it takes them all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.decisions.classes import opposites
from labelfront.learners.base import Learner
from labelfront.learners.choose import make_learner
from labelfront.spec import JobSpec
from labelfront.stages.base_checks import BaseOutline, labels_on_base
from labelfront.stages.checks import check_spec
from labelfront_runtime.arrays import Array
from labelfront_service.infos import PackedInfo
from labelfront_service.labels import Listing, names_in, trained_in


class Plan(NamedTuple):
    learner: Learner
    total: int
    exclusive: bool
    columns: Array | None  # each label's index in the dataset, unless it is the same
    pair: tuple[int, int] | None  # of two classes, the one to train and the one that follows
    listing: Listing | None  # unless the labels have been listed
    trained: Array | None = None  # on a base, the indices of the labels that are not kept


def plan(
    spec: JobSpec,
    train: PackedInfo,
    listed: Sequence[bytes],
    base: Callable[[], BaseOutline] | None = None,
) -> Plan:
    """`listed` are the job's runs of names, if it has any yet."""
    info, columns, pair = train.unpack(), None, None
    if base:
        return _on_base(spec, info, listed, base())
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


def _on_base(spec: JobSpec, info: DatasetInfo, listed: Sequence[bytes], base: BaseOutline) -> Plan:
    if listed:
        spec = spec.model_copy(update={"labels": trained_in(listed)})
    names, chosen, schema = labels_on_base(base, info, spec)
    indices = {name: index for index, name in enumerate(info.labels)}
    indices = {name: indices[name] for name in chosen}
    columns = np.fromiter((indices.get(name, -1) for name in names), np.int32)
    listing = None if listed else Listing.of(names, schema, chosen)
    learner, trained = make_learner(spec.learner_params, info), np.flatnonzero(columns >= 0)
    return Plan(learner, len(names), False, columns, None, listing, trained.astype(np.int32))
