import gzip
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelfront.readers.options import Limits
from labelfront_runtime.errors import LimitError
from tests.core.readers.files import npz, parquet, read, refusal, xlsx, zipped

ARFF = "@attribute a real\n@attribute b real\n@attribute y {0,1}\n@data\n1,2,1\n"


@pytest.mark.parametrize(
    ("content", "limit", "value"),
    [
        (gzip.compress(b"a,y\n" + b"1,0\n" * 100), "decompressed_bytes", 200),
        (parquet({"a": [1] * 9000, "y": [1] * 9000}), "decompressed_bytes", 9000),
        (npz(X=np.ones((900, 9)), y=np.ones(900)), "decompressed_bytes", 9000),
        (npz(X=np.ones((9, 1)), y=np.ones((9, 99))), "array_bytes", 999),
        (xlsx([["a", "y"], [1, 0]]), "workbook_bytes", 999),
        ("a,y\n" + "1" * 100 + ",0\n", "line_bytes", 50),
        ('a,y\n"' + "1\n" * 100 + "1,0\n", "line_bytes", 50),
        ('{"a": [\n' + "1,\n" * 100, "line_bytes", 50),
        ("a,b,y\n1,2,0\n", "columns", 2),
        (ARFF, "columns", 2),
        ('{"a": 1, "b": 2, "y": 1}', "columns", 2),
        (parquet({"a": [1], "b": [1], "y": [1]}), "columns", 2),
        ("a,y\n1,p|q|r\n", "labels", 2),
        ("0,1,2 1:1\n", "labels", 2),
        ("0 11:1\n", "features", 10),
        ("1 11 1\n0 1:1\n", "features", 10),
        (npz(X=np.ones((1, 11)), y=[1]), "features", 10),
    ],
    ids=lambda value: value if value in Limits.model_fields else "",
)
def test_a_refusal_names_the_limit(content, limit, value):
    labels = None if isinstance(content, str) and content[0].isdigit() else "y"
    error = refusal(content, labels, limits=Limits(**{limit: value}))
    assert isinstance(error, LimitError)
    assert f"the limit ({limit}) is {value:,}" in error.message


def test_ten_million_features_and_a_hundred_thousand_labels_are_read():
    result = read("2 10000000 100000\n0,99999 0:1 9999999:2\n5 7:1\n")
    assert (result.info.features, len(result.info.labels)) == (10**7, 10**5)
    assert result.blocks[0].numbers.nnz == 3
    assert result.info.stored_bytes < 10_000
    assert len(result.info.reading.model_dump_json(exclude={"labels"})) < 1000


CAPPED = """
import json, resource, sys
from pathlib import Path
from labelfront.stages.read import ingest
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
import psutil

class Nowhere:
    kept = {}

    def write(self, name, content):
        self.kept[name] = content if len(content) < 2**20 else b""

    def read(self, name):
        return self.kept[name]

cap = psutil.Process().memory_info().data + 600 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
outcomes = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        labels = None if path.suffix == ".svm" else "y"
        like = Schema.model_validate_json(sys.argv[2]) if path.suffix == ".like" else None
        like = like and like.model_copy(update={"labels": list(map(str, range(20_000)))})
        info = ingest([path], Nowhere(), labels=labels, like=like)
        outcomes[path.name] = f"{info.rows} rows in {info.stored_bytes // 10**6} MB"
    except InputError as error:
        outcomes[path.name] = error.message
print(json.dumps(outcomes))
"""


def far_corner():
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(sink)
    return sink.getvalue()


def false_shape():
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(member, header)
    return sink.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_the_default_limits_refuse_huge_input_within_a_memory_cap(tmp_path):
    files = {
        "line.gz": (gzip.compress(b"a,y\n") + gzip.compress(b"7" * 2**22) * 2000, "line_bytes"),
        "zeros.gz": (gzip.compress(bytes(2**22)) * 2000, "not data"),
        "wide.csv": (b"a," * 2_000_000 + b"y\n" + b"1," * 2_000_000 + b"1\n", "(columns)"),
        "hashed.svm": (b"0 2000000000:1\n", "(features)"),
        "labels.svm": (b"1 5 2000000000\n0 1:1\n", "(labels)"),
        "corner.xlsx": (far_corner(), "workbook_bytes"),
        "shape.npz": (false_shape(), "truncated"),
    }
    check_capped(files, tmp_path)


def shared_string(cells):
    rows = "".join(f'<row r="{r}"><c r="A{r}" t="s"><v>0</v></c></row>' for r in range(1, cells))
    with zipfile.ZipFile(io.BytesIO(xlsx([["a"]]))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    members["xl/sharedStrings.xml"] = f"<sst><si><t>{'word ' * 6500}</t></si></sst>"
    members["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return zipped(**members)


def long_texts(rows, **options):
    texts = pa.DictionaryArray.from_arrays(np.arange(rows) % 2, ["ab " * 33_000, "cd " * 33_000])
    sink = io.BytesIO()
    pq.write_table(pa.table({"t": texts, "y": np.arange(rows) % 2}), sink, **options)
    return sink.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_small_files_of_much_data_are_read_within_a_memory_cap(tmp_path):
    svm = "".join(f"{row % 2} {row + 1}:1 {2**24 - row}:1\n" for row in range(20_000))
    files = {
        "plain.parquet": (long_texts(2048, store_schema=False), "2048 rows in 202 MB"),
        "categorical.parquet": (long_texts(2048), "2048 rows in 202 MB"),
        "shared.xlsx": (shared_string(40_000), "workbook_bytes"),
        "cell.csv": (b"t,y\nfew words,0\n" + b"word " * 12_000_000 + b",1\n", "2 rows in 60 MB"),
        "indices.svm": (svm.encode(), "20000 rows in 0 MB"),
        "unlabelled.like": (b"a\n" + b"0.5\n" * 4096, "4096 rows in 0 MB"),
        "unknown.like": (b"a,y\n" + b"0.5,?\n" * 4096, "4096 rows in 0 MB"),
    }
    check_capped(files, tmp_path)


def check_capped(files, tmp_path):
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    like = read("a,y\n0.5,p|q\n2,q\n", "y").info.reading.model_dump_json()
    command = [sys.executable, "-c", CAPPED, tmp_path, like]
    outcomes = json.loads(subprocess.check_output(command, env=environment))
    for name, (_, words) in files.items():
        assert words in outcomes[name]
