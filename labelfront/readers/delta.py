"""A Delta table's current files, by its log.

The folder also holds the files that later versions removed. The `deltalake` package would want
its own way to storage, and could not look into a zip archive.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from labelfront.cancel import checkpoint
from labelfront.readers.files import File, Part
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown

LOG = "_delta_log/"
_COMMIT = re.compile(LOG + r"(\d{20})\.json")
_CHECKPOINT = re.compile(LOG + r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_LOG_BYTES = 2**28
_HARMLESS = {"timestampNtz", "deletionVectors", "columnMapping", "vacuumProtocolCheck"}

Action = dict[str, Any]


def current_parts(files: Mapping[str, File]) -> list[Part]:
    live: dict[str, Action] = {}
    settings: Action = {}
    features: set[str] = set()
    try:
        for action in _actions(files):
            if added := action.get("add"):
                live[added["path"]] = added
            elif removed := action.get("remove"):
                # One commit may add a file with a deletion vector, and remove it without.
                kept = live.get(removed["path"], {}).get("deletionVector")
                if kept == removed.get("deletionVector"):
                    live.pop(removed["path"], None)
            elif described := action.get("metaData"):
                settings = dict(described.get("configuration") or {})
            elif protocol := action.get("protocol"):
                features = set(protocol.get("readerFeatures") or ())
        if settings.get("delta.columnMapping.mode", "none") != "none":
            raise _refusal("uses column mapping")
        if any(added.get("deletionVector") for added in live.values()):
            raise _refusal("uses deletion vectors")
        if unknown := features - _HARMLESS:
            raise _refusal(f"uses the feature {shown(min(unknown))}")
        return [_part(live[path], files) for path in sorted(live)]
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, pa.ArrowException):
        raise _refusal("has a damaged log") from None


def _refusal(cause: str) -> InputError:
    message = f"The folder is a Delta table that {cause}, so it is not read. Export it as Parquet."
    return InputError("not_data", message)


def _part(added: Action, files: Mapping[str, File]) -> Part:
    if (name := unquote(added["path"])) not in files:
        raise _refusal(f"lacks its file {shown(name)}")
    values = dict(added.get("partitionValues") or {})
    return Part(files[name], tuple((str(k), str(v) if v else None) for k, v in values.items()))


def _actions(files: Mapping[str, File]) -> Iterator[Action]:
    """Those of the last whole checkpoint, and of each commit since."""
    commits = {int(found[1]): found[0] for found in map(_COMMIT.fullmatch, files) if found}
    checkpoints: dict[tuple[int, int], list[str]] = {}
    for found in filter(None, map(_CHECKPOINT.fullmatch, files)):
        checkpoints.setdefault((int(found[1]), int(found[2] or 1)), []).append(found[0])
    whole = [key for key, names in checkpoints.items() if len(names) == key[1]]
    start, count = max(whole, default=(-1, 0))
    versions = sorted(version for version in commits if version > start)
    if versions != list(range(start + 1, start + 1 + len(versions))) or not (whole or versions):
        raise _refusal("has gaps in its log")
    saved, later = checkpoints.get((start, count), []), [commits[each] for each in versions]
    if sum(files[name].size for name in saved + later) > _LOG_BYTES:
        raise _refusal(f"has more than {_LOG_BYTES:,} bytes of log")
    for name in saved:
        with files[name].open() as file:
            parquet = pq.ParquetFile(file)
            wanted = {"add", "metaData", "protocol"}.intersection(parquet.schema_arrow.names)
            for batch in parquet.iter_batches(1024, columns=sorted(wanted), use_threads=False):
                checkpoint()
                yield from batch.to_pylist()
    for name in later:
        checkpoint()
        with files[name].open() as file:
            yield from (json.loads(line) for line in file if line.strip())
