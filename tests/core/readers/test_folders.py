import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelfront.readers.folders import data_names
from tests.core.readers.files import parquet, read, refusal, zipped


def part(*values):
    return parquet({"a": [value + 0.5 for value in values], "y": [v % 2 for v in values]})


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_a_zip_of_sparks_output_is_one_table():
    files = {"out/": b"", "out/_SUCCESS": b"", "out/README.md": b"# Rows", "__MACOSX/._out": b"x"}
    for number in (1, 0):
        files[f"out/part-0000{number}-c000.snappy.parquet"] = part(2 * number, 2 * number + 1)
        files[f"out/.part-0000{number}-c000.snappy.parquet.crc"] = b"crc\0\1"
    trained = read(zipped(**files), "y")
    assert trained.stored == read(part(0, 1, 2, 3), "y").stored
    assert trained.predict(zipped(**files)).X.tolist() == trained.X.tolist()
    texts = {f"part-{n}.csv.gz": gzip.compress(f"a,y\n{n}.5,{n}\n".encode()) for n in (0, 1)}
    assert read(zipped(**texts), "y").column("a") == [0.5, 1.5]


@pytest.mark.parametrize(
    "names",
    [("train.parquet", "test.parquet"), ("train/0.parquet", "val/0.parquet"), ("a.pq", "b.csv")],
)
def test_a_zip_of_other_files_is_refused(names):
    assert (
        "not the parts of one table"
        in refusal(zipped(**dict.fromkeys(names, part(1))), "y").message
    )


def test_hive_partitions_are_columns(tmp_path):
    files = {
        "year=2023/town=New%20York/part-0.parquet": part(0, 1),
        "year=2024/town=__HIVE_DEFAULT_PARTITION__/part-0.parquet": part(2),
    }
    for content in (saved(tmp_path, files), zipped(**files)):
        result = read(content, "y")
        assert result.column("year") == [2023, 2023, 2024]
        assert result.column("town") == ["New York", "New York", None]


def test_s3s_keys_for_folders_are_no_parts():
    names = ["", "a", "a/", "a/0.csv", "a_$folder$", "b/_temporary/0/1.csv", "_k=1/0.csv"]
    assert data_names(names) == ["_k=1/0.csv", "a/0.csv"]
    assert data_names([""]) == [""]


def commit(version, *actions):
    return {f"_delta_log/{version:020}.json": "\n".join(map(json.dumps, actions)).encode()}


def added(name, **more):
    return {"add": {"path": name, "partitionValues": {"town": "Bern"}, **more}}


DELTA = {"old.parquet": part(0, 1), "kept 1.parquet": part(2, 3), "new.parquet": part(4)}
DELTA |= {"never committed.parquet": part(9)}
FIRST = commit(0, {"metaData": {"id": "t"}}, added("old.parquet"), added("kept%201.parquet"))
SECOND = commit(1, {"remove": {"path": "old.parquet"}}, added("new.parquet"))


def test_a_delta_table_is_read_at_its_current_version(tmp_path):
    files = DELTA | FIRST | SECOND
    for content in (saved(tmp_path, files), zipped(**{f"t/{n}": c for n, c in files.items()})):
        result = read(content, "y")
        assert (result.column("a"), result.column("town")) == ([2.5, 3.5, 4.5], ["Bern"] * 3)


def test_a_delta_log_starts_at_its_last_checkpoint(tmp_path):
    kind = pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string())})
    rows = [added(name)["add"] for name in ("old.parquet", "kept%201.parquet")]
    saved(tmp_path, DELTA | SECOND)
    assert "gaps in its log" in refusal(tmp_path, "y").message
    checkpoint = tmp_path / f"_delta_log/{0:020}.checkpoint.parquet"
    pq.write_table(pa.table({"add": pa.array([*rows, None], kind)}), checkpoint)
    assert read(tmp_path, "y").column("a") == [2.5, 3.5, 4.5]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (commit(1, added("old.parquet", deletionVector={"cardinality": 1})), "deletion vectors"),
        (commit(1, {"metaData": {"configuration": {"delta.columnMapping.mode": "id"}}}), "mapping"),
        (commit(1, added("../outside.parquet")), "lacks its file"),
        (commit(1, {"add": 7}), "damaged log"),
        ({"metadata/v1.metadata.json": b"{}"}, "Iceberg"),
    ],
    ids=range(5),
)
def test_a_table_that_cannot_be_read_exactly_is_refused_by_name(tmp_path, more, words):
    assert words in refusal(saved(tmp_path, DELTA | FIRST | more), "y").message
