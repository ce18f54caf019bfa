"""The database's tables. Times are seconds since the epoch, by the database's own clock."""

import secrets
import time
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()
_Json = sa.JSON(none_as_null=True)

UNFINISHED = ("queued", "running")


def new_id(prefix: str) -> str:
    """Ids sort by age, so a list's cursor is an id."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def _resource(name: str, *columns: Any) -> sa.Table:
    """What users create, and runners work on under a lease."""
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("error", _Json),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("fingerprint", sa.Text),  # of the request that came with that key
        sa.Column("runner", sa.Text),
        sa.Column("lease", sa.Text),  # a fresh token for each claim: every write must show it
        sa.Column("lease_until", sa.Double, nullable=False, default=0),
        sa.Column("claims", sa.Integer, nullable=False, default=0),  # since the last progress
        *columns,
        sa.UniqueConstraint("project", "idempotency_key", name=f"{name}_idempotency"),
        sa.Index(f"{name}_by_project", "project", "id"),
        sa.Index(f"{name}_by_state", "state", "id"),
    )


datasets = _resource(
    "datasets",
    sa.Column("sha256", sa.Text),
    sa.Column("source", _Json, nullable=False),  # a `sources.Source`
    sa.Column("folder", sa.Text),
    sa.Column("info", _Json),  # an `infos.outline`
)

dataset_documents = sa.Table(
    "dataset_documents",
    metadata,
    sa.Column(
        "dataset", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("kind", sa.Text, primary_key=True),  # `info` or `like`: see `infos`
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# A job's several datasets are read into one more, whose id starts like this.
UNION_PREFIX = "ds_union_"

dataset_parts = sa.Table(
    "dataset_parts",
    metadata,
    sa.Column("whole", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True, index=True),
)

jobs = _resource(
    "jobs",
    sa.Column("parent", sa.Text, index=True),
    sa.Column("origin", sa.Text),  # what made it from its parent
    sa.Column("change", _Json),  # of `reselect` or `thresholds`: `{count, first}` of the labels
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("test_dataset", sa.Text),
    sa.Column("spec", _Json, nullable=False),  # it may leave out the labels: see `labels.spec_of`
    sa.Column("exclusive", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("learner_version", sa.Text),
    sa.Column("stage", sa.Text),  # the one that a running job is in
    sa.Column("waiting", sa.Boolean),  # whether a running job has to wait: see `events.is_waiting`
    sa.Column("preparation", sa.Text, index=True),
    sa.Column("fine_tuning", _Json),  # how far it has come, while the job fine-tunes
    sa.Column("labels_done", sa.Integer, nullable=False, default=0),
    sa.Column("labels_total", sa.Integer, nullable=False, default=0),
    sa.Column("label_errors", _Json),  # by index: why a label failed
    # A scoring job names the job whose model it uses, and `preparation` holds its scored blocks.
    sa.Column("model", sa.Text),
    sa.Column("top_k", sa.Integer),
    sa.Column("rows_done", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("rows_total", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("last_event", sa.Integer, nullable=False, default=0),
    sa.Column("metrics", _Json),
    sa.Column("views", _Json),  # by name: the mean share in the labels, null until the job ends
    sa.Column("data_warnings", _Json, nullable=False, default=[]),  # known before training
    sa.Column("warnings", _Json, nullable=False, default=[]),
    sa.Column("folder", sa.Text),
    sa.Column("artifacts", _Json, nullable=False, default=[]),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
)

label_runs = sa.Table(
    "label_runs",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),  # see `labels`
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("origin", sa.Text, index=True),  # the job whose parts it points into
    sa.Column("content", sa.LargeBinary, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("data", _Json, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), nullable=False, index=True),
    sa.Column("history", _Json, nullable=False),  # `{job, since}`, newest first
)

runners = sa.Table(
    "runners",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
    sa.Column("workers", sa.Integer, nullable=False),
    sa.Column("ready", sa.Boolean, nullable=False),
    sa.Column("demand", sa.Integer, nullable=False, server_default="0"),  # CPUs that it could use
)

# Browser sessions that were ended before their time.
ended_sessions = sa.Table(
    "ended_sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False),
)

# Datasets, jobs and folders whose files are to be removed at `due`, if nothing uses them by then.
trash = sa.Table(
    "trash",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("due", sa.Double, nullable=False, index=True),
)
