"""Delta tables, written by `deltalake`. What only Spark writes is added to their logs by hand."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from labelfront.readers import delta
from tests.core.readers.files import read, refusal, zipped


def rows(*values, **more):
    towns = ["New York/%" if value % 3 else "Bern" for value in values]
    columns = {"a": [v + 0.5 for v in values], "town": towns, "y": [v % 2 for v in values]}
    return pa.table(columns | more)


def written(folder, **configuration):
    """Its current rows are 1 to 5."""
    configuration = {f"delta.{key}": value for key, value in configuration.items()}
    write_deltalake(folder, rows(*range(8)), partition_by=["town"], configuration=configuration)
    DeltaTable(folder).delete("a < 1 OR a > 6")
    return folder


def commit(folder, *actions):
    version = DeltaTable(folder).version() + 1
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def added(path, **more):
    action = {"path": path, "size": 1, "modificationTime": 0, "dataChange": True}
    return {"add": action | {"partitionValues": {"town": "Bern"}} | more}


def assert_reads(folder, expected, columns=("a", "town")):
    files = (file for file in folder.rglob("*") if file.is_file())
    archive = zipped(**{f"t/{file.relative_to(folder)}": file.read_bytes() for file in files})
    for content in (folder, archive):
        result = read(content, "y")
        assert set(result.kinds) - {"y"} == set(columns)
        actual = zip(*map(result.column, columns), strict=True)
        assert sorted(actual) == [
            tuple(row[name] for name in columns) for row in expected.to_pylist()
        ]


def test_a_table_is_read_at_its_current_version_also_from_a_checkpoint(tmp_path):
    assert_reads(written(tmp_path), rows(1, 2, 3, 4, 5))
    DeltaTable(tmp_path).create_checkpoint()
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    write_deltalake(tmp_path, rows(9), mode="append")
    assert_reads(tmp_path, rows(1, 2, 3, 4, 5, 9))


def test_a_column_that_was_added_is_empty_in_the_earlier_rows(tmp_path):
    write_deltalake(written(tmp_path), rows(8, 9, b=[1.5, 2.5]), mode="append", schema_mode="merge")
    expected = rows(1, 2, 3, 4, 5, 8, 9, b=[None] * 5 + [1.5, 2.5])
    assert_reads(tmp_path, expected, ("a", "town", "b"))


def test_a_change_feed_adds_no_rows_and_no_column(tmp_path):
    written(tmp_path, enableChangeDataFeed="true")
    spark = rows(6, _change_type=pa.nulls(1, pa.string())).drop_columns("town")
    pq.write_table(spark, tmp_path / "merged.parquet")
    commit(tmp_path, added("merged.parquet"))
    assert_reads(tmp_path, rows(1, 2, 3, 4, 5, 6))


def test_deletion_vectors_are_refused_until_they_are_purged(tmp_path):
    write_deltalake(
        tmp_path,
        rows(1, 2),
        partition_by=["town"],
        configuration={"delta.enableDeletionVectors": "true"},
    )
    vector = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1}
    vector |= {"sizeInBytes": 34, "cardinality": 1}
    (tmp_path / "deletion_vector_1.bin").write_bytes(b"\1")
    pq.write_table(rows(3, 6).drop_columns("town"), tmp_path / "marked.parquet")
    commit(tmp_path, action := added("marked.parquet", deletionVector=vector))
    assert "deletion vectors" in refusal(tmp_path, "y").message
    commit(tmp_path, {"remove": action["add"]})
    assert_reads(tmp_path, rows(1, 2))


def test_one_partition_is_refused(tmp_path):
    assert "one partition" in refusal(written(tmp_path) / "town=Bern", "y").message


NEWER = {"minReaderVersion": 3, "minWriterVersion": 7}
NEWER |= {"readerFeatures": ["fromTheFuture"], "writerFeatures": ["fromTheFuture"]}


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (added("../outside.parquet"), "lacks its file"),
        ({"add": 7}, "cannot be read"),
        ({"protocol": NEWER}, "cannot be read"),
    ],
)
def test_a_table_that_cannot_be_read_exactly_is_refused(tmp_path, action, cause):
    commit(written(tmp_path), action)
    assert cause in refusal(tmp_path, "y").message


def test_column_mapping_is_refused(tmp_path):
    write_deltalake(tmp_path, rows(1, 2), configuration={"delta.columnMapping.mode": "name"})
    assert "column mapping" in refusal(tmp_path, "y").message


def test_an_empty_table_is_refused(tmp_path):
    DeltaTable(written(tmp_path)).delete()
    assert refusal(tmp_path, "y").code == "empty_file"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(delta, "find_spec", lambda name: None)
    assert "labelfront[delta]" in refusal(written(tmp_path), "y").message
