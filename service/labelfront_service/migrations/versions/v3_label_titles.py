"""A job's labels keep what a vocabulary says of them, since a job outlasts its dataset."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("labels", sa.Column("title", sa.Text))
    op.add_column("labels", sa.Column("synonyms", sa.Text))
