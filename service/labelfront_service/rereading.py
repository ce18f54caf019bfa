"""A stored dataset's files, to be read another way."""

from dataclasses import replace
from pathlib import Path

from labelfront_runtime.errors import InputError
from labelfront_service import records, tables
from labelfront_service.context import Service
from labelfront_service.datasets import NewDataset
from labelfront_service.errors import NotFound


def with_data_of(
    service: Service, project: str, id: str, new: NewDataset, file: Path, label_file: Path | None
) -> NewDataset:
    """`new` with that dataset's URL, or with its upload and label file copied to these paths."""
    if new.file or new.url:
        raise InputError("no_data", "Give the data as one of `file`, `url` and `source`.")
    try:
        source = records.get(service, tables.datasets, project, id).source
    except NotFound as error:
        raise InputError(error.code, f"source: {error}") from None
    home = service.storage / f"datasets/{id}"
    if label_file and source.get("has_label_file") and not new.label_file:
        home.download("label-file", label_file)
        new = replace(new, label_file=label_file)
    if source.get("url"):
        return replace(new, url=source["url"])
    home.download("source", file)
    return replace(new, file=file, file_name=source.get("file_name"))
