"""The one pass over a job's label results, which cuts them into what the later tasks need."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.collector import rare_collections
from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.rows import Tiles
from labelfront.decisions.table import Table
from labelfront.learners.columns import ResultColumns
from labelfront.learners.result import LabelResult
from labelfront.model.pieces import write_piece
from labelfront.reports.artifacts import front_entry
from labelfront.stages import files
from labelfront.stages.job import StoredJob
from labelfront.stages.outputs import Output
from labelfront.stages.remarks import Remarks


@rare_collections()  # Each label is a few tuples, and none of them is in a cycle.
def gather(job: StoredJob, run: int, features: int) -> None:
    """Store a run of labels as a piece of the model, tiles, rows of the table, and remarks."""
    setting, grid = job.record.setting, job.record.grid
    tiles = Tiles(setting.held_out, dense=grid.dense)
    tables, remarks, fronts = [], [], []

    def batches() -> Iterator[ResultColumns]:
        for results in ResultColumns.batches(job.results[grid.labels_of(run)].packed()):
            checkpoint()
            tiles.add(results)
            tables.append(Table.of(results, setting))
            remarks.append(Remarks.of(results))
            for index in np.flatnonzero(tables[-1].has_front).tolist():
                fronts.append(front_entry(LabelResult.of(results.labels[index])))
            yield results

    write = partial(write_piece, batches=batches(), features=features)
    found = {"piece": files.make(job.scratch, f"piece-{run}", write), "fronts": fronts}
    row_runs = job.row_runs()
    for row_run, tile in zip(row_runs, tiles.cut(map(grid.rows_of, row_runs)), strict=True):
        job.tile(run, row_run).write(tile)
    table, remarked = Table.joined(tables).to_bytes(), Remarks.joined(remarks).to_bytes()
    _output(job, run).write(pack(found | {"table": table, "remarks": remarked}, {}))


def gathered(job: StoredJob, field: str, runs: Sequence[int] = ()) -> Iterator[Any]:
    """One field of what each run of labels left, or each of these."""
    runs = runs or range(job.record.grid.label_runs)
    return (unpack(_output(job, run).read())[0][field] for run in runs)


def trained_table(job: StoredJob) -> Table:
    """The table as training leaves it, before any class offsets are fitted."""
    return Table.joined(
        [Table.from_bytes(each, job.record.setting) for each in gathered(job, "table")]
    )


def write_remarks(job: StoredJob) -> None:
    remarks = Remarks.joined(map(Remarks.from_bytes, gathered(job, "remarks")))
    job.file("remarks").write(remarks.to_bytes())


def _output(job: StoredJob, run: int) -> Output:
    return Output(job.scratch, f"gathered-{run}")
