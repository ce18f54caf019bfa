import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront.readers.labels.tags import Splitter
from labelfront.readers.options import ReadOptions
from tests.core.readers.files import read, refusal
from tests.core.readers.labels.tables import readings, table, tagged


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("1", "0"),
        ("1.0", "0.0"),
        ("True", "FALSE"),
        (" yes", "No "),
        ("Y", "n"),
        ("+1", "-1"),
        ("WAHR", "FALSCH"),
        ("x", ""),
        ("1", ""),
        ("x", "-"),
        ("✓", "x"),
        ("○", ""),
        ("○", "×"),
        ("×", ""),
    ],
)
def test_label_columns_in_any_spelling(yes, no):
    assert read(table("ab", [yes, no], [no, yes]), "a, b").Y == [[1, 0], [0, 1]]
    single = read(table("a", [yes], [no]), "a")
    assert (single.info.labels, single.Y) == (["a"], [[1], [0]])


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("Checked", "Unchecked"),
        ("quoted", "not quoted"),
        ("accept", "reject"),
        ("★", ""),
        ("+", "-"),
        ("S", "N"),
    ],
)
def test_other_words_for_yes_and_no_are_found_shown_and_kept(yes, no):
    train = read(table("abc", [yes, no, no], [no, yes, no]), "a,b,c")
    assert (train.info.labels, train.Y) == (["a", "b", "c"], [[1, 0, 0], [0, 1, 0]])
    assert f"{yes.lower()!r} as yes" in train.warnings["label_words"]
    assert read(table("abc", [no, "?", yes.upper()]), like=train).Y == [[0, -1, 1]]


@pytest.mark.parametrize(("yes", "no"), [("Sí", "No"), ("Да", "Нет"), ("はい", "いいえ")])
def test_yes_and_no_in_other_languages(yes, no):
    assert read(table("ab", [yes, no], [no, yes]), "a,b").Y == [[1, 0], [0, 1]]


def test_the_option_says_what_means_yes():
    both = readings(table("ab", ["x", "o"], ["o", "x"]), "a,b")
    assert both["'x' means yes"].Y == [[1, 0], [0, 1]]
    assert both["'o' means yes"].Y == [[0, 1], [1, 0]]
    coded = read(table("abc", [1, 2, 1], [2, "", 1]), "a,b,c", label_yes=["2"])
    assert coded.Y == [[0, 1, 0], [1, -1, 0]]
    assert readings(table("ab", [0, -1], [-1, 0]), "a,b")["-1 means yes"].Y == [[0, 1], [1, 0]]
    assert read(table("ab", ["x", "-"], ["", "x"]), "a,b", missing=["-"]).Y == [[1, -1], [0, 1]]


@pytest.mark.parametrize("missing", ["", "?", "NA"])
def test_a_missing_label_value_is_never_a_negative(missing):
    assert read(table("ab", [1, missing], [0, 1]), "a,b").Y == [[1, -1], [0, 1]]
    assert read(table("ab", [1, "?"], ["", 1]), "a,b").Y == [[1, -1], [0, 1]]


def test_a_label_with_one_class_is_kept():
    assert read(table("ab", [1, 0], [1, 0]), "a,b").info.label_counts == [2, 0]


@pytest.mark.parametrize(
    ("content", "labels", "words"),
    [
        (table("ab", [1, 0], [0, 2]), "a,b", "Line 3, column 'b': '2' is not a label's value"),
        (table("ab", [1, 0], [0.5, 1]), "a,b", "Line 3, column 'a'"),
        (table("ab", ["yes", 0], ["maybe", 1]), "a,b", "Line 3, column 'a'"),
        (table("a", *[[1], [0]] * 6, ["yse"]), "a", "Line 14, column 'a'"),
        (table("ab", [0, 0], [0, -1]), "a,b", "'b' has 0 and -1, and none has a 1"),
        (table("t", ["a,b"], ["a;c"]), "t", "unclear what separates"),
        (table("t", ['{"a": "x", "b": "y"}']), "t", "`label_key`"),
        (table("t", *([f"note {n}"] for n in range(30))), "t", "Hardly a value of 't' repeats"),
    ],
    ids=range(8),
)
def test_bad_label_values_are_refused(content, labels, words):
    assert words in refusal(content, labels).message


