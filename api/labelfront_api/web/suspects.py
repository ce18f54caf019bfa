"""A label's suspect rows, as a file for a spreadsheet."""

import pyarrow as pa
from fastapi import Response

from labelfront_api.dependencies import Index
from labelfront_api.routes.jobs import OwnJob
from labelfront_api.web.pages import HEADERS, page_router
from labelfront_api.work import Work
from labelfront_runtime.tables import csv_cells, id_names
from labelfront_service import labels, suspects
from labelfront_service.context import Service
from labelfront_service.database import Row

router = page_router()

MOST_ROWS = 100_000


@router.get("/jobs/{id}/labels/{index}/suspects.csv")
async def download_suspects(work: Work, job: OwnJob, index: Index) -> Response:
    content = await work.run(_table, job, index, small=True)
    saved_as = {"Content-Disposition": f'attachment; filename="suspects-{index}.csv"'}
    return Response(content, headers=HEADERS | saved_as, media_type="text/csv")


def _table(service: Service, job: Row, index: int) -> str:
    """`row` counts from 0, as in the API and in `validation.parquet`."""
    found = suspects.page(
        service, job, labels.StoredResults(service, job)[index].name, 0, MOST_ROWS
    )
    names = ["row", "label", "given", "probability", "file", "line", "text"]
    ids = list(found[0]["ids"]) if found else []
    rows = [[*names, *id_names(ids, names)]]
    for each in found:
        figures = str(int(each["given"])), f"{each['probability']:.6f}"
        cells = each["row"], each["label"], *figures, each["file"], each["line"], each["text"]
        keys = (each["ids"][name] for name in ids)
        rows.append(["" if cell is None else str(cell) for cell in (*cells, *keys)])
    columns = (csv_cells(pa.array(column)).to_pylist() for column in zip(*rows, strict=True))
    return "\ufeff" + "".join(",".join(row) + "\n" for row in zip(*columns, strict=True))
