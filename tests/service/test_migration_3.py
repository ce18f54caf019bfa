"""Migration 3 calls the service's own writers, and later migrations rely on what it writes.

If this test fails, a writer has changed. Copy its earlier form into the migration, and convert to
the new form in a new migration.
"""

import io
import json
import sqlite3
from collections import defaultdict
from contextlib import closing

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from tests.released import Released

LAYOUT = {
    "outline": "columns exclusive features format label_counts label_parents label_titles "
    "labels_total labels_unused rows stored_bytes unseen_labels warnings",
    "info": "format:2",
    "like": "",
    "names": "name:large_string synonyms:large_string title:large_string",
    "trained": "counts:<i4[7] labels:<i4[] locations:<i8[3]",
    "summaries": "constant:bool negatives:int64 positives:int64 views:string test:string "
    "test_f1:double test_positives:double test_precision:double test_recall:double "
    "validation:string validation_f1:double validation_precision:double validation_recall:double",
}


def unzipped(content):
    return pa.decompress(content[8:], int.from_bytes(content[:8]), "zstd", asbytes=True)


def fields_of(kind, content):
    if kind == "outline":
        return json.loads(content)
    if kind in ("info", "like"):
        document = json.loads(unzipped(content))
        return [f"format:{document.get('format_version')}"] if kind == "info" else []
    if kind == "trained":
        _, arrays = msgpack.unpackb(unzipped(content).removeprefix(b"label\0"))
        return [f"{name}:{dtype}{shape[1:]}" for name, (dtype, shape, _) in arrays.items()]
    return [f"{field.name}:{field.type}" for field in pq.read_schema(io.BytesIO(content))]


def test_it_writes_the_layout_that_was_released(tmp_path):
    path = Released(tmp_path, release="0.2.0").home / "labelfront.db"
    config = Config()
    config.set_main_option("script_location", "labelfront_service:migrations")
    with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "3")

    found = defaultdict(set)
    with closing(sqlite3.connect(path)) as database:
        for kind, content in database.execute(
            "SELECT kind, content FROM label_runs UNION ALL "
            "SELECT kind, content FROM dataset_documents UNION ALL "
            "SELECT 'outline', info FROM datasets WHERE info != 'null'"
        ):
            found[kind].update(fields_of(kind, content))
    assert found == {kind: set(fields.split()) for kind, fields in LAYOUT.items()}