@pytest.mark.parametrize(
    "pair",
    [
        "cat,new york",
        "cat; new york;",
        "new york|cat|cat",
        '["cat","new york"]',
        "['cat', 'new york']",
        "['cat' 'new york']",
        "[cat, new york]",
        "{'cat', 'new york'}",
        "('cat', 'new york')",
        '{cat,"new york"}',
        'c("cat", "new york")',
        "'cat', 'new york'",
        "[np.str_('cat'), np.str_('new york')]",
        "cat\nnew york",
        'list("cat", "new york")',
        '[["cat", "new york"]]',
        "frozenset({'cat', 'new york'})",
        "WrappedArray(cat, new york)",
        "[['cat' 'new york']]",
        "[array(['cat', 'new york'], dtype=object)]",
        '[[0, 3, "cat"], [5, 13, "new york"]]',
        '{"choices": ["cat", "new york"]}',
    ],
)
def test_one_tag_column_in_any_spelling(pair):
    result = tagged(pair, "cat", "new york", "", "[]", "character(0)")
    assert result.info.labels == ["cat", "new york"]
    assert result.Y == [[1, 1], [1, 0], [0, 1], [0, 0], [0, 0], [0, 0]]


@given(st.lists(st.text("ab ,;|'\"\\[]é日😀", min_size=1).filter(lambda tag: tag == tag.strip())))
def test_printed_lists_are_read_back(tags):
    for cell in (json.dumps(tags), repr(tags), str(np.array(tags, str))):
        found = Splitter(",;|", (), ReadOptions()).split(pa.array([cell]))
    assert ([found.names[code] for code in found.codes], found.is_list.tolist()) == (tags, [True])


def test_the_separator_option():
    assert tagged("new york", label_separator="space").tags == [{"new", "york"}]
    assert tagged("a, b|c", label_separator="|").tags == [{"a, b", "c"}]
    assert tagged("Smith, J", label_separator="none").tags == [{"Smith, J"}]
    assert tagged("a/b+c", label_separator=["/", "+"]).tags == [{"a", "b", "c"}]
    trained = tagged("a b", label_separator="space")
    assert read(table(["tags"], ["b a"]), like=trained).Y == [[1, 1]]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "2", "1.0"], ["1", "2", "10"]),
        (["599.0", "780.6"], ["599.0", "780.6"]),
        (["x", "y"], ["x", "y"]),
        (["M", "F"], ["F", "M"]),
        (["250.0", "250.00", "042"], ["042", "250.0", "250.00"]),
        (["250.0;428.0", "599.0"], ["250.0", "428.0", "599.0"]),
        (["accept", "reject"], ["accept", "reject"]),
        (["da", "no"], ["da", "no"]),
        (["yes", "no", "maybe"], ["maybe", "no", "yes"]),
        (["0", "1", "0,1"], ["0", "1"]),
    ],
)
def test_each_class_becomes_a_label(cells, labels):
    result = tagged(*cells)
    assert result.info.labels == labels
    assert all(result.tags)


def test_an_unknown_class_counts_for_no_label():
    assert tagged("a", "?", "b").Y == [[1, 0], [-1, -1], [0, 1]]


def test_indicator_lists_are_labels_by_place():
    result = tagged("[0, 1, 1]", "[1.0, 0.0, 0.0]", "[false, false, true]", label_file="a\nb\nc\n")
    assert result.tags == [{"b", "c"}, {"a"}, {"c"}]


