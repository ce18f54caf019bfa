"""What users call the files that a dataset was read from."""

from collections import Counter
from pathlib import PureWindowsPath

from labelfront_service import records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row


def posted_name(filename: str | None) -> str | None:
    """Clients make up names such as `blob` for data that is no file, and these have no suffix."""
    printable = "".join(filter(str.isprintable, filename or ""))
    path = PureWindowsPath(printable)  # It knows both kinds of slash.
    return path.name[-255:] if path.suffix else None


def upload_name(dataset: Row) -> str | None:
    url = dataset.source.get("url")
    name: str | None = url.rpartition("/")[2] if url else dataset.source.get("file_name")
    return name or dataset.name


def upload_names(service: Service, dataset: Row) -> list[str | None]:
    """One name, or for a union one for each of its datasets, which tells it from the others."""
    ids = dataset.source.get("parts", [])
    parts = [records.get(service, tables.datasets, dataset.project, id) for id in ids] or [dataset]
    if not parts[1:]:
        return [upload_name(parts[0])]
    files = [upload_name(part) or part.id for part in parts]
    pairs = Counter((file, part.name) for file, part in zip(files, parts, strict=True))
    names: list[str | None] = []
    for file, part in zip(files, parts, strict=True):
        name_tells = part.name not in (None, file) and pairs[file, part.name] == 1
        mark = part.name if name_tells else part.id
        names.append(file if files.count(file) == 1 else f"{file} ({mark})")
    return names
