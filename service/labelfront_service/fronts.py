"""Moving along a label's front, with no training."""

from collections.abc import Mapping
from typing import Any

from labelfront.learners.mosvm import members
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.learners.result import LabelResult
from labelfront.spec import JobSpec
from labelfront_runtime.errors import InputError
from labelfront_service import derived, jobs, labels, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.records import Caller


def front_of(result: LabelResult, member: int | None = None) -> dict[str, Any]:
    """The label's front, which must have `member` if one is named."""
    if "front" not in result.fit.details:
        message = (
            f"{result.name!r} has no front: only mo-svm builds one, for a label of two classes."
        )
        raise NotFound("no_front", message)
    front: dict[str, Any] = result.fit.details["front"]
    if member is not None and member >= len(front["members"]):
        last = len(front["members"]) - 1
        raise NotFound("no_member", f"The members of {result.name!r} run from 0 to {last}.")
    return front


def reselect(service: Service, caller: Caller, id: str, chosen: Mapping[str, int]) -> Row:
    """A new finished job whose model has the chosen members."""

    def create(common: dict[str, Any]) -> Row:
        parent = jobs.succeeded(service, caller.project, id)
        with service.database.read() as connection:
            spec = jobs.spec_of(connection, parent)
        moved = _moved(service, parent, spec, chosen)
        return derived.create(
            service, parent, spec, lambda _: moved, ("reselect", dict(chosen)), common
        )

    return records.create_once(service, tables.jobs, caller, ["reselect", id, chosen], create)


def _moved(
    service: Service, parent: Row, spec: JobSpec, chosen: Mapping[str, int]
) -> dict[int, LabelResult]:
    if not isinstance(spec.params, MoSvmParams):
        raise Conflict("no_front", f"Only mo-svm jobs have fronts. This one used {spec.method}.")
    with service.database.read() as connection:
        places = {name: index for index, name in enumerate(labels.names_of(connection, parent.id))}
    moved = {}
    for name, member in chosen.items():
        if name not in places:
            raise InputError("unknown_label", f"The job has no label {name!r}.")
        result = labels.result(service, parent.id, places[name])
        try:
            front_of(result, member)
        except NotFound as error:
            raise InputError(error.code, error.message) from None
        fit = members.reselect(result.fit, result.y, member)
        moved[places[name]] = result.with_fit(fit)
    return moved
