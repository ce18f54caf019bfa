"""Which files of a folder or a zip archive are a table's parts."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from labelfront.readers.delta import LOG, current_parts
from labelfront.readers.files import File, LocalFile, Member, Part, content_of
from labelfront.readers.options import Limits
from labelfront.readers.source import refusing_damage
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.messages import listed, shown

MAX_PARTS = 100_000
_MAX_MEMBERS = 5_000  # each is found by reading the archive's whole index
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Their folders keep the files of earlier versions, which only their own logs tell apart.
_VERSIONED = {
    r"(^|/)metadata/[^/]*\.metadata\.json(\.gz)?$": "an Iceberg",
    r"(^|/)\.hoodie/": "a Hudi",
}
_NO_DATA = re.compile(
    r"(^|/)(\.[^/]*|_[^/=]*)(/|$)|/$|_\$folder\$$"
    r"|(?i:(^|/)(readme|licen[sc]e|manifest|thumbs\.db|dataset_infos?\.json)(\.(md|txt))?$)"
)
_SPLIT = re.compile(r"(?<![a-z])(train|test|valid|val(?![a-z])|dev(?![a-z])|eval|holdout|trn|tst)")
_PARTITION = re.compile(r"(?<![^/])(?!split=)[^/=]*=[^/]*/")
_MARKER = re.compile(r"(?P<folder>(?:.*/)?)_(?P<state>started|committed)_(?P<id>\d+)")
_WRITTEN = re.compile(r"((?:.*/)?)[^/]*-tid-(\d+)-")  # a file's folder, and the id of its write


def folder_parts(files: Mapping[str, File]) -> list[Part]:
    """The parts, in the order of their names, which are paths within the folder."""
    for pattern, table in _VERSIONED.items():
        if any(re.search(pattern, name) for name in files):
            message = f"The folder is {table} table, which is not read. Export it as Parquet."
            raise InputError("not_data", message)
    roots = {name.rpartition(LOG)[0] for name in files if f"/{LOG}" in f"/{name}"}
    if len(roots) > 1:
        raise InputError("parts_differ", f"There are several Delta tables: {listed([*roots])}.")
    if roots:
        root = roots.pop()
        parts = current_parts({n[len(root) :]: f for n, f in files.items() if n.startswith(root)})
    else:
        names = _committed(data_names(files), files)
        _check_one_table(names, _splits_in)
        parts = [Part(files[name], _partition(name), name=name) for name in names]
    if len(parts) > MAX_PARTS:
        raise LimitError("too_many_parts", f"The folder has more than {MAX_PARTS:,} files.")
    return parts


def check_whole_table(folder: str, exists: Callable[[str], bool]) -> None:
    """A partition's folder keeps deleted rows, of which only its table's log knows."""
    root = re.sub(r"(/[^/=]+=[^/]*)+$", "", folder)
    logs = [f"{root}/_delta_log", f"{root}/.hoodie"]
    if root.endswith("/data"):
        logs.append(f"{root.removesuffix('data')}metadata")  # Iceberg's
    if root != folder and any(map(exists, logs)):
        message = "The folder is one partition of a table, and may hold rows that were deleted."
        raise InputError("not_data", f"{message} Give the table's folder.")


def _committed(names: list[str], files: Mapping[str, File]) -> list[str]:
    """Databricks leaves the files of failed and of overwritten writes, and notes which they are."""
    begun, added, removed = set(), set(), set()
    for marker in filter(None, map(_MARKER.fullmatch, files)):
        folder = marker["folder"]
        begun.add((folder, marker["id"]))
        if marker["state"] == "committed":
            content = content_of(files[marker[0]])
            with refusing_damage(f"file {shown(marker[0])}", ValueError, TypeError, KeyError):
                commit = json.loads(content)
                added |= {folder + name for name in commit["added"]}
                removed |= {folder + name for name in commit.get("removed", ())}
    written = filter(None, map(_WRITTEN.match, names))
    failed = {match.string for match in written if match.groups() in begun} - added
    return sorted(set(names) - failed - removed)


def _splits_in(path: PurePosixPath) -> frozenset[str]:
    return frozenset(_SPLIT.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(path)).lower()))


def _check_one_table(names: list[str], sort: Callable[[PurePosixPath], object]) -> None:
    """Refuses files that differ by `sort`, such as a training set and a test set."""
    paths = {name: PurePosixPath(_PARTITION.sub("", name)) for name in names}
    if len(examples := {sort(path): name for name, path in paths.items()}) > 1:
        raise InputError(
            "not_data",
            f"The folder or zip archive has {listed([*examples.values()])}, which are not the "
            "parts of one table. Give each table by itself.",
        )


def data_names(files: Collection[str]) -> list[str]:
    """Without what Spark, Hadoop and macOS put beside the parts, and S3's keys for folders."""
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents}
    folders |= {""} if len(files) > 1 else set()
    return sorted(name for name in files if name not in folders and not _NO_DATA.search(name))


def _partition(name: str) -> tuple[tuple[str, str | None], ...]:
    """Hive and Spark leave such columns out of the files: year=2024/country=DE/part-0.parquet."""
    steps = (step.partition("=") for step in name.split("/")[:-1])
    return tuple(
        (unquote(key), None if value == _NO_VALUE else unquote(value))
        for key, equals, value in steps
        if key and equals
    )


def local_parts(path: Path) -> list[Part]:
    if not path.is_dir():
        return [Part(LocalFile(path))]
    check_whole_table(path.resolve().as_posix(), os.path.exists)
    files = (file for file in path.rglob("*") if file.is_file())
    return folder_parts({file.relative_to(path).as_posix(): LocalFile(file) for file in files})


def unzipped(part: Part, limits: Limits) -> list[Part]:
    """The parts in a zip archive, or else the part itself. xlsx and npz files are no archives."""
    with part.file.open() as file:
        if file.read(4) != b"PK\x03\x04":
            return [part]
        with refusing_damage("archive"):
            entries = zipfile.ZipFile(file).infolist()
    files = {e.filename: Member(part.file, e.filename, e.file_size) for e in entries}
    names = data_names(files)
    if "xl/workbook.xml" in files or (names and all(name.endswith(".npy") for name in names)):
        return [part]
    if not names and sum(not entry.is_dir() for entry in entries) == 1:
        return [part]
    limits.check_unpacked(sum(entry.file_size for entry in entries))
    if len(names) > _MAX_MEMBERS:
        message = f"The archive has more than {_MAX_MEMBERS:,} files. Give their folder by URL."
        raise LimitError("too_many_parts", message)
    if not names:
        raise InputError("not_data", "The file is a zip archive with no data file in it.")
    if not any(f"/{LOG}" in f"/{name}" for name in files):
        _check_one_table(names, lambda path: path.suffix or re.sub(r"\d", "", path.name))
    within = part.name and f"{part.name}/"
    return [
        replace(each, partition=part.partition + each.partition, name=within + each.name)
        for each in folder_parts(files)
    ]
