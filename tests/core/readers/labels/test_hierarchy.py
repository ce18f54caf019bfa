import json

import pytest

from labelfront.dataset.info import DatasetInfo
from labelfront_runtime.errors import InputError
from tests.core.readers.files import read, refusal, xlsx
from tests.core.readers.labels.tables import table, tagged

PARENTS = {"cat": ["pet"], "dog": ["pet"], "pet": ["animal"]}
PAIRS = "cat,pet\ndog,pet\npet,animal\nwolf,animal\n"


@pytest.mark.parametrize(
    "file",
    [
        PAIRS,
        "child,parent\n" + PAIRS,
        PAIRS.replace(",", "\t") + "\nanimal\t\n",
        PAIRS.replace(",", ", ").replace("cat", "Cat") + "animal\n",
        'Parent;Label\r\npet;cat\r\n"pet";dog\r\nanimal;pet\r\nanimal;wolf\r\n',
        pytest.param(xlsx([line.split(",") for line in f"tag,parent\n{PAIRS}".split()]), id="xlsx"),
    ],
)
def test_a_row_has_the_parents_of_its_tags(file):
    train = tagged("cat", "dog", "pet", "rock", "?", label_file=file)
    assert train.info.labels == ["cat", "dog", "pet", "rock", "animal"]
    assert train.info.label_parents == train.info.reading.label_parents == PARENTS
    assert train.info.label_counts == [1, 1, 3, 1, 3]
    assert (train.Y[-1], train.info.exclusive) == ([-1] * 5, False)
    test = read(table(["tags"], ["dog"], ["wolf"], ["animal"]), like=train)
    assert test.tags == [{"dog", "pet", "animal"}, {"animal"}, {"animal"}]


def test_an_empty_row_in_a_workbook_of_names_shifts_no_label():
    content, file = table(["tags"], ["0"], ["1"], ["2"]), xlsx([["cat"], [], ["dog"], ["cow"]])
    with pytest.raises(InputError, match="Line 2 is empty"):
        read(content, labels="tags", label_file=file)


def test_label_columns_get_parents_without_columns():
    content = table(["cat", "dog"], [1, "?"], [0, "?"], [0, 0])
    train = read(content, label_file=PAIRS)
    assert train.info.labels == ["cat", "dog", "animal", "pet"]
    assert train.Y == [[1, -1, 1, 1], [0, -1, -1, -1], [0, 0, 0, 0]]
    test = read(content, like=train)
    assert (test.Y, "absent_labels" in test.warnings) == (train.Y, False)


def test_numbered_labels_and_several_parents():
    train = read("0 1:1\n1,2 1:2\n", label_file="0,7\n0,8\n1,8\n")
    assert train.tags == [{"0", "7", "8"}, {"1", "2", "8"}]
    assert read("1 1:1\n", like=train).tags == [{"1", "8"}]


def test_lines_with_a_comma_and_a_space_are_names():
    file = "Salem, OR\nPortland, OR\n"
    assert tagged("Salem, OR", "Portland, OR", label_file=file).Y == [[1, 0], [0, 1]]
    assert tagged(0, 1, label_file=file).tags == [{"Salem, OR"}, {"Portland, OR"}]
    assert "give it a header" in refusal(table("t", ["Salem"]), "t", label_file=file).message


@pytest.mark.parametrize(
    "file",
    [
        "label,description\nk1,Cats\nk2,Dogs\nk3,Owls\n",
        "Title;ID\r\nCats;k1\r\nDogs;k2\r\n",
        "id,label,description\nk1,Cats,They purr\nk2,Dogs,They bark\n",
        "k1,Cats\nk2,Dogs\n",
        "k1, Cats\nk2, Dogs\n",
        "<k1>\tCats\n<k2>\tDogs\n<k3>\tDogs\t4.1\n",
        pytest.param(xlsx([["code", "name"], ["k1", "Cats"], ["k2", "Dogs"]]), id="xlsx"),
    ],
)
def test_a_vocabulary_gives_titles_and_no_labels(file):
    info = tagged("k1", "k2", "k1|k9", label_file=file).info
    assert (info.labels, info.label_parents) == (["k1", "k2", "k9"], {})
    assert info.reading.label_titles == {"k1": "Cats", "k2": "Dogs"}


def test_a_vocabulary_with_synonyms_and_parents():
    file = 'id,name,synonyms,parent\nk1,Cats,"kitten|puss, tom",k0\nk2,Dogs,,k0\nk0,Pets,,\n'
    schema = tagged("k1", "k2", label_file=file).info.reading
    assert schema.label_titles == {"k1": "Cats", "k2": "Dogs", "k0": "Pets"}
    assert schema.label_synonyms == {"k1": ["kitten", "puss, tom"]}
    assert schema.label_parents == {"k1": ["k0"], "k2": ["k0"]}
    assert tagged("Cats", "Dogs", label_file=file).tags == [{"Cats", "Pets"}, {"Dogs", "Pets"}]
    assert read(table(["k1", "k2"], [1, 0]), label_file=file).tags == [{"k1", "k0"}]


def test_a_second_column_that_the_data_has_as_a_label_holds_parents():
    train = tagged("cat", "pet", "oak", label_file="cat,pet\noak,tree\n")
    assert train.info.label_parents == {"cat": ["pet"], "oak": ["tree"]}


def test_a_header_above_a_list_of_names_is_no_label():
    assert tagged(0, 1, label_file="label\ncat\ndog\n").tags == [{"cat"}, {"dog"}]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("a,b\nb,c\nc,a\n", "cycle: "),
        ("id,parent\na,a\n", "'a' under 'a'"),
        ("x,y\n", "has none of these"),
    ],
)
def test_a_hierarchy_that_cannot_hold_is_refused(file, words):
    assert words in refusal(table("t", "a", "b"), "t", label_file=file).message


def test_a_dataset_of_format_1_keeps_its_parents():
    stored = json.loads(tagged("cat", "dog", label_file=PAIRS).info.model_dump_json())
    del stored["reading"]["label_parents"]
    assert (
        DatasetInfo.model_validate(stored | {"format_version": 1}).reading.label_parents == PARENTS
    )
