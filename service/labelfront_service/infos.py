"""What the database knows of a dataset.

Its row has an outline, which does not grow with the labels. The whole `DatasetInfo` lies beside it,
packed, and only a worker or a child of the API unpacks it.
"""

from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from labelfront.dataset.info import DatasetInfo
from labelfront_runtime.schema import Schema
from labelfront_service.compression import compressed, decompressed
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict
from labelfront_service.outages import outlasting
from labelfront_service.tables import dataset_documents, datasets

OUTLINED_LABELS = 2000


def outline(info: DatasetInfo, most: int | None = OUTLINED_LABELS) -> dict[str, Any]:
    """It names the `most` commonest labels, in the dataset's order."""
    parents, titles = info.label_parents, info.reading.label_titles
    if most is None or len(info.labels) <= most:
        counts = dict(zip(info.labels, info.label_counts, strict=True))
    else:
        commonest = np.sort(np.argsort(-np.array(info.label_counts), kind="stable")[:most])
        counts = {info.labels[index]: info.label_counts[index] for index in commonest.tolist()}
        parents = {name: parents[name] for name in counts if name in parents}
        titles = info.reading.titles_of(counts)
    return info.model_dump(include={"rows", "features", "columns", "warnings", "stored_bytes"}) | {
        "format": info.reading.format,
        "exclusive": info.exclusive,
        "labels_total": len(info.labels),
        "labels_unused": len(info.unused_labels),
        "label_counts": counts,
        "unseen_labels": dict(Counter(info.unseen_labels).most_common(OUTLINED_LABELS)),
        "label_parents": parents,
        "label_titles": titles,
    }


class PackedInfo(NamedTuple):
    outline: dict[str, Any]
    content: bytes

    @classmethod
    def of(cls, info: DatasetInfo) -> Self:
        return cls(outline(info), compressed(info.model_dump_json().encode()))

    def unpack(self) -> DatasetInfo:
        return DatasetInfo.model_validate_json(decompressed(self.content))


def packed(service: Service, dataset: Row) -> PackedInfo:
    """Of a dataset whose row has an outline."""
    if (content := _document(service, dataset.id, "info")) is None:
        raise Conflict("dataset_deleted", f"Dataset {dataset.id} was deleted during the request.")
    return PackedInfo(dataset.info, content)


def load(service: Service, dataset: Row) -> DatasetInfo:
    return packed(service, dataset).unpack()


def record(connection: sa.Connection, id: str, info: PackedInfo, **values: Any) -> None:
    """`values` are further columns of the dataset's row."""
    connection.execute(datasets.update().filter_by(id=id).values(info=info.outline, **values))
    _record(connection, id, "info", info.content)


class PackedSchema(NamedTuple):
    """The schema that a dataset is read `like`. It outlasts the dataset or job that it is of."""

    content: bytes

    @classmethod
    def of(cls, schema: Schema) -> Self:
        return cls(compressed(schema.model_dump_json().encode()))

    def unpack(self) -> Schema:
        return Schema.model_validate_json(decompressed(self.content))


def like(service: Service, dataset: Row) -> PackedSchema | None:
    content = _document(service, dataset.id, "like")
    return None if content is None else PackedSchema(content)


def record_like(connection: sa.Connection, id: str, schema: PackedSchema) -> None:
    _record(connection, id, "like", schema.content)


def _document(service: Service, id: str, kind: str) -> bytes | None:
    def read() -> bytes | None:
        query = sa.select(dataset_documents.c.content).filter_by(dataset=id, kind=kind)
        with service.database.read() as connection:
            content: bytes | None = connection.scalar(query)
        return content

    return outlasting(read, service.storage.outage_seconds)


def _record(connection: sa.Connection, id: str, kind: str, content: bytes) -> None:
    connection.execute(dataset_documents.delete().filter_by(dataset=id, kind=kind))
    connection.execute(
        dataset_documents.insert(), {"dataset": id, "kind": kind, "content": content}
    )
