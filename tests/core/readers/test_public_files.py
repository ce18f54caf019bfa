"""Other projects' test files, against the libraries that they were written for."""

import bz2
import csv
import re
from datetime import UTC, datetime

import arff
import numpy as np
import pytest
from scipy.io.arff import loadarff
from sklearn.datasets import load_svmlight_file

from labelfront.readers.context import Context
from labelfront.readers.files import LocalFile
from labelfront.readers.formats.arff import Arff
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.source import Source
from labelfront_runtime.values.words import FLAGS
from tests.core.readers.files import read, refusal
from tests.core.readers.test_reading import in_every_format

REFUSED = {
    "scipy/nodata.arff": "no rows",
    "scipy/test2.arff": "5 values, for 10 attributes",
    "scipy/test3.arff": "unknown type 'crap'",
    "scipy/test9.arff": "'attr_date_number' is a relational",
    "scipy/test10.arff": "is a relational",
    "weka/PAAweightsTest.arff": "'time series' is a relational",
    "weka/SimpleStringTimeSeries.arff": "'time series' is a relational",
    "meka/solar_flare.arff": "is not a label's value",
    "sklearn/svmlight_invalid.txt": "'python' is not a label",
}


def columns_of(path):
    chunks = list(Arff(Source(LocalFile(path), Context(ReadOptions(), Limits()))).chunks())
    return {
        name: [value for chunk in chunks for value in chunk.column(place).to_pylist()]
        for place, name in enumerate(chunks[0].names)
    }


def reference(path):
    """liac-arff's columns. It has no dates, so these come as strings."""
    text = (bz2.decompress if path.suffix == ".bz2" else bytes)(path.read_bytes()).decode("latin-1")
    loaded = arff.loads(re.sub(r"(?im)^(@attribute\s+\S+\s+)date\b.*", r"\1string", text))
    names = [name for name, _ in loaded["attributes"]]
    return dict(zip(names, zip(*loaded["data"], strict=True), strict=True))


def agrees(ours, theirs):
    if isinstance(ours, datetime):
        # A sparse row that omits a date means time 0.
        return ours == datetime.fromisoformat("1970-01-01" if theirs == "0" else theirs)
    if isinstance(ours, float) and isinstance(theirs, str):
        return ours == FLAGS[theirs.strip().lower()]
    # A sparse row that omits a string has none, where liac-arff puts the text "0".
    return ours == theirs or (ours, theirs) == ("", "0")


def test_arff_files_have_the_values_that_liac_arff_gives(public_data):
    folder = public_data / "formats"
    others = {*REFUSED, "scipy/test7.arff", "scipy/test8.arff"} - {"meka/solar_flare.arff"}
    paths = [p for p in folder.glob("*/*.arff*") if str(p.relative_to(folder)) not in others]
    assert len(paths) > 25
    for path in paths:
        ours, theirs = columns_of(path), reference(path)
        assert list(ours) == list(theirs), path
        for name in ours:
            assert len(ours[name]) == len(theirs[name])
            pairs = set(zip(ours[name], theirs[name], strict=True))
            assert all(agrees(*pair) for pair in pairs), (path, name)


def test_arff_dates_are_scipys(public_data):
    path = public_data / "formats/scipy/test7.arff"
    data, meta = loadarff(path)
    for name in meta.names():
        assert columns_of(path)[name] == data[name].astype("M8[ms]").tolist()
    zoned = columns_of(public_data / "formats/scipy/test8.arff")["attr_datetime_full"][0]
    assert zoned.replace(tzinfo=UTC) == datetime.fromisoformat("1999-01-31 00:01:08+04:30")


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_are_refused_for_a_named_reason(public_data, name):
    assert REFUSED[name] in refusal(public_data / "formats" / name).message


@pytest.mark.parametrize(
    "name",
    [
        "sklearn/svmlight_classification",
        "sklearn/svmlight_multilabel",
        "napkinxc/yeast_train",
        "napkinxc/yeast_test",
    ],
)
def test_libsvm_files_have_the_values_that_scikit_learn_gives(public_data, name):
    path = public_data / f"formats/{name}.txt"
    X, y = load_svmlight_file(path, multilabel=True)
    result = read(path)
    assert np.array_equal(result.X, X.toarray())
    assert result.tags == [{str(int(label)) for label in row} for row in y]


@pytest.mark.parametrize(
    ("name", "xml", "labels"),
    [
        ("formats/meka/Music.arff", None, 6),
        ("formats/meka/Music-test.arff", None, 6),
        ("formats/meka/Music_missing_classes.arff", None, 6),
        ("formats/meka/Enron.arff.bz2", None, 53),
        ("formats/mulan/foodtruck.arff", "formats/mulan/foodtruck.xml", 12),
        ("formats/mulan/sparseDataSet-train.arff", "formats/mulan/sparseDataSet.xml", None),
        ("formats/mulan/hierarchical-train.arff", "formats/mulan/hierarchical.xml", None),
        ("medical/medical-train.arff", "medical/medical.xml", 45),
    ],
)
def test_multilabel_files_keep_every_label_and_feature(public_data, name, xml, labels):
    result = read(public_data / name, label_file=xml and public_data / xml)
    columns = columns_of(public_data / name)
    assert len(result.info.labels) == (labels or (public_data / xml).read_text().count("<label "))
    assert result.info.features == len(columns) - len(result.info.labels)
    expected = np.array([columns[label] for label in result.info.labels], float).T
    assert np.array_equal(result.Y, np.nan_to_num(expected, nan=-1))


def test_yeast_gives_the_same_blocks_in_every_format(public_data):
    yeast = read(public_data / "yeast/yeast-train.arff", label_file=public_data / "yeast/yeast.xml")
    for format, (content, labels) in in_every_format(yeast.X, np.array(yeast.Y)).items():
        assert read(content, labels).stored == yeast.stored, format


@pytest.mark.parametrize("options", [{}, {"names": ["text", "column2", "id"]}])
def test_goemotions_is_read_whole(public_data, options):
    folder = public_data / "goemotions"
    names = (folder / "labels.txt").read_text().split()
    for path in (folder / "train.tsv", folder / "test.tsv"):
        result = read(path, "column2", label_file=folder / "labels.txt", **options)
        with path.open(encoding="utf-8", newline="") as file:
            texts, numbers, ids = zip(*csv.reader(file, delimiter="\t"), strict=True)
        text, id = result.kinds
        assert result.kinds == {text: "text", id: "id"}
        assert result.strings(id) == list(ids)
        assert [cell.count('"') for cell in result.strings(text)] == [t.count('"') for t in texts]
        assert result.tags == [{names[int(n)] for n in row.split(",")} for row in numbers]
