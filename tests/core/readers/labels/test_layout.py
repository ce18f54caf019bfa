import json
import pickle

import numpy as np
import pyarrow as pa
import pytest

from labelfront.readers.context import Context
from labelfront.readers.labels.layout import label_schema
from labelfront.readers.labels.survey import LabelSurvey
from labelfront.readers.options import Limits, ReadOptions
from labelfront_runtime.rows.chunk import Chunk
from tests.core.readers.files import read, refusal
from tests.core.readers.labels.tables import (
    FORMATS,
    SETS,
    lines,
    parquet,
    readings,
    spread,
    table,
    tagged,
)


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize("filler", [None, "NA", "-", "0"])
def test_several_tag_columns_are_one_set(write, filler):
    sets = [*SETS, set()]
    train = read(write(["tag1", "tag2", "tag3", "tag4"], *spread(sets, 4, filler)), "tag*")
    assert (train.tags, train.info.exclusive, list(train.kinds)) == (sets, False, ["size"])
    assert -1 not in np.array(train.Y)
    wider = table(["tag1", "tag5"], ["ui", "bug"], ["?", filler])
    assert read(wider, like=train).Y == [[1, 0, 1], [-1, -1, -1]]


@pytest.mark.parametrize("write", FORMATS[:3])
@pytest.mark.parametrize("header", [["Labels"] * 3, ["Labels", "Labels.1", "Labels.2"]])
def test_a_repeated_header_is_one_field(write, header):
    train = read(write(header, *spread(SETS)), "Labels")
    assert (train.tags, list(train.kinds)) == (SETS, ["size"])
    other = write(["Labels"] * 4, [None, "ui", None, "bug"])
    assert read(other, like=train).tags == [{"ui", "bug"}]
    assert train.predict(other).X.shape == (1, 1)


def test_repeated_headers_are_suggested_and_repeated_flags_refused():
    assert refusal(table(["Labels"] * 3, *spread(SETS))).message.endswith("columns: 'Labels'.")
    assert refusal(table("aa", [0, 1], [1, 1]), "a").code == "duplicate_name"
    assert read(table(["E11", "E11.9"], [0, 1], [1, 1]), "E11").info.labels == ["E11"]


def test_several_columns_of_label_numbers():
    rows = [[3, 7, -1], [1, -1, -1], [0, 3, 12], [7, 1, -1]]
    sets = [{str(number) for number in row if number >= 0} for row in rows]
    assert read(table(["y1", "y2", "y3"], *rows), "y*").tags == sets
    ratings = table(["y1", "y2", "y3"], [3, 3, 2], [2, 5, 2], [4, 4, 4])
    assert read(ratings, "y*").tags[0] == {"y1=3", "y2=3", "y3=2"}


def test_columns_with_the_same_classes_keep_them_apart():
    rows = [["good", "good"], ["good", "bad"], ["bad", ""], ["bad", "bad"]]
    train = read(table(["food", "service"], *rows), "food,service")
    assert train.info.labels == ["food=bad", "food=good", "service=bad", "service=good"]
    assert train.Y == [[0, 1, 0, 1], [0, 1, 1, 0], [1, 0, -1, -1], [1, 0, 1, 0]]
    assert read(table(["service"], ["bad"]), like=train).Y == [[-1, -1, 1, 0]]


def test_numbered_columns_are_questions_unless_they_are_called_as_tags_are():
    rows = [["warm", "warm"], ["warm", "cold"], ["cold", "cold"]]
    assert read(table(["Q2_1", "Q2_2"], *rows), "Q*").tags[1] == {"Q2_1=warm", "Q2_2=cold"}
    assert read(table(["tag1", "tag2"], *rows), "tag*").tags[1] == {"warm", "cold"}
    rows = [["yes", "yes"], ["no", "maybe"], ["maybe", "no"]] * 2
    assert read(table("ab", *rows), "a,b").tags[1] == {"a=no", "b=maybe"}


@pytest.mark.parametrize("unticked", ["", "0"])
def test_columns_that_repeat_their_option_where_it_was_ticked(unticked):
    sets = [*SETS, *[{"ui"}] * 9]
    rows = [[tag if tag in tags else unticked for tag in ("bug", "docs", "ui")] for tags in sets]
    assert read(table(["Q1_1", "Q1_2", "Q1_3"], *rows), "Q1_*").tags == sets


def test_a_tag_column_beside_a_label_column():
    train = read(table(["tags", "urgent"], ["a,b", 1], ["b", 0], ["a", "?"]), "tags,urgent")
    assert (train.info.labels, train.Y) == (
        ["urgent", "a", "b"],
        [[1, 1, 1], [0, 0, 1], [-1, 1, 0]],
    )
    assert read(table(["urgent"], [1]), like=train).Y == [[1, -1, -1]]


