"""From the tables of 0.1.0 to those of 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    exclusive = sa.Column("exclusive", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("jobs", exclusive)
    op.add_column("jobs", sa.Column("views", sa.JSON))
    op.add_column("jobs", sa.Column("stage", sa.Text))
    op.add_column("jobs", sa.Column("preparation", sa.Text))
    op.add_column("jobs", sa.Column("model", sa.Text))
    op.add_column("jobs", sa.Column("top_k", sa.Integer))
    for name in ("rows_done", "rows_total"):
        op.add_column("jobs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("ix_jobs_preparation", "jobs", ["preparation"])
    op.add_column("runners", sa.Column("demand", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "ended_sessions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), nullable=False, index=True),
        sa.Column("history", sa.JSON, nullable=False),
    )
    op.create_table(
        "dataset_parts",
        sa.Column("whole", sa.Text, primary_key=True),
        sa.Column("part", sa.Text, primary_key=True, index=True),
        sa.ForeignKeyConstraint(["whole"], ["datasets.id"], ondelete="CASCADE"),
    )
    _add_origins()
    _shorten_specs()


def _add_origins() -> None:
    op.add_column("jobs", sa.Column("origin", sa.Text))
    op.create_index("ix_jobs_parent", "jobs", ["parent"])
    jobs = sa.table("jobs", sa.column("parent"), sa.column("folder", sa.Text), sa.column("origin"))
    origin = sa.case((jobs.c.folder.endswith("/reselected"), "reselect"), else_="retry")
    op.execute(jobs.update().where(jobs.c.parent.is_not(None)).values(origin=origin))


def _shorten_specs() -> None:
    """A spec no longer repeats a long list of labels, which the table `labels` holds."""
    jobs = sa.table("jobs", sa.column("id"), sa.column("labels_total"), sa.column("spec", sa.JSON))
    connection = op.get_bind()
    for id in connection.scalars(sa.select(jobs.c.id).where(jobs.c.labels_total > 1000)).all():
        spec = connection.scalars(sa.select(jobs.c.spec).where(jobs.c.id == id)).one()
        connection.execute(jobs.update().where(jobs.c.id == id), {"spec": spec | {"labels": None}})
