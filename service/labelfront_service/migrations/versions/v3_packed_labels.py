"""From the tables of 0.2.0 to those in which no row grows with the labels, and no label has a row.

The packed contents are written by the code that reads them, and tests/service/test_migration_3.py
fails if their layout changes.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from labelfront.dataset.info import DatasetInfo
from labelfront.reports import summaries
from labelfront.selection.confusion import Confusion
from labelfront.stages.train import Trained
from labelfront_runtime.schema import Schema
from labelfront_service import infos, labels
from labelfront_service.database import Row

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "dataset_documents",
        sa.Column("dataset", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "label_runs",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("origin", sa.Text, index=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
    )
    op.add_column("jobs", sa.Column("label_errors", sa.JSON))
    op.add_column("jobs", sa.Column("fine_tuning", sa.JSON))
    op.add_column("jobs", sa.Column("change", sa.JSON))
    op.add_column("jobs", sa.Column("waiting", sa.Boolean))
    _pack_datasets(op.get_bind())
    _pack_labels(op.get_bind())
    op.drop_table("labels")


def _pack_datasets(connection: sa.Connection) -> None:
    documents = (sa.column(name, sa.JSON) for name in ("info", "source"))
    datasets = sa.table("datasets", sa.column("id"), *documents)
    for id in connection.scalars(sa.select(datasets.c.id)).all():
        _, info, source = connection.execute(datasets.select().filter_by(id=id)).one()
        if info:
            infos.record(connection, id, infos.PackedInfo.of(DatasetInfo.model_validate(info)))
        if like := source.pop("like", None):
            infos.record_like(connection, id, infos.PackedSchema.of(Schema.model_validate(like)))
            connection.execute(datasets.update().filter_by(id=id).values(source=source))


def _pack_labels(connection: sa.Connection) -> None:
    names = "job", "index", "name", "state", "error", "origin", "part", "start", "size"
    old = sa.table("labels", *map(sa.column, names), sa.column("summary", sa.JSON))
    listed = sa.text("SELECT id, state, labels_total FROM jobs")
    for job, state, total in connection.execute(listed).all():
        errors = {}
        for number, run in enumerate(summaries.runs(total)):
            query = old.select().filter_by(job=job).order_by(old.c.index)
            rows = connection.execute(
                query.where(old.c.index.between(run.start, run.stop - 1))
            ).all()
            content = labels.names_run([row.name for row in rows], {}, {})
            labels.record_run(connection, job, "names", number, content)
            by_origin = defaultdict(list)
            for index, row in enumerate(rows, run.start):
                if row.state == "succeeded":
                    by_origin[row.origin].append((index, row))
                elif row.state == "failed":
                    errors[index] = row.error
            for origin, finished in by_origin.items():
                labels.record(connection, job, _trained(finished), origin)
            if state == "succeeded" and rows[0].summary:
                labels.record_run(connection, job, "summaries", number, _summaries(rows))
        if errors:
            labels.record_failures(connection, job, errors)


def _trained(finished: Sequence[tuple[int, Row]]) -> Trained:
    def counts(summary: dict[str, Any]) -> list[int]:
        confusion = ((summary.get("validation") or {}).get(name, 0) for name in Confusion._fields)
        return [*(summary.get(name, 0) for name in summaries.COUNTS), *confusion]

    return Trained.of(
        [index for index, _ in finished],
        [(f"parts/{row.origin}/{row.part}", row.start, row.size) for _, row in finished],
        [counts(row.summary or {}) for _, row in finished],
    )


def _summaries(rows: Sequence[Row]) -> bytes:
    counts = [[row.summary[name] for row in rows] for name in summaries.COUNTS]
    documents = {
        name: summaries.Shared([row.summary.get(name) for row in rows], np.arange(len(rows)))
        for name in summaries.DOCUMENTS
        if any(name in row.summary for row in rows)
    }
    return summaries.to_bytes(summaries.table_of(counts, documents))
