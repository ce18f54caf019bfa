"""From the tables of 0.1.0 to those of 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    exclusive = sa.Column("exclusive", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("jobs", exclusive)