OBJECTS = {
    "name": lambda tags: [{"id": len(tag), "name": tag, "color": "red"} for tag in tags],
    "other key": lambda tags: [{"n": len(tag), "caption": tag} for tag in tags],
    "nested": lambda tags: [{"node": {"title": tag}} for tag in tags],
    "scored": lambda tags: [{"label": t, "score": 0.1 + 0.8 * (t in tags)} for t in SETS[-1]],
    "annotations": lambda tags: [
        {"id": 8, "made": "today", "result": [{"id": "x", "value": {"choices": tags}}]}
    ],
    "by annotator": lambda tags: [tags],
    "map": lambda tags: {tag: tag in tags for tag in sorted(SETS[-1])},
    "of lists": lambda tags: {"name": list(tags), "id": list(map(len, tags))},
}


@pytest.mark.parametrize("form", OBJECTS)
@pytest.mark.parametrize("write", [lines, parquet, json.dumps, repr])
def test_tags_as_objects(form, write):
    cells = [OBJECTS[form](sorted(tags)) for tags in SETS]
    typed = write in (lines, parquet)
    result = tagged(*cells, write=write) if typed else tagged(*map(write, cells))
    assert [{tag.removeprefix("tags.") for tag in tags} for tags in result.tags] == SETS
    assert result.info.reading.feature_names == ["size"]


def test_a_field_may_be_a_name_or_an_object():
    cells = [{"picked": sorted(tags), "secs": 3.2} if len(tags) > 1 else min(tags) for tags in SETS]
    train = tagged(*cells, write=lines)
    assert (train.tags, train.info.reading.feature_names) == (SETS, ["size"])
    assert read(lines(["tags"], ["ui"]), like=train).tags == [{"ui"}]


def test_objects_with_no_plain_name_are_refused():
    cells = [[{"id": 1, "said": "bug", "by": "ann"}], [{"id": 2, "said": "ui", "by": "ann"}]]
    offered = readings(lines(["tags"], *zip(cells)), "tags")
    assert offered["The tags are in 'said'"].tags == [{"bug"}, {"ui"}]


def test_one_object_is_a_class_and_the_option_chooses_its_key():
    cells = [{"name": "Bug", "slug": "b", "id": 4}, {"name": "UI", "slug": "u", "id": 9}] * 4
    result = tagged(*cells, None, write=lines)
    assert (result.info.labels, result.info.features) == (["Bug", "UI"], 1)
    assert tagged(*cells, write=lines, label_key="slug").info.labels == ["b", "u"]
    assert tagged(*([cell] for cell in cells), write=lines, label_key="id").info.labels == [
        "4",
        "9",
    ]


@pytest.mark.parametrize("write", FORMATS)
def test_na_is_a_class_among_codes_like_it(write):
    for others in (["EU", "AS"], ["EMEA", "APAC"]):
        train = tagged("NA", *others, write=write)
        assert train.tags == [{name} for name in ["NA", *others]]
        assert read(table(["tags"], ["NA"]), like=train).tags == [{"NA"}]
    assert tagged("NA", "good", "bad", write=write).Y[0] == [-1, -1]
    assert tagged("NA", "EU", "AS", write=write, missing=["NA"]).Y[0] == [-1, -1]


@pytest.mark.parametrize("write", FORMATS)
def test_minus_one_beside_zeros_is_not_scored(write):
    rows = [[1, 1, 0], [0, -1, -1], [-1, 1, 0], [-1, -1, -1]]
    train = read(write("abc", *rows), "a,b,c")
    assert rows == train.Y
    assert read(write("abc", [1, -1, 1]), like=train).Y == [[1, -1, 1]]
    plain = read(write("ab", [1, 0], [0, 1]), "a,b")
    assert read(write("ab", [1, 0], [-1, -1]), like=plain).Y == [[1, 0], [-1, -1]]
    assert read(write("ab", [1, -1], [-1, 1]), like=plain).Y == [[1, 0], [0, 1]]
    assert read(write("ab", [1, -1], [-1, 1]), "a,b", missing=["-1"]).Y == [[1, -1], [-1, 1]]


