"""Prediction with a finished job's model, or with the one that a name points at."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.datastructures import UploadFile

from labelfront.checksums import Damaged
from labelfront_api import predictions
from labelfront_api.dependencies import Backend, Id, Project
from labelfront_api.predictions import SentRows
from labelfront_api.problems import documented
from labelfront_api.schemas import NamedPredictions, PredictionQuery, Predictions
from labelfront_api.strictness import check_known
from labelfront_api.work import SMALL_BYTES, RequestWork, Work
from labelfront_runtime.errors import InputError
from labelfront_service import jobs, model_names
from labelfront_service.database import Row
from labelfront_service.errors import FileMissing
from labelfront_service.models import ModelArtifact
from labelfront_service.repeats import check_once

router = APIRouter(tags=["prediction"], responses=documented(404, 409, 410, 413, 507))

ROW_BYTES = 4096  # a request of this size is small, however many labels there are
SMALL_BYTES_TIMES_LABELS = 2**22

Asked = Annotated[PredictionQuery, Query()]

# FastAPI gives a route one kind of body, so these read and describe their own.
_FILE = {"file": {"type": "string", "format": "binary"}}
_BODIES = {
    "application/json": {"schema": {"$ref": "#/components/schemas/Rows"}},
    "multipart/form-data": {
        "schema": {"type": "object", "properties": _FILE, "required": ["file"]}
    },
}
_EXTRA: dict[str, Any] = {"requestBody": {"required": True, "content": _BODIES}}


@router.post("/jobs/{id}/predict", response_model=Predictions, openapi_extra=_EXTRA)
async def predict(
    request: Request, work: Work, service: Backend, project: Project, id: Id, query: Asked
) -> Response:
    """Score a file in the training data's format, or JSON rows."""
    job = await run_in_threadpool(jobs.succeeded, service, project, id)
    return await _answer(work, job, await _rows(request, work), query, {})


@router.post("/models/{name}/predict", response_model=NamedPredictions, openapi_extra=_EXTRA)
async def predict_by_name(
    request: Request, work: Work, service: Backend, project: Project, name: Id, query: Asked
) -> Response:
    """As a job's. All rows are answered by one job, which the answer names."""
    current = partial(model_names.job_of, service, project, name)
    job = await run_in_threadpool(current)
    rows = await _rows(request, work)
    while True:
        try:
            return await _answer(work, job, rows, query, {"job": job.id})
        except (Damaged, FileMissing):  # unless the name has moved on, and that job was deleted
            before, job = job, await run_in_threadpool(current)
            if job.id == before.id:
                raise


async def _rows(request: Request, work: RequestWork) -> SentRows:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return SentRows(await work.body(), is_json=True)
    async with request.form(max_files=10) as form:
        names = [name for name, _ in form.multi_items()]
        check_known(names, ["file"], "form field")
        check_once(names, "form field")
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError("invalid_request", "The form needs a file, in a field named `file`.")
        return SentRows(await work.saved(file), is_json=False)


async def _answer(
    work: RequestWork, job: Row, rows: SentRows, query: PredictionQuery, head: dict[str, str]
) -> Response:
    most = min(SMALL_BYTES, max(ROW_BYTES, SMALL_BYTES_TIMES_LABELS // job.labels_total))
    arguments = ModelArtifact.of(job), rows, query, head, (out := work.new_file())
    content = await work.run(predictions.answer, *arguments, small=rows.size <= most, job=job.id)
    if content is not None:
        return Response(content, media_type="application/json")

    def chunks() -> Iterator[bytes]:
        with out.open("rb") as file:
            yield from iter(partial(file.read, SMALL_BYTES), b"")

    headers = {"Content-Length": str(out.stat().st_size)}
    return StreamingResponse(chunks(), headers=headers, media_type="application/json")
