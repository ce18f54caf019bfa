"""Posting, listing, renaming and deleting datasets."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from labelfront.readers.options import ReadOptions
from labelfront.spec import Name
from labelfront_api import handover
from labelfront_api.addresses import location
from labelfront_api.dependencies import Backend, Caller, Filter, Id, Limit, Project
from labelfront_api.problems import documented, explain
from labelfront_api.schemas import Dataset, DatasetState, Page, Renaming
from labelfront_api.work import RequestWork, Work
from labelfront_runtime.errors import InputError
from labelfront_service import datasets, infos, records, rereading, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict
from labelfront_service.file_names import posted_name
from labelfront_service.repeats import check_keys

router = APIRouter(prefix="/datasets", tags=["datasets"])

MOST_LISTED_LABELS = 200_000  # A list leaves most labels out of a dataset that has more.


class DatasetForm(BaseModel, extra="forbid"):
    file: UploadFile | None = Field(None, description="The data, in any format, compressed or not.")
    url: str | None = Field(None, description="In place of `file`: an allowed s3:// URL or path.")
    source: Name | None = Field(None, description="In place of `file`: a dataset, to read again.")
    keep_label_file: bool = Field(False, description="With `source`: use its label file too.")
    label_file: UploadFile | None = Field(None, description="Mulan XML, or one label a line.")
    labels: str | None = Field(None, description="Names or patterns of the label columns.")
    options: str | None = Field(None, description="`ReadOptions`, as JSON.")
    name: Name | None = None


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=documented(409, 413, 507) | {202: {"model": Dataset, "description": "Being read."}},
)
async def create_dataset(
    request: Request,
    work: Work,
    service: Backend,
    caller: Caller,
    form: Annotated[DatasetForm, Form(media_type="multipart/form-data")],
) -> Response:
    """Store a dataset. A large one, or one given by URL, is read in the background."""
    check_keys(form.options or "")
    try:
        options = ReadOptions.model_validate_json(form.options or "{}")
    except ValidationError as error:
        raise InputError("invalid_options", explain(error.errors(), "options")) from None

    new = datasets.NewDataset(
        file=await work.saved(form.file) if form.file else None,
        file_name=posted_name(form.file.filename) if form.file else None,
        url=form.url or None,
        label_file=await work.saved(form.label_file) if form.label_file else None,
        labels=form.labels or None,
        options=options,
        name=form.name,
    )
    if form.source:
        copies = work.new_file(), work.new_file() if form.keep_label_file else None
        arguments = service, caller.project, form.source, new, *copies
        new = await run_in_threadpool(rereading.with_data_of, *arguments)
    dataset = await _create(work, service, caller, new)
    response = await _answer(work, dataset)
    response.status_code = 201 if dataset.state == "ready" else 202
    response.headers["Location"] = location(request, f"/v1/datasets/{dataset.id}")
    return response


async def _answer(work: RequestWork, row: Row) -> Response:
    if _lacks_labels(row):
        return await work.answer(_whole, row)
    return Response(Dataset.of(row).model_dump_json(), media_type="application/json")


def _lacks_labels(row: Row) -> bool:
    return bool(row.info) and row.info["labels_total"] > len(row.info["label_counts"])


def _whole(service: Service, row: Row) -> Dataset:
    return Dataset.of(row, infos.outline(infos.load(service, row), None))


def _is_completed(row: Row) -> bool:
    """Whether a list shows more labels of it than its row has."""
    return _lacks_labels(row) and row.info["labels_total"] <= MOST_LISTED_LABELS


def _page(service: Service, rows: list[Row], following: str | None) -> Page[Dataset]:
    items = []
    for row in rows:
        with suppress(Conflict):  # It has been deleted meanwhile.
            items.append(_whole(service, row) if _is_completed(row) else Dataset.of(row))
    return Page(items=items, next=following)


async def _create(
    work: RequestWork, service: Service, caller: records.Caller, new: datasets.NewDataset
) -> Row:
    size = new.file.stat().st_size if new.file else None
    if size is None or size > service.settings.background_bytes:  # it is only stored
        return await handover.store(work, service, caller, new)
    if size >= handover.LEAST_BYTES and (
        row := await handover.read_by_workers(work, service, caller, new)
    ):
        return row
    return await handover.in_child(work, service, caller, new)


@router.get("", response_model=Page[Dataset])
async def list_datasets(
    work: Work,
    service: Backend,
    project: Project,
    state: DatasetState | None = None,
    name: Filter = None,
    cursor: Filter = None,
    limit: Limit = 100,
) -> Page[Dataset] | Response:
    """The project's datasets, newest first."""
    query = records.Query(state, name, cursor, limit)
    listed = await run_in_threadpool(records.page, service, tables.datasets, project, query)
    if any(map(_is_completed, listed[0])):
        return await work.answer(_page, *listed)
    return await run_in_threadpool(_page, service, *listed)


@router.get("/{id}", response_model=Dataset, responses=documented(404))
async def get_dataset(work: Work, service: Backend, project: Project, id: Id) -> Response:
    """A dataset, and how it was understood."""
    row = await run_in_threadpool(records.get, service, tables.datasets, project, id)
    return await _answer(work, row)


@router.patch("/{id}", response_model=Dataset, responses=documented(404, 413, 507))
async def rename_dataset(
    work: Work, service: Backend, project: Project, id: Id, body: Renaming
) -> Response:
    """Give a dataset another name, in any state."""
    row = await run_in_threadpool(records.rename, service, tables.datasets, project, id, body.name)
    return await _answer(work, row)


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
def delete_dataset(
    service: Backend,
    project: Project,
    id: Id,
    unused: Annotated[
        bool, Query(description="Refuse if any job names it, finished or not.")
    ] = False,
) -> None:
    """Delete a dataset that no unfinished job uses. Finished models keep predicting."""
    datasets.delete(service, project, id, unused=unused)
