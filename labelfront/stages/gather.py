"""The one pass over a job's label results, which cuts them into what the later tasks need."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.rows import Columns
from labelfront.decisions.table import Table
from labelfront.learners.base import Predictor
from labelfront.learners.opposites import is_opposite
from labelfront.model.pieces import write_piece
from labelfront.reports.artifacts import front_entry
from labelfront.stages import files
from labelfront.stages.job import StoredJob
from labelfront.stages.outputs import Output


def gather(job: StoredJob, run: int, features: int) -> None:
    """Store a run of labels as a piece of the model, tiles, rows of the table, and remarks."""
    setting, grid = job.record.setting, job.record.grid
    columns = Columns(setting.held_out, dense=grid.dense)
    rows, fronts, views = [], [], {}
    notices: list[tuple[str, dict[str, Any]]] = []

    def predictors() -> Iterator[tuple[str, Predictor | None]]:
        for result in job.results[grid.labels_of(run)]:
            fit = result.fit
            columns.add(result)
            rows.append(Table.row(result, setting))
            notices.extend((result.name, notice.model_dump()) for notice in fit.notices)
            if "views" in fit.details:
                views[result.name] = fit.details["views"]
            if "front" in fit.details:
                fronts.append(front_entry(result))
            yield result.name, None if is_opposite(result) else fit.predictor

    write = partial(write_piece, labels=predictors(), features=features)
    piece = files.make(job.scratch, f"piece-{run}", write)
    tiles = columns.tiles(map(grid.rows_of, job.row_runs()))
    for row_run, tile in zip(job.row_runs(), tiles, strict=True):
        job.tile(run, row_run).write(tile)
    table = Table.of_rows(setting, rows).to_bytes()
    found = {"piece": piece, "table": table, "fronts": fronts, "views": views, "notices": notices}
    _output(job, run).write(pack(found, {}))


def gathered(job: StoredJob, field: str) -> Iterator[Any]:
    """One field of what each run of labels left."""
    runs = range(job.record.grid.label_runs)
    return (unpack(_output(job, run).read())[0][field] for run in runs)


def trained_table(job: StoredJob) -> Table:
    """The table as training leaves it, before any class offsets are fitted."""
    return Table.joined(
        [Table.from_bytes(each, job.record.setting) for each in gathered(job, "table")]
    )


def write_remarks(job: StoredJob) -> None:
    views = {name: shares for part in gathered(job, "views") for name, shares in part.items()}
    notices = [notice for part in gathered(job, "notices") for notice in part]
    job.file("remarks").write(pack({"views": views, "notices": notices}, {}))


def _output(job: StoredJob, run: int) -> Output:
    return Output(job.scratch, f"gathered-{run}")
