"""Ordinary files that are easily read as something else."""

import json

import numpy as np
import pytest

from labelfront.readers.folders import folder_parts
from labelfront_runtime.errors import InputError
from tests.core.readers.files import npz, read, refusal
from tests.core.readers.labels.tables import readings, table, tagged


def column(*cells):
    return table(["tags"], *zip(cells))


def feature(*cells):
    return "v;y\n" + "".join(f"{cell};{n % 2}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "classes",
    [
        ["Yes", "No", "Yes,partly", "No,but planned"],
        ["<5,000", "5,000-9,000", ">9,000"],
        ["1,0", "1,5", "2,0", "2,5", "3,0"],
        ["R&amp;D", "Sales&nbsp;team"],
    ],
)
def test_classes_with_a_separator_in_them_are_offered_whole(classes):
    offered = readings(column(*classes * 4), "tags")
    assert offered["Each cell is one label"].tags == [{name} for name in classes * 4]


@pytest.mark.parametrize(
    "cells",
    [
        ["Ads, Radio, TV", "Radio, TV", "Radio, TV, Web", "Ads", "Web, Ads"],
        ["a", "b", "c", "a, b and c", "a and b"],
        [";#Law;#Sales;#", ";#Law;#"],
    ],
)
def test_tags_that_the_usual_separator_does_not_explain_are_refused(cells):
    assert refusal(column(*cells), "tags").code == "ambiguous_separator"


@pytest.mark.parametrize(
    "cell",
    [
        'a,"b, c"',
        '{"labels": ["a", "b, c", "d"], "scores": [0.9, 0.8, 0.1]}',
        '[{"name": "a"}, {"name": "b, c"}, {"name": "d", "checked": false}]',
    ],
)
def test_quoted_and_scored_tags(cell):
    assert tagged(cell, "a").tags == [{"a", "b, c"}, {"a"}]


def test_tags_in_parentheses():
    assert tagged("(a, b)", "List(a, b)", "(a)").tags == [{"a", "b"}, {"a", "b"}, {"a"}]


def test_objects_that_give_each_row_the_same_tag_are_refused():
    cells = [json.dumps([{"name": "topics", "answers": [f"t{n}"]}]) for n in range(10)]
    assert "`label_key`" in refusal(column(*cells), "tags").message


@pytest.mark.parametrize(
    ("a", "b", "no"),
    [("1", "2", ""), ("[x]", "[x]", "[ ]"), ("x", "✓", ""), ("Yes", "Yes", "None")],
)
def test_marks(a, b, no):
    assert read(table("ab", [a, no], [no, b], [a, b]), "a,b").Y == [[1, 0], [0, 1], [1, 1]]


def test_answers_keep_their_column():
    rows = [["high", "high"], ["high", "low"], ["low", "low"]]
    assert "target2=low" in read(table(["target1", "target2"], *rows), "target*").info.labels
    rows = [["yes", "yes"], ["no", "yes"], ["maybe", "no"]] * 3
    assert "a=maybe" in read(table("ab", *rows), "a,b").info.labels


@pytest.mark.parametrize(
    "names",
    ["name\ncat\ndog", '["cat",\n"dog"]', '{"1": "dog", "0": "cat"}', '{"dog": 1, "cat": 0}'],
)
def test_a_label_file_names_the_right_numbers(names):
    assert tagged("1", "0", label_file=names).tags == [{"dog"}, {"cat"}]


def test_an_empty_column_is_not_suggested():
    assert "Likely" not in refusal("x,tags\n0.5,\n2.5,\n", "tags").message


def test_a_test_array_may_have_only_the_first_two_classes():
    train = read(npz(X=np.eye(3), y=[0, 1, 2]))
    assert read(npz(X=np.eye(3), y=[1, 0, 1]), like=train).tags == [{"1"}, {"0"}, {"1"}]


@pytest.mark.parametrize("stray", ["2K", "12:30", "7"])
def test_a_stray_number_is_no_date(stray):
    assert refusal(feature("2024-01-05", "2024-02-05", stray), "y").code == "bad_date"


@pytest.mark.parametrize(
    "cell",
    [
        "Sat Jun 01 08:59:00 +0000 2024",
        "20240601T085900Z",
        "2024年6月1日 08:59",
        "01.06.2024 08.59",
    ],
)
def test_timestamps(cell):
    assert read(feature(cell, cell), "y").column("v") == [1_717_232_340] * 2


def test_a_year_that_may_be_in_either_century_is_refused():
    content = feature("12/31/69", "01/14/98", "02/18/61")
    past, future = (read(content, "y", **each.options) for each in refusal(content, "y").readings)
    assert past.column("v")[0] == future.column("v")[0] == -86_400
    assert past.column("v")[2] < 0 < future.column("v")[2]
    assert past.predict("v\n02/18/61\n").X.tolist() == [past.column("v")[2:]]


def test_the_option_utc_keeps_times_in_utc():
    content = feature(*["1970-01-01 03:00+02:00"] * 2)
    assert [read(content, "y", utc=utc).column("v")[0] for utc in (False, True)] == [10_800, 3600]


def test_a_number_that_is_unlike_those_with_a_unit_is_refused():
    content = feature("1.2 kg", "2.5 kg", "950")
    assert refusal(content, "y").readings[0].options == {"columns": {"v": "number"}}
    assert read(content, "y", columns={"v": "number"}).column("v") == [1.2, 2.5, 950]
    assert read(feature("1.2 kg", "2.5 kg", "3"), "y").column("v") == [1.2, 2.5, 3]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1e-5", ".5", "<0.001"], [1e-5, 0.5, 0.001]),
        (["950", "1.2k", "100k+"], [950, 1200, 100_000]),
        (["1,250", "0,12", "<0,05"], [1.25, 0.12, 0.05]),
    ],
)
def test_a_second_reading_has_the_numbers_as_they_are_meant(cells, numbers):
    assert read(feature(*cells * 4), "y").column("v (as a number)") == numbers * 4


def test_a_byte_order_mark_goes_before_the_option():
    content = "x,tags\n1,é\n2,b\n".encode("utf-8-sig")
    assert read(content, "tags", encoding="cp1252").tags == [{"é"}, {"b"}]


def test_encodings_that_fit_are_offered():
    error = refusal("x,tags\n1,猫、犬\n".encode("cp932"), "tags")
    offered = [reading.options["encoding"] for reading in error.readings]
    assert "cp932" in offered
    assert "cp1252" not in offered


@pytest.mark.parametrize(
    "names", [["myTrain.csv", "myTest.csv"], ["split=train/a", "split=test/a"]]
)
def test_splits_are_not_one_table(names):
    with pytest.raises(InputError, match="not the parts of one table"):
        folder_parts(dict.fromkeys(names))
