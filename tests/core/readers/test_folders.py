import gzip
import json

import pytest

from labelfront.dataset.store import MemoryStore
from labelfront.readers.files import Part, StoredFile
from labelfront.readers.folders import data_names, unzipped
from labelfront.readers.options import Limits
from labelfront_runtime.errors import InputError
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
    [
        ("train.parquet", "test.parquet"),
        ("train/0.parquet", "val/0.parquet"),
        [f"data/{split}-00000-of-00001.parquet" for split in ("train", "validation")],
    ],
)
def test_a_training_set_and_a_test_set_are_not_one_table(tmp_path, names):
    files = dict.fromkeys(names, part(1))
    for content in (saved(tmp_path, files), zipped(**files)):
        assert "not the parts of one table" in refusal(content, "y").message


def test_the_shards_of_one_split_are_one_table(tmp_path):
    files = {f"data/train-0000{n}-of-00002.parquet": part(n) for n in (0, 1)}
    assert read(saved(tmp_path, files), "y").column("a") == [0.5, 1.5]


def test_a_zip_of_several_kinds_of_file_is_refused():
    content = zipped(**dict.fromkeys(["a.pq", "b.csv"], part(1)))
    assert "not the parts of one table" in refusal(content, "y").message


@pytest.mark.parametrize("folder", ["", "town=Bern/"])
def test_only_what_databricks_has_committed_is_read(tmp_path, folder):
    writes = {"overwritten": 1, "current": 2, "failed-task": 2, "failed-job": 3, "unmarked": 4}
    names = {what: f"part-0-tid-{id}-{what}-c000.parquet" for what, id in writes.items()}
    files = {name: part(value) for value, name in enumerate(names.values())}
    files |= {f"_started_{id}": b"" for id in (1, 2, 3)}
    for id, added, removed in (1, "overwritten", []), (2, "current", [names["overwritten"]]):
        files[f"_committed_{id}"] = json.dumps(
            {"added": [names[added]], "removed": removed}
        ).encode()
    files = {folder + name: content for name, content in files.items()}
    for content in (saved(tmp_path, files), zipped(**files)):
        assert read(content, "y").column("a") == [1.5, 4.5]
    assert "_committed_2" in refusal(saved(tmp_path, {f"{folder}_committed_2": b"{"}), "y").message


def test_a_folder_with_nothing_committed_is_refused(tmp_path):
    files = {"_started_1": b"", "part-0-tid-1-a.parquet": part(1)}
    for content in (saved(tmp_path, files), zipped(**files)):
        assert refusal(content, "y").code == "empty_file"


def test_hive_partitions_are_columns(tmp_path):
    files = {
        "year=2023/town=New%20York/part-0.parquet": part(0, 1),
        "year=2024/town=__HIVE_DEFAULT_PARTITION__/part-0.parquet": part(2),
    }
    for content in (saved(tmp_path, files), zipped(**files)):
        result = read(content, "y")
        assert result.column("year") == [2023, 2023, 2024]
        assert result.column("town") == ["New York", "New York", None]


def test_a_stored_archive_that_is_cut_short_is_named():
    (store := MemoryStore()).write("upload", content := zipped(a=b"a")[:9])
    with pytest.raises(InputError, match="truncated"):
        unzipped(Part(StoredFile(store, "upload", len(content))), Limits())


def test_s3s_keys_for_folders_are_no_parts():
    names = ["", "a", "a/", "a/0.csv", "a_$folder$", "b/_temporary/0/1.csv", "_k=1/0.csv"]
    assert data_names(names) == ["_k=1/0.csv", "a/0.csv"]
    assert data_names([""]) == [""]


def test_an_iceberg_table_and_its_partitions_are_refused(tmp_path):
    saved(tmp_path, {"metadata/v1.metadata.json": b"{}", "data/town=Bern/0.parquet": part(0, 1)})
    assert "Iceberg" in refusal(tmp_path, "y").message
    assert "one partition" in refusal(tmp_path / "data" / "town=Bern", "y").message