def test_minus_one_in_a_lone_column():
    assert tagged(1, 0, -1, column="is_spam").Y == [[1], [0], [-1]]
    assert tagged(1, 0, -1, column="sentiment").info.labels == ["0", "1", "-1"]
    assert tagged(0, 1, 2, -1, column="label").Y[3] == [-1, -1, -1]
    assert "`missing`" in refusal(table(["toxic"], [1], [0], [-1]), "toxic").message
    assert tagged(1, 0, -1, column="toxic", missing=["-1"]).Y == [[1], [0], [-1]]
    assert tagged(1, 0, -1, column="toxic", exclusive=True).info.labels == ["0", "1", "-1"]
    assert tagged("[1, 0, -1]", "[0, 0.8, 1]").Y == [[1, 0, -1], [0, 1, 1]]


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize(
    "cells",
    [
        [0, 0.333, 0.5, 0.667, 1],
        ["0", "0,33", "0,5", "0,67", "1"],
        ["0%", "9%", "50%", "67 %", "100%"],
    ],
)
def test_the_majority_decides_a_fraction(write, cells):
    truth = [0, 0, -1, 1, 1]
    one = tagged(*cells, write=write)
    assert (one.info.labels, one.Y) == (["tags"], [[each] for each in truth])
    assert "'tags'" in one.warnings["soft_labels"]
    two = read(write("ab", *zip(cells, cells, strict=True)), "a,b")
    assert [[each, each] for each in truth] == two.Y


def test_label_columns_with_commas_can_be_named():
    content = table(["Food, drink", "b", "x,y"], [1, 0, 1], [0, 1, 1])
    names = ["Food, drink", "b", "x,y"]
    for labels in ("Food, drink,b,x,y", '"Food, drink", b, "x,y"', json.dumps(names, indent=1)):
        assert read(content, labels).info.labels == names


def test_only_rows_that_say_nothing_are_warned_of():
    assert "unlabeled_rows" not in read(table("ab", [0, 0], [1, 1]), "a,b").warnings
    assert "unlabeled_rows" in read(table("ab", ["", ""], [1, 1]), "a,b").warnings
    assert "unlabeled_rows" in tagged("a,b", "").warnings


def test_a_class_column_may_have_rows_that_nobody_labelled():
    train = tagged(*["good", "bad"] * 10, "", column="quality")
    assert (train.info.exclusive, train.Y[-1]) == (True, [-1, -1])
    assert train.warnings["unlabeled_rows"].startswith("1 row")
    assert not tagged("dent", "crack", "", "", column="defect").info.exclusive
    assert not tagged('["a"]', '["b"]').info.exclusive
    assert "row 2 has 'a', 'b'" in refusal(table("t", "a", ["a|b"]), "t", exclusive=True).message


def test_a_class_column_that_is_a_fifth_empty_has_two_readings():
    content = table(["defect"], *zip(["dent", "crack", "dent", "crack", ""] * 4))
    offered = {text: (r.info.exclusive, r.Y[-1]) for text, r in readings(content, "defect").items()}
    assert offered == {
        "These rows have none of the classes": (False, [0, 0]),
        "These rows are not labelled yet": (True, [-1, -1]),
    }


def hugging_face(feature, *cells):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    return parquet(["label"], *zip(cells), metadata=metadata)


def test_hugging_face_class_names():
    names = {"names": ["joy", "anger, rage", "fear"], "_type": "ClassLabel"}
    train = read(hugging_face(names, 1, 0, -1), "label")
    assert (train.info.labels, train.info.exclusive) == (names["names"], True)
    assert train.Y == [[0, 1, 0], [1, 0, 0], [-1, -1, -1]]
    assert read(table(["label"], [2], ["joy"]), like=train).tags == [{"fear"}, {"joy"}]
    reordered = hugging_face({"names": ["fear", "joy"]}, 0)
    assert read(reordered, like=train).tags == [{"fear"}]
    for feature in ({"feature": names, "_type": "List"}, [names]):
        listed = read(hugging_face(feature, [0, 1], [], [1, 0]), "label")
        assert listed.Y == [[1, 1, 0], [0, 0, 0], [1, 1, 0]]
    stars = read(hugging_face({"names": ["1", "2", "3"]}, 0, 1), "label")
    assert stars.tags == [{"1"}, {"2"}]
    assert refusal(hugging_face(names, 3), "label").code == "unknown_label"


@pytest.mark.parametrize("kept", [2, 1000])
def test_surveys_of_pieces_give_the_schema_of_the_whole(monkeypatch, kept):
    monkeypatch.setattr("labelfront.readers.labels.survey._KEPT_CELLS", kept)
    context, surveys = Context(ReadOptions(), Limits()), []
    for cells in (["a", "b", "a;b"], ["c;b", "b", "c"], ["d;a"]):
        survey = LabelSurvey(["t"], None, context)
        survey.add(Chunk(["t"], np.arange(len(cells)), {0: pa.array(cells)}))
        surveys.append(pickle.loads(pickle.dumps(survey)))
    for later in surveys[1:]:
        surveys[0].merge(later)
    assert label_schema(surveys[0], "csv", None, context).labels == list("abcd")


def test_the_same_number_in_two_class_columns_is_two_labels():
    rows = [[fine // 10 + 2, fine] for fine in range(2, 40)] * 2
    result = read(table(["coarse", "fine"], *rows), "coarse,fine")
    assert result.tags == [{f"coarse={coarse}", f"fine={fine}"} for coarse, fine in rows]
