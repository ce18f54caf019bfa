"""A label's front, and the members that a user chooses from it."""

from collections.abc import Mapping
from typing import Any

from labelfront.decisions.targets import indices_of
from labelfront.learners.in_use import InUse
from labelfront.learners.result import LabelResult
from labelfront.stages.cohorts import cohorts_of
from labelfront.stages.job import StoredJob
from labelfront_runtime.errors import InputError
from labelfront_service.errors import Conflict, NotFound
from labelfront_service.labels import kept_refusal


def with_front(results: InUse, index: int, member: int | None = None) -> LabelResult:
    """The result that has the label's front, which two classes share. It must have `member`."""
    result = results.trained(index)
    if "front" not in result.fit.details:
        cause = (
            "all its rows are of one class" if result.label.constant else "only mo-svm builds one"
        )
        raise NotFound("no_front", f"{result.name!r} has no front: {cause}.")
    if member is not None and member >= (count := len(front_of(result)["members"])):
        raise NotFound("no_member", f"The members of {result.name!r} run from 0 to {count - 1}.")
    return result


def front_of(result: LabelResult) -> dict[str, Any]:
    return dict(result.fit.details["front"], label=result.name)


def chosen_members(job: StoredJob, asked: Mapping[str, int]) -> dict[str, int]:
    """The members, by the label that has the front."""
    for kept in cohorts_of(job)[:-1] if asked else ():
        for name in filter(asked.__contains__, kept.job.table.names[kept.in_use]):
            raise kept_refusal(name, "Choose its member")
    if asked and (method := job.record.provenance["method"]) != "mo-svm":
        raise Conflict("no_front", f"Only mo-svm jobs have fronts. This one used {method}.")
    chosen: dict[str, int] = {}
    for index, member in zip(indices_of(job.table, list(asked)), asked.values(), strict=True):
        try:
            name = with_front(job.results, index, member).name
        except NotFound as error:
            raise InputError(error.code, error.message) from None
        if chosen.setdefault(name, member) != member:
            raise InputError("no_member", "Two classes share one front, so choose one member.")
    return chosen
