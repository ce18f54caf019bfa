"""The stored datasets that a form offers. `templates/picker.html` shows them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from labelfront_runtime.names import Names
from labelfront_runtime.schema import NO_FEATURES, Schema
from labelfront_service import dataset_roles, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row

_ROWS_AT_ONCE = 100  # A whole row holds up to 2,000 labels.

Outline = Mapping[str, Any]


class OfferedDataset(NamedTuple):
    id: str
    name: str | None
    created_at: float
    labels: str | None  # the label columns, as they were named
    sheet: str | None
    rows: int
    added_labels: list[str]

    @classmethod
    def of(cls, row: Row, known: Mapping[str, int] | None = None) -> Self:
        """`known` has all labels of the data that it would be added to."""
        own = trainable_labels(row.info).items()
        added = [] if known is None else [name for name, rows in own if rows and name not in known]
        labels = row.source.get("labels")
        return cls(row.id, row.name, row.created_at, labels, _sheet(row), row.info["rows"], added)


def stored_datasets(service: Service, project: str) -> list[OfferedDataset]:
    """All that are ready, newest first."""
    return [OfferedDataset.of(row) for row in _ready(service, project)]


def datasets_beside(service: Service, dataset: Row) -> list[OfferedDataset]:
    """Those that a job can train on together with this one, but for other readings of its rows."""
    own = dataset.info
    known = trainable_labels(own) if own["labels_total"] == len(own["label_counts"]) else None

    def fits(other: Outline) -> bool:
        if not (own["columns"] and other["columns"]):
            return (own["columns"], own["format"]) == (other["columns"], other["format"])
        return _has(own, _features(other)) and _has(other, _features(own))

    return [
        OfferedDataset.of(row, known)
        for row in _for_training(service, dataset.project)
        if (row.sha256, _sheet(row)) != (dataset.sha256, _sheet(dataset)) and fits(row.info)
    ]


def datasets_for(service: Service, project: str, model: Schema) -> list[OfferedDataset]:
    """Those that have the features of this model, to train more of its labels on."""
    known, named = dict.fromkeys(model.labels, 1), model.width is None
    return [
        OfferedDataset.of(row, known)
        for row in _for_training(service, project)
        if named == bool(row.info["columns"]) and _has(row.info, model.feature_names)
    ]


def trainable_labels(outline: Outline) -> dict[str, int]:
    """The positives of the commonest labels, with those that reading `like` has left out."""
    return {**outline["label_counts"], **outline.get("unseen_labels", {})}


def _for_training(service: Service, project: str) -> Iterator[Row]:
    tests = dataset_roles.held_out(service, project)
    for row in _ready(service, project):
        if row.id not in tests and any(trainable_labels(row.info).values()):
            yield row


def _ready(service: Service, project: str) -> Iterator[Row]:
    cursor = None
    while True:
        query = records.Query(state="ready", cursor=cursor, limit=_ROWS_AT_ONCE)
        rows, cursor = records.page(service, tables.datasets, project, query)
        yield from rows
        if cursor is None:
            return


def _sheet(dataset: Row) -> str | None:
    sheet: str | None = dataset.source.get("options", {}).get("sheet")
    return sheet


def _features(outline: Outline) -> list[str]:
    return [column["name"] for column in outline["columns"] if column["kind"] not in NO_FEATURES]


def _has(outline: Outline, features: list[str]) -> bool:
    return None not in Names(column["name"] for column in outline["columns"]).match(features)
