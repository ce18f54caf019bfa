import pytest

from tests.core.readers.files import read

TEXTS = ['how to, "stir": 1:2', "boil it", "no tag here"]


@pytest.mark.parametrize(
    "form",
    ["{} {}", "{}\t{}", "{} , {}", "{1} {0}"],
)
def test_labels_stand_anywhere_in_a_line(form):
    labels = ["__label__food-safety __label__a,b", "__label__a,b"]
    content = "\n".join(form.format(*each) for each in zip(labels, TEXTS, strict=False))
    result = read(f"{content}\n\n{TEXTS[2]}\n")
    assert (result.info.reading.format, result.kinds) == ("fasttext", {"text": "text"})
    assert result.tags == [{"food-safety", "a,b"}, {"a,b"}, set()]
    assert result.strings("text") == TEXTS


def test_further_rows_come_as_lines_or_as_a_table():
    train = read("__label__1 good one\n__label__0 bad one\n")
    assert (train.info.labels, train.info.exclusive) == (["0", "1"], True)
    assert train.predict("a, b\n\n__label__1 c\n").strings("text") == ["a, b", None, "c"]
    assert train.predict("id,text\n1,fine\n").strings("text") == ["fine"]
    assert read("text,labels\nfine,1\n", like=train).tags == [{"1"}]
    table = read("body,tags\nsome words in here,a\nother words in there,b\n", "tags")
    assert read("__label__b __label__a more\n", like=table).tags == [{"a", "b"}]


def test_a_table_with_such_labels_stays_a_table():
    result = read("y,text\n__label__a,some words in here\n__label__b,more words in there\n", "y")
    assert result.info.reading.format == "csv"
