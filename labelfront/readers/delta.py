"""A Delta table's current files and columns, which `deltalake` finds in a copy of its log."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from labelfront.readers.files import LOG_BYTES, File, Part, content_of
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown

LOG = "_delta_log/"
_LOG_FILE = re.compile(LOG + r"(?:(\d{20})\.|_sidecars/)[\w.-]{0,99}(?:json|parquet)")


def current_parts(files: Mapping[str, File]) -> list[Part]:
    if not find_spec("deltalake"):
        raise InputError("extra_missing", "A Delta table needs `pip install 'labelfront[delta]'`.")
    from deltalake import DeltaTable

    with TemporaryDirectory() as folder:
        _copy_log(files, Path(folder))
        try:
            table = DeltaTable(folder)
            added = pa.table(table.get_add_actions()).sort_by("path")
        except Exception as error:  # Its errors have no common base class.
            raise _refusal(f"has a log that cannot be read ({str(error)[:200]!r})") from error
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise _refusal("uses column mapping")
    keys = table.metadata().partition_columns
    schema = pa.schema(each for each in pa.schema(table.schema()) if each.name not in keys)
    wanted = {"path", "partition", "deletion_vector"}.intersection(added.schema.names)
    return [_part(each, files, schema) for each in added.select(list(wanted)).to_pylist()]


def _copy_log(files: Mapping[str, File], folder: Path) -> None:
    """The package cannot look into a zip archive, and needs nothing before the last checkpoint."""
    hint = files.get(f"{LOG}_last_checkpoint")
    version = hint and re.search(rb'"version":\s*(\d{1,20})', content_of(hint))
    first = int(version[1]) if version else 0
    matches = filter(None, map(_LOG_FILE.fullmatch, files))
    names = [match[0] for match in matches if int(match[1] or first) >= first]
    if sum(files[name].size for name in names) > LOG_BYTES:
        raise _refusal(f"has more than {LOG_BYTES:,} bytes of log")
    (folder / LOG / "_sidecars").mkdir(parents=True)
    for name in names:
        (folder / name).write_bytes(content_of(files[name]))


def _part(added: dict[str, Any], files: Mapping[str, File], schema: Any) -> Part:
    if added.get("deletion_vector"):
        raise _refusal("has deletion vectors, which `REORG TABLE … APPLY (PURGE)` removes")
    if (name := unquote(added["path"])) not in files:
        raise _refusal(f"lacks its file {shown(name)}")
    values = (added.get("partition") or {}).items()
    partition = tuple((key, pa.scalar(value).cast(pa.string()).as_py()) for key, value in values)
    return Part(files[name], partition, schema, name)


def _refusal(cause: str) -> InputError:
    return InputError("not_data", f"The Delta table {cause}. Export it as Parquet.")
