"""Prediction with a finished job's model, or with the one that a name points at."""

from collections.abc import Callable, Coroutine
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.datastructures import QueryParams, UploadFile

from labelfront.checksums import Damaged
from labelfront_api import predictions
from labelfront_api.dependencies import Id, reporting_deletions
from labelfront_api.predictions import SentRows
from labelfront_api.problems import documented
from labelfront_api.schemas import NamedPredictions, PredictionQuery, Predictions
from labelfront_api.served import ServedJob, ServedJobs
from labelfront_api.strictness import check_known
from labelfront_api.work import SMALL_BYTES, RequestWork, Work, json_response
from labelfront_runtime.errors import InputError
from labelfront_service import deletions, jobs, model_names, tables
from labelfront_service.errors import FileMissing
from labelfront_service.repeats import check_once

_ID = TypeAdapter[str](Id)
_reporting_deletions = asynccontextmanager(reporting_deletions)


class _DirectRoute(APIRoute):
    """Calls the endpoint itself, since FastAPI takes longer over its arguments than a model takes
    over one row. A request whose parameters are at fault is left to FastAPI to refuse."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        general = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                [name] = map(_ID.validate_python, request.path_params.values())
                query = _query(request.scope["query_string"])
            except ValueError:
                return await general(request)
            async with _reporting_deletions(request), RequestWork(request) as work:
                response: Response = await self.endpoint(request, work, name, query)
                return response

        return handle


@lru_cache(maxsize=64)
def _query(text: bytes) -> PredictionQuery:
    given = QueryParams(text)
    if len(given) < len(given.multi_items()):
        raise ValueError("a parameter is repeated")
    return PredictionQuery.model_validate(dict(given), extra="forbid")


router = APIRouter(
    tags=["prediction"], responses=documented(404, 409, 410, 413, 507), route_class=_DirectRoute
)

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
async def predict(request: Request, work: Work, id: Id, query: Asked) -> Response:
    """Score a file in the training data's format, or JSON rows."""
    job = await request.app.state.served.find(jobs.succeeded, request.state.project, id)
    deletions.note_found(tables.jobs, id)
    return await _answer(work, job, await _rows(request, work), query, {})


@router.post("/models/{name}/predict", response_model=NamedPredictions, openapi_extra=_EXTRA)
async def predict_by_name(request: Request, work: Work, name: Id, query: Asked) -> Response:
    """As a job's. All rows are answered by one job, which the answer names."""
    served: ServedJobs = request.app.state.served
    current = partial(served.find, model_names.job_of, request.state.project, name)
    job = await current()
    rows = await _rows(request, work)
    while True:
        try:
            return await _answer(work, job, rows, query, {"job": job.id})
        except (Damaged, FileMissing):  # unless the name has moved on, and that job was deleted
            before, job = job, await current()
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
    work: RequestWork, job: ServedJob, rows: SentRows, query: PredictionQuery, head: dict[str, str]
) -> Response:
    most = min(SMALL_BYTES, max(ROW_BYTES, SMALL_BYTES_TIMES_LABELS // job.labels))
    arguments = job.model, rows, query, head, (out := work.new_file())
    content = await work.run(predictions.answer, *arguments, small=rows.size <= most, job=job.id)
    return json_response(content, out)
