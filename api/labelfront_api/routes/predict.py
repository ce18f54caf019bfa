"""Prediction with a finished job's model."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from labelfront.model import Model
from labelfront.readers.reading import read_rows
from labelfront_api.dependencies import Backend, Id, Project, heavy, saved
from labelfront_api.problems import documented, explain
from labelfront_api.schemas import Predictions, Rows
from labelfront_api.strictness import check_known
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.rows.objects import rows_from_json
from labelfront_service import jobs, models
from labelfront_service.repeats import check_keys, check_once
from labelfront_service.settings import Settings

router = APIRouter(tags=["prediction"])

# FastAPI gives a route one kind of body, so this one reads and describes its own.
_FILE = {"file": {"type": "string", "format": "binary"}}
_BODIES = {
    "application/json": {"schema": {"$ref": "#/components/schemas/Rows"}},
    "multipart/form-data": {
        "schema": {"type": "object", "properties": _FILE, "required": ["file"]}
    },
}


@router.post(
    "/jobs/{id}/predict",
    response_model=Predictions,
    responses=documented(404, 409, 413, 507),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def predict(
    request: Request,
    service: Backend,
    project: Project,
    id: Id,
    top_k: Annotated[
        int | None, Query(ge=1, lt=2**31, description="Predict the k most probable labels.")
    ] = None,
) -> Response:
    """Score a file in the training data's format, or JSON rows."""
    model = await heavy(request, lambda: models.of(service, jobs.succeeded(service, project, id)))
    multipart = request.headers.get("content-type", "").startswith("multipart/form-data")
    body = await _file(request) if multipart else await request.body()

    def answer() -> str:
        blocks = _blocks(model, body, service.settings)
        predictions = _predictions(model, blocks, top_k, service.settings.max_predict_cells)
        return predictions.model_dump_json(exclude_unset=True)

    return Response(await heavy(request, answer), media_type="application/json")


async def _file(request: Request) -> object:
    form = await request.form(max_files=10)
    names = [name for name, _ in form.multi_items()]
    check_known(names, ["file"], "form field")
    check_once(names, "form field")
    return form.get("file")


def _blocks(model: Model, body: object, settings: Settings) -> Iterator[RawBlock]:
    if isinstance(body, bytes):
        try:
            rows = Rows.model_validate_json(body).rows
        except ValidationError as error:
            raise InputError("invalid_request", explain(error.errors())) from None
        check_keys(body)
        yield from rows_from_json(model.schema, rows)
    elif isinstance(body, UploadFile):
        with TemporaryDirectory() as scratch:
            yield from read_rows(model.schema, saved(body, Path(scratch, "rows")), settings.limits)
    else:
        raise InputError("invalid_request", "The form needs a file, in a field named `file`.")


def _predictions(
    model: Model, blocks: Iterable[RawBlock], top_k: int | None, max_cells: int
) -> Predictions:
    fields: dict[str, Any] = {"predictions": [], "scores": [], "probabilities": []}
    for part in model.answers(blocks, top_k=top_k):
        if (len(fields["scores"]) + len(part["scores"])) * len(model.labels) > max_cells:
            raise LimitError(
                "too_many_predictions",
                f"One request can score {max_cells:,} rows × labels. Send fewer rows, or download "
                "the model and use `labelfront predict`.",
            )
        for name, entries in part.items():
            fields.setdefault(name, []).extend(entries)
    return Predictions.model_construct(labels=model.labels, **fields)
