"""The form that starts a job, from nothing or on a `base` job."""

import json
from typing import Annotated, Any, get_args

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from labelfront_api.dependencies import Backend, Filter, Project
from labelfront_api.schemas import Dataset
from labelfront_api.web import picker
from labelfront_api.web.pages import page_router, render
from labelfront_api.work import RequestWork
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import MAX_NAME
from labelfront_runtime.schema import Kind, Schema
from labelfront_service import infos, labels, models, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound

router = page_router()

# These options describe one file, and say nothing of the next one with the same columns.
_OF_ONE_FILE = {"like", "sheet", "encoding", "format", "delimiter", "skip_rows"}
_MOST_NAMED_COLUMNS = 200


@router.get("/new")
async def show_new_job(
    request: Request,
    service: Backend,
    project: Project,
    dataset: Filter = None,
    base: Filter = None,
    label: Annotated[str | None, Query(max_length=MAX_NAME)] = None,
) -> Response:
    row, job = await run_in_threadpool(_find, service, project, dataset, base)
    if job or (row and row.source.get("options", {}).get("like")):  # These take a whole schema.
        values = await RequestWork(request).run(_values, row, job, label, small=True, job=base)
    else:
        values = await run_in_threadpool(_values, service, row, job, label)
    names = list(service.settings.encoders)
    values["encoders"] = names and {"": "None"} | dict(zip(names, names, strict=True))
    values |= {"kinds": get_args(Kind), "deleted": bool(dataset and not row)}
    status = 404 if values["deleted"] else 200
    return await run_in_threadpool(lambda: render(request, "new.html", status, **values))


def _find(
    service: Service, project: str, dataset: str | None, base: str | None
) -> tuple[Row | None, Row | None]:
    job = records.get(service, tables.jobs, project, base) if base else None
    if job and records.check_has_model(job).exclusive:
        raise InputError(
            "base_has_classes",
            "This job cannot be a base. Its labels are classes, which compete for every row, so "
            "training one would move them all. Start a new job instead.",
        )
    try:
        return records.get(service, tables.datasets, project, dataset) if dataset else None, job
    except NotFound:
        return None, job


def _values(
    service: Service, row: Row | None, base: Row | None, label: str | None
) -> dict[str, Any]:
    ready = row if row and row.state == "ready" else None
    counts = picker.trainable_labels(ready.info) if ready else {}
    unlisted = ready.info["labels_total"] - len(ready.info["label_counts"]) if ready else 0
    values: dict[str, Any] = {
        "dataset": row and Dataset.of(row),
        "stored": row and _as_read(service, row),
        "others": picker.datasets_beside(service, ready) if ready else [],
        "counts": sorted(counts.items(), key=lambda each: -each[1]),
        "labels_total": len(counts) + unlisted,
        "base": base,
        "blank": {},
    }
    if base:
        with service.database.read() as connection:
            known = labels.names_of(connection, base.id)
        model = models.schema_of(service, base).model_copy(update={"labels": known})
        values |= {
            "blank": _asked_like(model),
            "offered": picker.datasets_for(service, base.project, model),
            "in_base": counts.keys() & known,
            "wanted": label,
        }
    return values


def _as_read(service: Service, row: Row) -> dict[str, Any]:
    """What the form starts from: a stored dataset, and what was asked when it was read.

    The form never reads `like` other data, which would overrule it. It starts from that data's
    label columns and options instead.
    """
    options = row.source.get("options", {})
    like = infos.like(service, row) if options.get("like") else None
    schema = like.unpack() if like else Schema(format="csv")
    asked = _asked_like(schema)
    own = {name: value for name, value in options.items() if value not in (None, [], {})}
    own.pop("like", None)
    if missing := [*asked["options"].get("missing", []), *own.get("missing", [])]:
        own["missing"] = list(dict.fromkeys(missing))
    has_label_file = row.source.get("has_label_file", False)
    return {
        "dataset": Dataset.of(row).model_dump(
            include={"id", "name", "state", "error", "sha256", "rows", "label_counts"}
        ),
        "labels": row.source.get("labels") or asked["labels"],
        "has_label_file": has_label_file,
        "options": asked["options"] | own,
        "is_like": like is not None,
        "lacks_label_file": not has_label_file
        and bool(schema.label_titles or schema.label_parents or schema.label_codes),
    }


def _asked_like(schema: Schema) -> dict[str, Any]:
    """The label columns and options that read another file as this schema's file was read."""
    named = schema.labels_given or ""
    declares_labels = schema.format in ("arff", "fasttext")
    if not (named or declares_labels) and 0 < len(schema.label_sources) <= _MOST_NAMED_COLUMNS:
        named = json.dumps(schema.label_sources, ensure_ascii=False)
    options = {name: value for name, value in schema.options.items() if name not in _OF_ONE_FILE}
    return {"labels": named, "options": options}
