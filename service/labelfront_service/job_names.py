"""Default names for the jobs that a list could not otherwise tell apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from labelfront.spec import JobSpec
from labelfront_service.database import Row
from labelfront_service.tables import datasets, jobs

NAMED_FILES = 3
_UPDATED = ", updated with "
# These keep a whole name within the 200 characters that a user's may have.
_FILE_CHARACTERS, _STEM_CHARACTERS, _LABEL_CHARACTERS, _CHANGE_CHARACTERS = 55, 90, 30, 105


def name_for(connection: sa.Connection, spec: JobSpec, values: Mapping[str, Any]) -> str | None:
    """The name of a new job, whose other columns are `values`."""
    parent = connection.execute(jobs.select().filter_by(id=values.get("parent"))).first()
    if parent is not None and values.get("origin") == "retry":
        return parent.name or None
    if parent is not None and values.get("model"):
        rows, model = (
            files_in_words(connection, [spec.test_dataset or ""]),
            _called(connection, parent),
        )
        top = f", top {values['top_k']}" if values.get("top_k") else ""
        return f"{rows} scored with {_cut(model, _STEM_CHARACTERS)}{top}"
    if parent is not None and values.get("change"):
        # Only the last change is named, or a name would grow with every week's.
        stem = _called(connection, parent).removesuffix(_suffix(parent.change))
        return _cut(stem, _STEM_CHARACTERS) + _suffix(values["change"])
    if parent is not None and spec.base and not spec.name:
        # Only the first and the last files are named, for the same reason.
        stem = _called(connection, parent).removesuffix(_suffix(parent.change))
        stem = _cut(stem.partition(_UPDATED)[0], _STEM_CHARACTERS)
        return stem + _UPDATED + _cut(files_in_words(connection, spec.datasets), _STEM_CHARACTERS)
    return spec.name or (files_in_words(connection, spec.datasets) if spec.datasets[1:] else None)


def change_in_words(asked: Mapping[str, Any] | int) -> str:
    """`asked` is a `Target.asked`, or a member of a front."""
    if isinstance(asked, int):
        return f"member {asked}"
    if "never" in asked:
        return "banned" if asked["never"] else "ban lifted"
    if "probability" in asked:
        return f"probability {asked['probability']:.3g}"
    if "min_precision" in asked:
        return f"precision of {asked['min_precision']:g} or more"
    return f"best F{asked['beta']:g}" if "beta" in asked else f"best {asked['metric']}"


def brief_in_words(brief: Mapping[str, Any]) -> str:
    """`brief` is a job's column `change`."""
    rest, parts = "other labels" if brief["count"] > 1 else "all labels", []
    for label, asked in brief["first"].items():
        subject = rest if label == "*" else _cut(label, _LABEL_CHARACTERS)
        parts.append(f"{subject}: {change_in_words(asked)}")
    more = brief["count"] - len(parts)
    return "; ".join([*parts, f"and {more:,} more"] if more else parts)


def _suffix(brief: Mapping[str, Any] | None) -> str:
    return f" ({_cut(brief_in_words(brief), _CHANGE_CHARACTERS)})" if brief else ""


def _called(connection: sa.Connection, job: Row) -> str:
    given = job.spec["dataset"]
    return job.name or files_in_words(connection, [given] if isinstance(given, str) else given)


def files_in_words(connection: sa.Connection, ids: Sequence[str]) -> str:
    shown, more = ids[:NAMED_FILES], len(ids) - NAMED_FILES
    query = sa.select(*datasets.c["id", "name", "source"]).where(datasets.c.id.in_(shown))
    named = {row.id: row.name or row.source.get("file_name") for row in connection.execute(query)}
    files = [_cut(named.get(id) or id, _FILE_CHARACTERS) for id in shown]
    return " + ".join([*files, f"{more:,} more"] if more > 0 else files)


def _cut(text: str, most: int) -> str:
    text = "".join(each if each >= " " else " " for each in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"