def test_tags_that_differ_in_case_are_one_label_unless_listed():
    result = tagged("bug", "bug", "Bug.")
    assert result.info.labels == ["bug"]
    assert "'Bug.'" in result.warnings["label_spellings"]
    assert tagged("us", "US", label_file="us\nUS\n").Y == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("usual", "other"),
    [("bug", "BUG"), ("bug", " bug"), ("bug", "[bug]"), ("ab", "ａｂ"), ("2", "2.0")],
)
def test_a_changed_tag_is_shown_and_can_be_kept(usual, other):
    cells = [usual, usual, other, "7"]
    tidied, exact = tagged(*cells), tagged(*cells, exact_labels=True)
    assert tidied.tags[2] == {usual}
    assert f"{other!r} as {usual!r}" in tidied.warnings["label_spellings"]
    assert (exact.tags[2], "label_spellings" in exact.warnings) == ({other}, False)
    assert read(table(["tags"], [other], [usual]), like=exact).tags == [{other}, {usual}]


ODD = ["=SUM(A1)", "<b>x", "../x", "日本語", "a*", "[z]"]


def test_names_stay_the_text_that_they_are():
    content = table([*ODD, "ab", "p, q"], [1] * 8, [0] * 8)
    assert read(content, ",".join(ODD)).info.labels == ODD
    assert read(content, json.dumps(["a*", "p, q"])).info.labels == ["a*", "p, q"]
    assert read(content, "p, q").info.labels == ["p, q"]
    result = tagged("|".join(ODD))
    assert result.tags == [set(ODD)]
    assert all(name.isascii() and "/" not in name for name in result.dataset.folder.files)


@pytest.mark.parametrize("labels", [None, "lables"])
def test_the_error_lists_the_likely_columns(labels):
    rows = [[f"a long note of number {n}", "a|b" if n % 2 else "b"] for n in range(30)]
    assert refusal(table(["note", "t"], *rows), labels).message.endswith("label columns: 't'.")
    assert refusal(table("pq", [1, "no"], [0, "yes"]), labels).message.endswith(
        "columns: 'p', 'q'."
    )
    many = table([f"is_{n}" for n in range(9)], [1] * 9)
    assert refusal(many, labels).message.endswith("Likely label columns: 'is_*'.")


def test_test_rows_are_read_with_the_training_kinds_and_labels():
    train = read("code,n,a,b\nx1,1,1,0\nx1,2,0,1\nz,3,0,1\n", "a,b")
    test = read("extra,B,N,code,c\n?,1,5,007,1\n", "a,b,c", like=train)
    assert (test.strings("code"), test.X.tolist(), test.Y) == (["007"], [[5]], [[-1, 1]])
    assert "'a'" in test.warnings["absent_labels"]
    assert "'c'" in test.warnings["unknown_labels"]
    assert read("code,n\nz,1\n", like=train).Y == [[-1, -1]]
    assert (
        "lacks 1 feature column of the training data: 'n'"
        in refusal("code,a\nz,1\n", like=train).message
    )


def test_a_class_column_is_exclusive_unless_the_option_says_otherwise():
    assert tagged("red", "white", "red").info.exclusive
    assert not tagged("red", "white", "red", exclusive=False).info.exclusive
    assert not tagged("red", "white", "red,white").info.exclusive
    assert not tagged("red", "white", "").info.exclusive
    assert not read(table("ab", [1, 0], [0, 1]), "a,b").info.exclusive
    assert read(table("ab", [1, 0], [0, 1]), "a,b", exclusive=True).info.exclusive
    assert read("0 1:1\n1 1:2\n2 1:3\n").info.exclusive
    assert not read("0 1:1\n1,2 1:2\n").info.exclusive


def test_some_of_the_classes_do_not_exclude_each_other():
    schema = tagged("a", "b", "c").info.reading
    assert schema.is_exclusive(["c", "b", "a"])
    assert not schema.is_exclusive(["a", "b"])
