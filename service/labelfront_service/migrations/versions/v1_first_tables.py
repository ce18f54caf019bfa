"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def _resource(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        *_required(id=sa.Text, project=sa.Text, state=sa.Text, created_at=sa.Double),
        *_required(lease_until=sa.Double, claims=sa.Integer),
        *_optional(name=sa.Text, error=sa.JSON, idempotency_key=sa.Text, fingerprint=sa.Text),
        *_optional(runner=sa.Text, lease=sa.Text, folder=sa.Text),
        *columns,
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("project", "idempotency_key", name=f"{name}_idempotency"),
    )
    op.create_index(f"{name}_by_project", name, ["project", "id"])
    op.create_index(f"{name}_by_state", name, ["state", "id"])


def _of_job(name: str, key: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        *_required(job=sa.Text, **{key: sa.Integer}),
        *columns,
        sa.PrimaryKeyConstraint("job", key),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
    )


def upgrade() -> None:
    _resource("datasets", *_required(source=sa.JSON), *_optional(sha256=sa.Text, info=sa.JSON))
    _resource(
        "jobs",
        *_required(labels_done=sa.Integer, labels_total=sa.Integer, last_event=sa.Integer),
        *_required(dataset=sa.Text, spec=sa.JSON, artifacts=sa.JSON),
        *_required(data_warnings=sa.JSON, warnings=sa.JSON),
        *_optional(parent=sa.Text, test_dataset=sa.Text, learner_version=sa.Text),
        *_optional(metrics=sa.JSON, started_at=sa.Double, finished_at=sa.Double),
    )
    _of_job(
        "labels",
        "index",
        *_required(name=sa.Text, state=sa.Text),
        *_optional(summary=sa.JSON, error=sa.Text, origin=sa.Text, part=sa.Text),
        *_optional(start=sa.BigInteger, size=sa.BigInteger),
    )
    op.create_index("ix_labels_origin", "labels", ["origin"])
    _of_job("events", "number", *_required(kind=sa.Text, data=sa.JSON))
    op.create_table(
        "runners",
        *_required(name=sa.Text, alive_until=sa.Double, workers=sa.Integer, ready=sa.Boolean),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "trash",
        *_required(number=sa.Integer, owner=sa.Text, due=sa.Double),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("ix_trash_due", "trash", ["due"])
