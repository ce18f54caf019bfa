"""The job that another one names as its `base`."""

from contextlib import suppress

import sqlalchemy as sa
from pydantic import ValidationError

from labelfront.model.excerpts import stored_document
from labelfront.spec import JobSpec
from labelfront.stages.base import Base
from labelfront.stages.base_checks import BaseOutline, check_base
from labelfront.stages.files import Stored
from labelfront.stages.score import StoredModel
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_service import artifacts, datasets, labels, models, records, tables, trained
from labelfront_service.context import Files, Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound


def usable(connection: sa.Connection, project: str, id: str, *, lock: bool = False) -> Row:
    """Locked, it cannot be deleted under a new job."""
    try:
        return records.check_usable(records.find(connection, tables.jobs, project, id, lock=lock))
    except NotFound as error:
        raise InputError(error.code, f"base: {error}") from None


def outline(service: Files, base: Row) -> BaseOutline:
    with artifacts.reading(service, base, models.NAME) as (read, _):
        return BaseOutline.of(stored_document(read))


def checked(service: Service, base: Row, spec: JobSpec) -> tuple[JobSpec, BaseOutline]:
    """The spec with the base's values for what it leaves out, if the two go together."""
    earlier, model = JobSpec(**base.spec), outline(service, base)
    try:
        spec = spec.following(earlier)
    except ValidationError as error:
        causes = (
            f"{'.'.join(['params', *map(str, e['loc'])])}: {e['msg']}" for e in error.errors()
        )
        message = f"{'; '.join(causes)}. What is not given follows the base, of {earlier.method}."
        raise InputError("invalid_request", message) from None
    check_base(model, earlier, spec)
    trained.open_job(service, base)  # A job of an earlier release gets its table now.
    return spec, model


def has_rows_of(base: Row, spec: JobSpec) -> bool:
    """Whether the job can train on the base's own dataset, which needs no second reading."""
    earlier = JobSpec(**base.spec)
    same = spec.datasets == earlier.datasets and spec.split_column == earlier.split_column
    return same and not earlier.by_name


def open_base(service: Service, base: Row, spec: JobSpec, indices: Array) -> Base:
    """`indices` are those of the labels that the job trains."""
    model = StoredModel(service.storage / base.folder, Stored(**artifacts.find(base, models.NAME)))
    results, training = labels.results(service, base.id, base.labels_total), None
    with suppress(NotFound):
        row = records.get(service, tables.datasets, base.project, base.dataset)
        training = datasets.open_stored(service, row)
    views, tuned = (getattr(spec.params, name, None) for name in ("views", "fine_tune"))
    return Base(base.id, model, results, training, indices, views and tuple(views), bool(tuned))
