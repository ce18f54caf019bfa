"""The stored datasets that a form offers. `templates/picker.html` shows them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from labelfront_service import records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row

_ROWS_AT_ONCE = 100  # A whole row holds up to 2,000 labels.


class OfferedDataset(NamedTuple):
    id: str
    name: str | None
    sha256: str
    created_at: float
    labels: str | None  # the label columns, as they were named
    sheet: str | None
    like: str | None
    rows: int
    labels_total: int
    format: str
    columns: list[dict[str, Any]]


def stored_datasets(service: Service, project: str, columns: bool = False) -> list[OfferedDataset]:
    """All that are ready, newest first. Their `columns` are empty unless they are asked for."""
    return [
        OfferedDataset(
            **{name: getattr(row, name) for name in ("id", "name", "sha256", "created_at")},
            **{name: row.source.get("options", {}).get(name) for name in ("sheet", "like")},
            **{name: row.info[name] for name in ("rows", "labels_total", "format")},
            labels=row.source.get("labels"),
            columns=row.info["columns"] if columns else [],
        )
        for row in ready_datasets(service, project)
    ]


def ready_datasets(service: Service, project: str) -> Iterator[Row]:
    cursor = None
    while True:
        query = records.Query(state="ready", cursor=cursor, limit=_ROWS_AT_ONCE)
        rows, cursor = records.page(service, tables.datasets, project, query)
        yield from rows
        if cursor is None:
            return
