import bz2
import gzip
import lzma
import pickle

import numpy as np
import pyarrow as pa
import pytest

from tests.core.readers.files import npz, parquet, read, refusal, xlsx, zipped

CSV = "size,city,y\n1.5,Zürich,1\n2.5,Málaga,0\n4,Zürich,1\n"
ARFF = "@relation r\n@attribute a numeric\n@attribute y {0,1}\n@data\n1.5,1\n2,0\n"
TEXTS = {
    "csv": (CSV, "y"),
    "arff": (ARFF, "y"),
    "jsonl": ('{"a": 1.5, "y": 1}\n{"a": 2, "y": 0}\n', "y"),
    "libsvm": ("0,1 1:1.5\n1 2:2\n", None),
}
BINARIES = {
    "parquet": parquet({"a": [1.5, 2], "y": [1, 0]}),
    "xlsx": xlsx([["a", "y"], [1.5, 1], [2, 0]]),
    "npz": npz(X=np.eye(2), y=np.eye(2)),
}


PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped(data=data),
}
SAVINGS = PACKINGS | {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "no last line end": bytes.rstrip,
    "blank lines": lambda data: b"\n" + data + b"\n\n",
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16 without bom": lambda data: data.decode().encode("utf-16-le"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("format", TEXTS)
def test_text_reads_the_same_however_it_is_saved(format, saving):
    text, labels = TEXTS[format]
    result = read(SAVINGS[saving](text.encode()), labels)
    assert result.info.reading.format == format
    assert result.stored == read(text, labels).stored


@pytest.mark.parametrize("format", BINARIES)
def test_binary_formats_may_be_compressed(format):
    result = read(gzip.compress(BINARIES[format]), "y")
    assert result.info.reading.format == format
    assert result.stored == read(BINARIES[format], "y").stored


@pytest.mark.parametrize("format", TEXTS)
def test_windows_1252_is_read_once_it_is_named(format):
    text, labels = TEXTS[format]
    assert (
        read(text.encode("cp1252"), labels, encoding="cp1252").stored == read(text, labels).stored
    )


def test_an_encoding_belongs_to_one_file():
    text = "город,y\nМосква,1\nМосква,0\n"
    trained = read(text.encode("cp1251"), "y", encoding="cp1251")
    assert trained.strings("город") == ["Москва"] * 2
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert trained.predict(text.encode(encoding)).strings("город") == ["Москва"] * 2
        assert read(text.encode(encoding), like=trained).stored == trained.stored
    assert refusal(text.encode("cp1251"), like=trained).code == "bad_encoding"


def test_a_late_legacy_letter_is_found_and_the_message_names_the_option(small_pieces):
    error = refusal(("city,y\n" + "Bern,1\n" * 200 + "Zürich,0\n").encode("cp1252"), "y")
    assert error.message.startswith("Line 202 is not utf-8")
    assert error.readings[0].options == {"encoding": "cp1252"}


def test_broken_utf8_is_not_taken_for_another_encoding():
    error = refusal(CSV.encode() + b"5,Z\xfcrich,0\n", "y")
    assert (error.code, error.message[:6]) == ("bad_encoding", "Line 5")


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"", "empty_file", "empty"),
        (b"\xef\xbb\xbf \n\n", "empty_file", "empty"),
        (gzip.compress(b""), "empty_file", "empty"),
        (",,\n,,\n", "empty_file", "empty"),
        ("a,y\n", "no_rows", "header only"),
        (ARFF.split("1.5")[0], "no_rows", "header only"),
        (
            parquet({"a": pa.array([], pa.int8()), "y": pa.array([], pa.int8())}),
            "no_rows",
            "no rows",
        ),
        (xlsx([["a", "y"]]), "no_rows", "header only"),
        (xlsx([]), "empty_file", "empty"),
        (ARFF[:30], "bad_header", "Line 2"),
        (ARFF.split("@data")[0], "truncated", "truncated"),
        (ARFF[:-3], "bad_row", "truncated"),
        (CSV[:-5], "bad_row", "truncated"),
        ('a,y\n1,0\n"cut off', "bad_row", "truncated"),
        (TEXTS["jsonl"][0][:-5], "truncated", "truncated"),
        ("0 1:1\n1 2:1 3", "bad_row", "truncated"),
        *[(pack(CSV.encode())[:-12], "truncated", "truncated") for pack in PACKINGS.values()],
        *[(content[:-30], "truncated", "truncated") for content in BINARIES.values()],
        (np.random.default_rng(0).bytes(3000), "not_data", "binary"),
        (bytes(3000), "not_data", "binary"),
        (b"%PDF-1.7\n", "not_data", "PDF"),
        ("<!DOCTYPE html><p>Sign in</p>", "not_data", "HTML"),
        (pickle.dumps([1]), "not_data", "pickle"),
        (zipped(one="a", two="b"), "not_data", "zip"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_a_file_that_is_no_data_says_why(content, code, words):
    error = refusal(content, "y")
    assert error.code == code
    assert words in error.message
