"""Other thresholds for a job's labels, with no training."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from labelfront.learners.choose import make_learner
from labelfront.learners.parents import with_parents
from labelfront.learners.result import LabelResult
from labelfront.learners.wishes import grant
from labelfront.selection.params import Wish
from labelfront.stages.load import joined_pieces
from labelfront.stages.preparation import Preparation
from labelfront_runtime.decisions import ancestry
from labelfront_service import derived, jobs, labels, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.records import Caller


def rethreshold(service: Service, caller: Caller, id: str, wishes: Mapping[str, Wish]) -> Row:
    """A new finished job whose labels have the thresholds that are wished for."""
    asked = {name: wish.asked for name, wish in wishes.items()}

    def create(common: dict[str, Any]) -> Row:
        parent = records.check_usable(records.get(service, tables.jobs, caller.project, id))
        with service.database.read() as connection:
            spec, names = jobs.spec_of(connection, parent), labels.names_of(connection, id)

        def change(preparation: Preparation) -> dict[int, LabelResult]:
            learner = make_learner(spec.params, preparation.info)
            params = spec.params.model_dump(mode="json")
            shared = partial(joined_pieces, preparation, learner, params)
            results, split = labels.results(service, id), preparation.split
            changed = grant(names, results, wishes, split, shared)
            named = {place for place, name in enumerate(names) if name in wishes}
            pairs = ancestry(names, preparation.info.label_parents)
            return with_parents(results, changed, named, pairs, spec.params, split)

        return derived.create(service, parent, spec, change, ("thresholds", asked), common)

    request = ["thresholds", id, asked]
    return records.create_once(service, tables.jobs, caller, request, create)
