"""A job's likeliest labelling mistakes, from its artifacts, and where they are in the data."""

from contextlib import suppress
from typing import Any

from labelfront.checksums import Damaged
from labelfront.reports.places import texts
from labelfront.reports.suspects import suspects
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import nearest, shown
from labelfront_service import artifacts, insights, labels, records
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict


def page(
    service: Service, job: Row, label: str | None, offset: int, limit: int
) -> list[dict[str, Any]]:
    records.check_usable(job)
    if not job.metrics.get("validation"):
        message = "The job held out no row, so it cannot tell which labels are suspect."
        raise InputError("no_validation", message)
    with artifacts.validation(service, job) as file:
        if label is not None and label not in file.labels:
            with service.database.read() as connection:
                if job.spec.get("base") and label in labels.names_of(connection, job.id):
                    raise labels.kept_refusal(label, "Look for its suspects")
            message = f"The job has no label {shown(label)}.{nearest(label, file.labels)}"
            raise InputError("unknown_label", message)
        index = None if label is None else file.labels.index(label)
        found = suspects(file, index, slice(offset, offset + limit))
    titles = labels.titles_of(service, job.id, {each["label"] for each in found})
    return [each | {"title": titles.get(each["label"])} for each in located(service, job, found)]


def located(service: Service, job: Row, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The suspects with `file`, `line` and `text`, which are None once the data is lost."""
    rows = [each["row"] for each in found]
    starts: list[str | None] = [None] * len(rows)
    with suppress(Conflict, Damaged), insights.training_data(service, job) as dataset:
        starts = texts(dataset, rows)
    described = zip(found, insights.places_of(service, job, rows), starts, strict=True)
    return [each | place._asdict() | {"text": text} for each, place, text in described]
